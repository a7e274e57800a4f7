"""A run's changes as a patch for its repository."""

from typing import NamedTuple

from ..model import diffs
from ..model.paths import is_absolute
from ..model.redact import Redactor
from ..model.run import FileChange
from ..receipts.edited_files import as_shown
from ..receipts.store import Store
from ..receipts.stored_diffs import redact_diff
from ..receipts.stored_runs import StoredRun
from ..receipts.threads import thread_by_id
from .changes import relative_path
from .load import changes_of
lazy from ..model.saved import Json
lazy from .repository import ask_git


class Patch(NamedTuple):
    """`outside` are the changes to files that are not below `root`. git would refuse a patch with one."""

    root: str | None
    changes: list[FileChange]
    outside: list[FileChange]


def patch_of(store: Store, rowid: int) -> Patch:
    [run] = store.all(StoredRun, "WHERE id = ?", rowid)
    thread = thread_by_id(store, run.thread)
    root = thread.worktree or thread.project

    def check(edits: list[Json]) -> None:
        if thread.worktree and run.started_at and not thread.machine:
            _check_against_repository(edits, thread.worktree, run.started_at, store.config.redactor)

    patch = Patch(root, [], [])
    for change in changes_of(store, rowid, check):
        names = (relative_path(path, root) for path in (change.path, change.old_path) if path)
        (patch.outside if any(map(is_absolute, names)) else patch.changes).append(change)
    return patch


def _check_against_repository(edits: list[Json], worktree: str, started_at: int, redactor: Redactor) -> None:
    """Where a host has not kept the white space of a file's old lines, the last commit may have."""
    firsts = {edit["path"]: edit for edit in reversed(edits)}.values()
    unsure = [e for e in firsts if e.get("unsure") and e["kind"] != "add" and not e.get("truncated")]
    if not unsure:
        return
    commit = ask_git(worktree, "rev-list", "-1", f"--before=@{started_at // 1000}", "HEAD")
    for edit in unsure if commit else ():
        name = f"{str(commit).strip()}:{relative_path(edit['path'], worktree)}"
        script = _based_on(diffs.parse(edit["diff"]), ask_git(worktree, "cat-file", "blob", name) or "")
        if script:
            edit["diff"] = diffs.render(script)
            redact_diff(edit, redactor)


def _based_on(script: diffs.Script, committed: str) -> diffs.Script | None:
    """The script with the committed text's own lines. None if that text is another, or says nothing new."""
    old, position, differs = diffs.lines_of(committed), 0, False
    new: list[str] = []
    for item in script:
        if isinstance(item, int):
            new, position = new + old[position : position + item], position + item
        elif item[0] == "+":
            new.append(item[1:])
        else:
            if position >= len(old) or as_shown(old[position]) != as_shown(item[1:]):
                return None
            if "\r" in item and "\r" not in old[position]:
                return None  # git converts this file's line ends itself.
            differs |= old[position] != item[1:]
            new += [old[position]] * (item[0] == " ")
            position += 1
    new += old[position:]
    if not any("\r" in item for item in map(str, script)):
        new = [line.replace("\r\n", "\n") for line in new]
    return diffs.compare(old, new) if differs else None
