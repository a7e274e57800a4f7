"""Erases runs, and keeps them from being stored again. Everything here needs a transaction."""

from __future__ import annotations

from .paths import is_within
from .store import Row, Store
from .window import update_tip

# A forgotten run that had not ended stays apart, so that it still takes its place in the chain.
GONE = "('forgotten', 'forgotten_open')"
_DETAILS = ("texts", "chunks", "requests", "tags", "costs", "unpriced", "unindexed")


def is_forgotten(store: Store, id: str, thread: Row, at: int, spawner: str | None) -> bool:
    if store.value("SELECT 1 FROM forgotten_runs WHERE digest = ?", id):
        return True
    if spawner and store.value(f"SELECT 1 FROM runs WHERE alias = ? AND status IN {GONE}", spawner):
        return True
    return any(
        (span["project"] is None or is_within(thread["project"] or "", span["project"]))
        and (span["thread"] is None or span["thread"] in (thread["name"], thread["family"]))
        for span in store.rows("SELECT * FROM forgotten_spans WHERE before > ?", at)
    )


def erase(store: Store, ids: list[str], pruned: int | None = None) -> None:
    """`pruned` is where the markers record the prune, so that follow can tell a cursor behind it."""
    store.run_many("INSERT OR IGNORE INTO forgotten_runs VALUES (?)", [(id,) for id in ids])
    runs = [run for id in ids for run in store.rows("SELECT * FROM runs WHERE digest = ?", id)]
    rowids = str([run["id"] for run in runs])
    chosen = "IN (SELECT value FROM json_each(?))"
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
    for thread in {run["writer"] for run in runs}:
        drop_open_text(store, thread)
    if any(run["status"] != "open" for run in runs):
        # Deleting rows would leave their words in the index's old segments. Reports build it anew.
        store.run("INSERT INTO search (search) VALUES ('delete-all')")
        store.run("INSERT OR IGNORE INTO unindexed SELECT run FROM texts")


def drop_open_text(store: Store, thread: int) -> None:
    """A checkpoint holds the text of its open turns. Without it, the file is read again from its start."""
    holding = """SELECT source FROM checkpoints JOIN sources ON id = source
        WHERE thread = ? AND json_extract(state, '$.open') != '{}'"""
    for (source,) in store.rows(holding, thread):
        store.run("DELETE FROM checkpoints WHERE source = ?", source)
        store.run("UPDATE sources SET version = version + 1, due = 0 WHERE id = ?", source)
