"""In a repository OpenCode compares snapshots of the work tree, and keeps the diffs on the prompt's row.

They include what commands changed, and are the only exact record of a file that was overwritten. They are
written anew after each request, the last time perhaps after the turn has ended.
"""

from zlib import crc32

from ...model.saved import Saved
from ..edits import edit_from_diff, edit_from_texts
from ..fields import label, mapping, mappings, string
lazy from ...model.saved import Json

_KINDS = {"added": "add", "deleted": "delete"}
_MAX_FILES = 2000


class SnapshotDiffs(Saved):
    """Those of one prompt."""

    SAVED = ("prompt", "at", "root", "given")

    def __init__(self, prompt: str = "", at: int = 0) -> None:
        self.prompt, self.at = prompt, at
        # The repository, which only the reply names.
        self.root = ""
        # The checksums of the diffs that were given as steps, by those of their files' names.
        self.given: dict[str, int] = {}
        self._latest: list[Json] | None = None

    def note(self, prompt: str, info: Json) -> None:
        if prompt == self.prompt:
            self._latest = mappings(mapping(info.get("summary")).get("diffs"))[:_MAX_FILES]

    def new_steps(self) -> list[Json]:
        if self._latest is None or not self.root:
            return []
        files, before, steps = self._latest, self.given, []
        self._latest, self.given = None, {}
        for file in files:
            if name := label(file.get("file")):
                key = str(_checksum(name))
                self.given[key] = _checksum(file)
                if before.pop(key, None) != self.given[key]:
                    steps.append(self._edit(f"{self.root}/{name}", file) | {"id": f"{self.prompt} {key}"})
        # These files have been put back as they were.
        nothing = {"type": "edit", "kind": "update", "diff": "", "added": 0, "removed": 0}
        return steps + [nothing | {"id": f"{self.prompt} {key}"} for key in before]

    def _edit(self, path: str, file: Json) -> Json:
        kind, diff = _KINDS.get(label(file.get("status")), "update"), file.get("patch")
        if "patch" not in file and "after" in file:  # Older versions kept both texts.
            before, after = string(file.get("before")), string(file.get("after"))
            sides = (None if kind == "add" else before, None if kind == "delete" else after)
            return edit_from_texts(self.prompt, path, *sides, self.at) | {"covers": True}
        # A binary file has no diff.
        edit = edit_from_diff(self.prompt, path, string(diff), self.at, kind=kind)
        return edit | {"covers": True, "exact": bool(diff)}


def _checksum(value: object) -> int:
    return crc32(ascii(value).encode())
