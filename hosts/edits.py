"""Makes the `edit` steps of every host. Paths are absolute, and texts are the files' own, byte for byte.

`call` is the id of the tool call that made the edit, and `at` the time at which it did. Where a host's record
falls short of the file's bytes, a parser adds these to the step:

    lost       which of the things below it lacks. The store looks for them in the file, and in
    hints      texts that hold some of the lines as they are; for PLACE, the old text and the new one
    unsure     the old lines' white space is a guess, which `diff` checks against the repository
    unplaced   the line numbers are a guess, so it is not folded with the file's other edits
    asked      it is what the call asked for, and gives way to a record of what it did
    exact      False if the diff may not apply
"""

from ..model import diffs
lazy from ..model.saved import Json

CARRIAGE_RETURNS, TABS, LAST_LINE_FEED, PLACE = "carriage returns", "tabs", "last line feed", "place"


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
