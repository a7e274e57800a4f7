"""Erases runs, and keeps them from being stored again. Everything here needs a transaction."""

from __future__ import annotations

from ..model.turn import Turn
from .paths import is_within
from .reads import erase_reads, erase_stray_reads
from .store import Row, Store
from .threads import IN_PROJECT, within
from .window import update_tip

# A forgotten run that had not ended stays apart, so that it still takes its place in the chain.
FORGOTTEN = ("forgotten", "forgotten_open")
GONE = str(FORGOTTEN)
_DETAILS = ("texts", "chunks", "requests", "tags", "costs", "unpriced", "unindexed")


def is_forgotten(store: Store, id: str, thread: Row, turn: Turn) -> bool:
    if store.value("SELECT 1 FROM forgotten_runs WHERE digest = ?", id):
        return True
    if turn.spawner and store.value(f"SELECT 1 FROM runs WHERE alias = ? AND status IN {GONE}", turn.spawner):
        return True
    for project, name, before in store.rows("SELECT project, thread, before FROM forgotten_spans"):
        if project is None and name is None:
            at = turn.completed_at or turn.active_at or turn.started_at
        elif (
            is_within(thread["project"] or "", project)
            if project
            else name in (thread["name"], thread["family"])
        ):
            at = turn.started_at
        else:
            continue
        if at is not None and at < before:
            return True
    return False


def forget_span(store: Store, project: str | None, name: str | None, before: int) -> None:
    """Forget what a project or a thread began before a time; with neither, what ended before it."""
    store.run("INSERT INTO forgotten_spans VALUES (?, ?, ?)", project, name, before)
    if name is None:
        erase_stray_reads(store, project, before)
    # A prompt that has no reply yet is in no run, only in a checkpoint.
    chosen = f"SELECT id FROM threads t WHERE ? OR ? IN (t.name, t.family) OR (? AND {IN_PROJECT})"
    for (thread,) in store.rows(chosen, not (project or name), name, bool(project), *within(project or "")):
        drop_open_text(store, thread, before)


def erase(store: Store, ids: list[str], pruned: int | None = None) -> None:
    """`pruned` is where the markers record the prune, so that follow can tell a cursor behind it."""
    store.rows("PRAGMA secure_delete = ON")
    store.run_many("INSERT OR IGNORE INTO forgotten_runs VALUES (?)", [(id,) for id in ids])
    runs = [run for id in ids for run in store.rows("SELECT * FROM runs WHERE digest = ?", id)]
    rowids = str([run["id"] for run in runs])
    chosen = "IN (SELECT value FROM json_each(?))"
    erase_reads(store, [run["id"] for run in runs])
    for table in _DETAILS:
        store.run(f"DELETE FROM {table} WHERE run {chosen}", rowids)
    store.run(
        f"""UPDATE runs SET status = iif(status IN ('open', 'forgotten_open'), 'forgotten_open', 'forgotten'),
        branch = NULL WHERE id {chosen}""",
        rowids,
    )
    for table in ("receipts", "unpublished"):
        store.run(
            f"UPDATE {table} SET user_sha256 = NULL, assistant_sha256 = NULL WHERE run {chosen}", rowids
        )
    if pruned:
        store.run(f"UPDATE events SET pruned = ? WHERE run {chosen}", pruned, rowids)
    for thread in {run["thread"] for run in runs}:
        update_tip(store, thread)
    for thread in {run["writer"] for run in runs if run["status"] == "open"}:
        drop_open_text(store, thread)
    if any(run["status"] != "open" for run in runs):
        # Deleting rows would leave their words in the index's old segments. Reports build it anew.
        store.run("INSERT INTO search (search) VALUES ('delete-all')")
        store.run("INSERT OR IGNORE INTO unindexed SELECT run FROM texts")


def drop_open_text(store: Store, thread: int, before: int = 2**62) -> None:
    """A checkpoint holds the text of its open turns. Without it, the file is read again from its start."""
    holding = """SELECT source FROM checkpoints JOIN sources ON id = source
        WHERE thread = ? AND EXISTS (SELECT 1 FROM json_each(state, '$.open')
            WHERE coalesce(json_extract(value, '$.started_at'), 0) < ?)"""
    for (source,) in store.rows(holding, thread, before):
        store.run("DELETE FROM checkpoints WHERE source = ?", source)
        store.run("UPDATE sources SET version = version + 1, due = 0 WHERE id = ?", source)
