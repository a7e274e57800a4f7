"""The edits in a tool's `toolUseResult`. Sub-agents' rows have none: see `seen_files.py`.

Claude reads a file without its carriage returns, and leaves out `originalFile` where that is long.
`structuredPatch` is for display, and has two spaces for each leading tab.
"""

from ...model import diffs
from ..edits import CARRIAGE_RETURNS, LAST_LINE_FEED, TABS, edit_from_script, edit_from_texts
from ..fields import absolute_path, count, mapping, mappings, string, strings
lazy from ...model.saved import Json

# The old text, the new text, and whether every occurrence is replaced.
type Replacement = tuple[str, str, bool]


def recorded_edits(call: str, result: Json, at: int | None) -> list[Json]:
    if "bashEditDiff" in result:
        files = mappings(mapping(result["bashEditDiff"]).get("files"))
        return [_shell_edit(call, file, at) for file in files if absolute_path(file.get("filePath"))]
    if "updated_file" in result and (path := absolute_path(result.get("notebook_path"))):
        before, after = string(result.get("original_file")), string(result["updated_file"])
        return [edit_from_texts(call, path, before, after, at)] if before and after else []
    if "structuredPatch" in result and (path := absolute_path(result.get("filePath"))):
        return [_written(call, path, result, at) if "content" in result else _edited(call, path, result, at)]
    return []


def _written(call: str, path: str, result: Json, at: int | None) -> Json:
    before, after = result.get("originalFile"), string(result["content"])
    if result.get("type") == "create":
        return edit_from_texts(call, path, None, after, at)
    if type(before) is str:
        return rewrite(call, path, before, after, at)
    script = _script(result["structuredPatch"])
    return edit_from_script(call, path, script, at) | {"lost": [TABS], "hints": [after], "unsure": True}


def rewrite(call: str, path: str, before: str, after: str, at: int | None) -> Json:
    """Write does not keep a file's line ends, so nothing but the repository tells what they were."""
    return edit_from_texts(call, path, before, after, at) | {"unsure": True}


def _edited(call: str, path: str, result: Json, at: int | None) -> Json:
    before = result.get("originalFile", result.get("originalFileContents"))
    only = (
        string(result.get("oldString")),
        string(result.get("newString")),
        result.get("replaceAll") is True,
    )
    replacements = replacements_in(result) if "edits" in result else [only]
    shown = _script(result["structuredPatch"])
    after = replaced(before, replacements) if type(before) is str else None
    if type(before) is str and after is not None:
        step = edit_from_texts(call, path, before or None, after, at)
        growth = len(diffs.signed(shown, "+")) - len(diffs.signed(shown, "-"))
        # Claude may adapt what the model asked for, and the person may change it.
        if not shown or (step["added"] - step["removed"] == growth and not result.get("userModified")):
            return step | {"lost": [CARRIAGE_RETURNS] if before else []}
    hints = [string(before), *(text for old, new, _ in replacements for text in (old, new))]
    return edit_from_script(call, path, shown, at) | {"lost": [TABS, CARRIAGE_RETURNS], "hints": hints}


def replacements_in(arguments: Json) -> list[Replacement]:
    """Those of Edit or of MultiEdit."""
    return [
        (string(edit.get("old_string")), string(edit.get("new_string")), edit.get("replace_all") is True)
        for edit in mappings(arguments.get("edits")) or [arguments]
    ]


def replaced(text: str, replacements: list[Replacement]) -> str | None:
    """None if the text does not hold what is to be replaced."""
    for old, new, everywhere in replacements:
        if old not in text or (text.strip() and not old):
            return None
        # To delete a line's text is to delete the line.
        if not new and not old.endswith("\n") and old + "\n" in text:
            old += "\n"
        text = text.replace(old, new, -1 if everywhere else 1) if old else new
    return text


def _shell_edit(call: str, file: Json, at: int | None) -> Json:
    """These hunks have the file's own bytes, but do not say whether it ends in a line feed."""
    kind = "add" if file.get("created") else "delete" if file.get("deleted") else "update"
    step = edit_from_script(call, file["filePath"], _script(file.get("hunks")), at, kind=kind)
    return step | {"lost": [LAST_LINE_FEED], "unsure": True, "exact": bool(step["diff"]), "call": None}


def _script(hunks: object) -> diffs.Script:
    lines = []
    for hunk in mappings(hunks):
        start, old, new = (count(hunk.get(name)) for name in ("oldStart", "oldLines", "newLines"))
        lines += [f"@@ -{start if old else max(start - 1, 0)},{old} +0,{new} @@", *strings(hunk.get("lines"))]
    return diffs.parse("\n".join([*lines, ""]))
