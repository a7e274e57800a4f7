"""The edits that `apply_patch` makes."""

import re

from ...model import diffs
from ...model.paths import joined
from ..edits import PLACE, edit_from_diff, edit_from_script, edit_from_texts
from ..fields import label, mapping, string
from .tools import patch_in
lazy from ...model.saved import Json

_FILE = r"(?m)^\*\*\* (Add|Update|Delete) File: (.+?)\r?\n(?:\*\*\* Move to: (.+?)\r?\n)?"


def recorded_edits(item: Json, cwd: str, at: int | None) -> list[Json]:
    """`item` is the step of a finished patch, which has the exact changes for its input."""
    edits, call = [], item["id"]
    for name, change in mapping(item["input"]).items():
        path, change = joined(cwd, label(name)), mapping(change)
        if change.get("type") == "add":
            edits.append(edit_from_texts(call, path, None, string(change.get("content")), at))
        elif change.get("type") == "delete":
            edits.append(edit_from_texts(call, path, string(change.get("content")), None, at))
        elif change.get("type") == "update":
            target = joined(cwd, label(change.get("move_path")) or path)
            edits.append(edit_from_diff(call, target, string(change.get("unified_diff")), at, old_path=path))
    return edits


def patch_edits(call: Json, cwd: str, at: int | None) -> list[Json]:
    """Older rollouts have only the model's patch, which has no line numbers and no deleted file's text."""
    folder = joined(cwd, label(mapping(call["input"]).get("workdir")))
    _, *fields = re.split(_FILE, patch_in(call["name"], call["input"]).partition("\n*** End Patch")[0] + "\n")
    edits = []
    for action, name, target, body in zip(*[iter(fields)] * 4, strict=True):
        path = joined(folder, label(name))
        for hunk in re.split(r"(?m)^@@.*\n", body) if action == "Update" else [body]:
            lines = [" \n" if line == "\n" else line for line in diffs.lines_of(hunk)]
            script: diffs.Script = [line for line in lines if line[0] in " +-"]
            if script or action != "Update":
                edits.append(_asked(call["id"], action.lower(), path, script, at))
        if target:
            edits.append(edit_from_diff(call["id"], joined(folder, label(target)), "", at, old_path=path))
    return [edit | {"id": f"{call['id']} {n}", "asked": True} for n, edit in enumerate(edits)]


def _asked(call: str, kind: str, path: str, script: diffs.Script, at: int | None) -> Json:
    edit = edit_from_script(call, path, script, at, kind=kind) | {"exact": kind == "add"}
    if kind != "update":
        return edit
    old, new = ("".join(line[1:] for line in map(str, script) if line[0] != sign) for sign in "+-")
    return edit | {"lost": [PLACE], "hints": [old, new], "unplaced": True}
