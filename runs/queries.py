"""Finds runs. The results are row ids, for `load_runs`."""

import os

from ..model.errors import InputError
from ..model.paths import absolute, joined, storable
from ..model.text import json_line
from ..receipts.folders import checkout, remotes_of, repo_folder, typed_path
from ..receipts.reads import runs_that_read
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import UNLISTED
from .selection import TOP_RUN, Selection

STATUSES = ("open", "completed", "interrupted", "failed", "retracted")


def find_runs(
    store: Store, selection: Selection, *, among: list[int] | None = None, limit: int | None = None
) -> list[int]:
    """Runs other than sub-agents', newest first."""
    condition, values = selection.where(store)
    if among is not None:
        condition, values = f"{condition} AND r.id IN {LISTED}", [*values, json_ids(among)]
    return store.column(
        f"""SELECT r.id FROM runs r JOIN threads t ON t.id = r.thread
        WHERE {condition} AND r.status NOT IN {UNLISTED} AND r.parent IS NULL
        ORDER BY r.at DESC, r.id DESC LIMIT ?""",
        *values,
        limit or -1,
    )


def by_prefix(store: Store, prefix: str, *, forgotten_too: bool = False) -> int:
    prefix = prefix.strip().lower()
    if prefix == "last":
        for newest in find_runs(store, Selection(), limit=1):
            return newest
        raise InputError("there is no run yet; `turnfeed log` says how to get one")
    if not prefix or prefix.strip("0123456789abcdef"):
        raise InputError(f"{prefix!r} is not a run's id; `turnfeed log` lists them")
    found = store.column(
        f"""SELECT r.id FROM runs r JOIN threads t ON t.id = r.thread WHERE r.digest >= ?1
        AND r.digest < ?1 || 'g' AND (?2 OR (NOT t.hidden AND r.status NOT IN {UNLISTED})) LIMIT 2""",
        prefix,
        forgotten_too,
    )
    if len(found) != 1:
        raise InputError(f"{'several runs have' if found else 'no run has'} an id that starts with {prefix}")
    return int(found[0])


def starts_a_run_id(store: Store, prefix: str) -> bool:
    query = f"SELECT 1 FROM runs WHERE digest >= ?1 AND digest < ?1 || 'g' AND status NOT IN {UNLISTED}"
    return prefix.isalnum() and bool(store.value(query, storable(prefix.lower())))


def with_status(store: Store, statuses: list[str]) -> list[int]:
    for status in set(statuses) - set(STATUSES):
        raise InputError(f"{status!r} is not one of {', '.join(STATUSES)}")
    return store.column(f"SELECT id FROM runs WHERE status IN {LISTED}", json_line(statuses))


def editors_of(store: Store, path: str) -> list[int]:
    """The runs that edited a file, in any worktree or clone, themselves or through a sub-agent."""
    folder, name = os.path.split(absolute(path))
    folder = typed_path(folder)
    # The worktree may be gone by now, but its threads remember it.
    deleted = store.rows(
        "SELECT repo, worktree FROM threads WHERE instr(? || '/', worktree || '/') = 1 AND machine IS NULL",
        folder,
    )
    file = os.path.join(repo_folder(folder, *(deleted[0] if deleted else (None, None))), storable(name))
    return top_runs(store, _edits_of(store, file) + _edits_in_clones(store, file))


def _edits_in_clones(store: Store, file: str) -> list[int]:
    repo = checkout(os.path.dirname(file))[0]
    remotes = json_line(remotes_of(repo) if repo else [])
    is_clone = f"t.remote COLLATE NOCASE IN {LISTED}"
    edits = []
    for clone in store.column(
        f"SELECT DISTINCT repo FROM threads t WHERE {is_clone} AND repo != ?", remotes, repo
    ):
        edits += _edits_of(store, joined(clone, os.path.relpath(file, repo)))
    # Another repository may have been at a clone's path.
    of_clones = (
        f"SELECT r.id FROM runs r JOIN threads t ON t.id = r.thread WHERE r.id IN {LISTED} AND {is_clone}"
    )
    return store.column(of_clones, json_ids(edits), remotes)


def _edits_of(store: Store, file: str) -> list[int]:
    start = file + "\n"
    return store.column(
        """SELECT run FROM tags edit WHERE kind = 'edit' AND value >= ?1 AND value < ?2 AND NOT EXISTS (
            SELECT 1 FROM tags WHERE run = edit.run AND kind = 'failed'
            AND value = substr(edit.value, length(?1) + 1))""",
        start,
        file + "\v",
    )


def readers_of(store: Store, record: str) -> list[int]:
    return top_runs(store, runs_that_read(store, storable(record)))


def top_runs(store: Store, runs: list[int]) -> list[int]:
    query = f"SELECT DISTINCT {TOP_RUN} FROM runs own WHERE id IN {LISTED}"
    return store.column(query, json_ids(runs))
