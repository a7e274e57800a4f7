"""What a run changed: the edits of its agents, folded into one diff for each file."""

import os
from collections import deque
from itertools import groupby

from ..model import diffs
from ..model.diffs import Script
from ..model.draft import MAX_DIFF_BYTES
from ..model.paths import is_windows_path
from ..model.redact import CUT, MARK
from ..model.run import FileChange
from ..receipts.folders import resolved
from ..receipts.stored_diffs import byte_size, first_lines
lazy from ..model.saved import Json

_QUOTED = {'"': '\\"', "\\": "\\\\", **{chr(code): f"\\{code:03o}" for code in (*range(32), 127)}}


class _Mismatch(Exception):
    """An edit does not fit what the earlier ones left: something unrecorded has changed the file between."""


class _Patch:
    """Edits of one file that follow from each other. A path is None where there is no file."""

    def __init__(self, edit: Json) -> None:
        self.before = None if edit["kind"] == "add" else edit.get("old_path") or edit["path"]
        self.after = None if edit["kind"] == "delete" else edit["path"]
        self.script = diffs.parse(edit["diff"])
        self.is_exact: bool = edit.get("exact", True)
        # The edit, if its diff was cut. Its own counts are then the true ones.
        self.cut = edit if edit.get("truncated") else None
        self._is_unplaced, self._is_folded = "unplaced" in edit, False

    def take(self, later: _Patch) -> None:
        if self.cut or later.cut or self._is_unplaced or later._is_unplaced:
            raise _Mismatch
        if later.before is None and (self.before is None or self.after is None):
            # The file is written anew, and all that it held before the run is known.
            script = ["-" + line for line in diffs.signed(self.script, "-")] + later.script
        elif later.before is None or self.after is None:
            raise _Mismatch
        elif later.after is None and self.before is None:
            script = []
        else:
            script = _one_after_the_other(self.script, later.script)
        if self.before is None and len(diffs.signed(script, "+")) < len(script):
            raise _Mismatch
        if later.after is None and len(diffs.signed(script, "-")) < len(script):
            raise _Mismatch
        self.script, self.after, self._is_folded = script, later.after, True
        self.is_exact &= later.is_exact

    def settle(self) -> None:
        """Drop what a later edit has put back."""
        if not self._is_folded:
            return
        settled: Script = []
        for is_change, group in groupby(self.script, diffs.is_change):
            items = list(group)
            old, new = diffs.signed(items, "-"), diffs.signed(items, "+")
            if not is_change:
                settled += items
            elif any(MARK in line for line in old):  # Two secrets look alike once they are redacted.
                settled += ["-" + line for line in old] + ["+" + line for line in new]
            else:
                settled += diffs.compare(old, new, whole=True)
        self.script = settled

    @property
    def is_empty(self) -> bool:
        return self.before == self.after and not self.cut and not any(map(diffs.is_change, self.script))

    def count(self, sign: str) -> int:
        if self.cut:
            return int(self.cut["added" if sign == "+" else "removed"])
        return len(diffs.signed(self.script, sign))

    def text(self, root: str | None) -> str:
        old, new = (
            relative_path(path or "", root) for path in (self.before or self.after, self.after or self.before)
        )
        header = [f"diff --git {_name('a/', old)} {_name('b/', new)}"]
        if self.before is None or self.after is None:
            header.append(f"{'new' if self.after else 'deleted'} file mode 100644")
        elif old != new:
            header += [f"rename from {_name('', old)}", f"rename to {_name('', new)}"]
        if hunks := self.cut["diff"] if self.cut else diffs.render(self.script):
            # As in git's own diffs, a tab ends a name that has a space.
            header.append("--- " + (_name("a/", old) + "\t" * (" " in old) if self.before else "/dev/null"))
            header.append("+++ " + (_name("b/", new) + "\t" * (" " in new) if self.after else "/dev/null"))
        return "\n".join([*header, hunks])


def fold(edits: list[Json], root: str | None) -> tuple[FileChange, ...]:
    """`edits` are in the order in which they were made. The diffs name files from the folder `root`."""
    files: list[list[_Patch]] = []
    by_path: dict[str, list[_Patch]] = {}
    for edit in edits:
        patch = _Patch(edit)
        patches = by_path.pop(edit.get("old_path") or edit["path"], None)
        if patches is None:
            files.append(patches := [patch])
        else:
            try:
                patches[-1].take(patch)
            except _Mismatch:
                patch.is_exact = False
                patches.append(patch)
        by_path[edit["path"]] = patches
    changes, room = [], MAX_DIFF_BYTES
    for patches in files:
        for patch in patches:
            patch.settle()
        if patches := [patch for patch in patches if not patch.is_empty]:
            changes.append(change := _change(patches, root, room))
            room = max(room - byte_size(change.diff), 0)
    return tuple(changes)


def _change(patches: list[_Patch], root: str | None, room: int) -> FileChange:
    before, after = patches[0].before, patches[-1].after
    kind = "delete" if after is None else "add" if before is None else "update" if before == after else "move"
    diff = "".join(patch.text(root) for patch in patches)
    is_cut = byte_size(diff) > room or any(patch.cut for patch in patches)
    return FileChange(
        path=after or before or patches[0].after or "",
        kind=kind,
        added=sum(patch.count("+") for patch in patches),
        removed=sum(patch.count("-") for patch in patches),
        diff=f"{first_lines(diff, room)}{CUT}\n" if is_cut else diff,
        old_path=before if kind == "move" else None,
        truncated=is_cut,
        exact=not is_cut and all(patch.is_exact for patch in patches),
    )


def _one_after_the_other(first: Script, second: Script) -> Script:
    rest = deque(first)
    both: Script = []
    for item in second:
        if isinstance(item, int):
            _keep(rest, both, item)
        elif item[0] == "+":
            both.append(item)
        else:
            _keep(rest, both, 1)
            found = both.pop()
            if isinstance(found, int):
                both.append(item)
            elif found[1:] != item[1:]:
                raise _Mismatch
            elif found[0] == " ":
                both.append(item)
            elif item[0] == " ":
                both.append(found)
    return both + list(rest)


def _keep(rest: deque[str | int], kept: Script, lines: int) -> None:
    """Move items over until they make up so many lines of the text that they lead to."""
    while lines:
        item = rest.popleft() if rest else lines
        if isinstance(item, int) and item > lines:
            rest.appendleft(item - lines)
            item = lines
        kept.append(item)
        lines -= item if isinstance(item, int) else item[0] != "-"


def relative_path(path: str, root: str | None) -> str:
    """A file's name in a diff. That of a file outside the root stays absolute."""
    if root and is_windows_path(root):
        path, root = path.replace("\\", "/"), root.replace("\\", "/")
        return path[len(root) + 1 :] if path.lower().startswith(f"{root.lower()}/") else path
    inside = os.path.join(root or "\0", "")
    if not path.startswith(inside) and os.path.isabs(path) and "\0" not in path:
        # The root is a real path, and the agent may have come to it through a link.
        real = os.path.join(resolved(os.path.dirname(path)), os.path.basename(path))
        path = real if real.startswith(inside) else path
    return path.removeprefix(inside)


def _name(prefix: str, path: str) -> str:
    quoted = "".join(_QUOTED.get(character, character) for character in path)
    return prefix + path if quoted == path else f'"{prefix}{quoted}"'
