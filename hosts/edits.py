"""Makes the `edit` steps of every host. Paths are absolute, and texts are the files' own, byte for byte.

`call` is the id of the tool call that made the edit, and `at` the time at which it did.
"""

from __future__ import annotations

from ..model import diffs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.saved import Json


def edit_from_texts(call: str, path: str, before: str | None, after: str | None, at: int | None) -> Json:
    """From a file's whole content. None stands for no file."""
    kind = "add" if before is None else "delete" if after is None else "update"
    script = diffs.compare(diffs.lines_of(before or ""), diffs.lines_of(after or ""))
    return edit_from_script(call, path, script, at, kind=kind)


def edit_from_diff(
    call: str, path: str, diff: str, at: int | None, *, kind: str = "update", old_path: str | None = None
) -> Json:
    """From one file's unified diff, with or without a header. With `old_path` the file was moved."""
    step = edit_from_script(call, path, diffs.parse(diff), at, kind=kind)
    return step | {"old_path": old_path} if old_path and old_path != path else step


def edit_from_script(
    call: str, path: str, script: diffs.Script, at: int | None, *, kind: str = "update"
) -> Json:
    return {
        "type": "edit",
        "id": f"{call} {path}",
        "call": call,
        "at": at,
        "path": path,
        "kind": kind,
        "diff": diffs.render(script),
        "added": len(diffs.signed(script, "+")),
        "removed": len(diffs.signed(script, "-")),
    }
