"""Erases runs, and notes them as forgotten. Everything here needs a transaction."""

from . import details, window
from .forgotten import Span, is_of_erased_run
from .reads import erase_reads, erase_stray_reads
from .store import LISTED, Store, json_ids
from .stored_runs import FORGOTTEN, FORGOTTEN_OPEN, StoredRun, find_run
from .threads import Thread, ensure_thread
from .titles import drop_titles


def forget_span(store: Store, span: Span) -> None:
    insert = "INSERT INTO forgotten_spans (project, thread, before) VALUES (?, ?, ?)"
    store.run(insert, span.project, span.thread, span.before)
    if span.thread is None:
        erase_stray_reads(store, span.project, span.before)
    unused = "WHERE title IS NOT NULL AND NOT EXISTS (SELECT 1 FROM runs WHERE thread = t.id)"
    drop_titles(store, {thread.id for thread in store.all(Thread, unused) if span.reaches(thread)})
    # Words that have not become a turn are in no run.
    holding = "WHERE t.id IN (SELECT s.thread FROM held h JOIN sources s ON s.id = h.source)"
    for thread in filter(span.reaches, store.all(Thread, holding)):
        in_thread = "DELETE FROM held WHERE at < ? AND source IN (SELECT id FROM sources WHERE thread = ?)"
        store.run(in_thread, span.before, thread.id)


def erase(store: Store, digests: list[str], *, before: int | None = None, pruned: int | None = None) -> None:
    """With `before`, a run comes back if it shows life from that time on.

    `pruned` is where the markers record the prune, so that follow can tell a cursor behind it.
    """
    store.run("PRAGMA secure_delete = ON")
    store.run_many(
        """INSERT INTO forgotten_runs (digest, before) VALUES (?1, ?2)
        ON CONFLICT DO UPDATE SET before = max(before, ?2)""",
        [(digest, before) for digest in digests],
    )
    runs = [run for digest in digests if (run := find_run(store, digest))]
    ids = [run.id for run in runs]
    erase_reads(store, ids)
    details.drop_details(store, ids)
    drop_titles(store, {run.thread for run in runs})
    was_indexed = store.run(f"DELETE FROM texts WHERE run IN {LISTED}", json_ids(ids))
    for table in ("unpriced", "unindexed"):
        store.run(f"DELETE FROM {table} WHERE run IN {LISTED}", json_ids(ids))
    store.run(
        f"DELETE FROM open_texts WHERE digest IN (SELECT digest FROM runs WHERE id IN {LISTED})",
        json_ids(ids),
    )
    store.run_many("UPDATE recorded SET call = NULL WHERE run = ?", [(run.digest,) for run in runs])
    for run in runs:
        _leave_tombstone(store, run)
    for source, at in store.rows("SELECT DISTINCT source, at FROM held") if runs else ():
        if is_of_erased_run(store, source, at):
            store.run("DELETE FROM held WHERE source = ? AND at = ?", source, at)
    if pruned:
        store.run(f"UPDATE events SET pruned = ? WHERE run IN {LISTED}", pruned, json_ids(ids))
    for thread in {run.thread for run in runs}:
        window.update_tip(store, thread)
    if was_indexed:
        reset_index(store)


def _leave_tombstone(store: Store, run: StoredRun) -> None:
    may_go_on = run.status in ("open", FORGOTTEN_OPEN) or (run.status == "interrupted" and run.guessed)
    store.run(
        "UPDATE runs SET status = ?, branch = NULL WHERE id = ?",
        FORGOTTEN_OPEN if may_go_on else FORGOTTEN,
        run.id,
    )
    window.set_texts(store, run.id, None)
    if may_go_on:
        store.run("DELETE FROM held WHERE source = ? AND at >= ?", run.source, run.started_at)


def reset_index(store: Store) -> None:
    """Deleting rows would leave their words in the index's old segments. Reports build it anew."""
    store.run("INSERT INTO search (search) VALUES ('delete-all')")
    store.run("INSERT OR IGNORE INTO unindexed (run) SELECT run FROM texts")


def hide(store: Store, host: str, name: str) -> None:
    """Keep a thread and its sub-agents' out of the store, and out of sight, from now on."""
    ensure_thread(store, host, name, None)
    family = (
        "UPDATE threads SET hidden = 1 WHERE host = ? AND ? IN (name, family) AND NOT hidden RETURNING id"
    )
    for thread in store.column(family, host, name):
        drop_titles(store, {thread})
        # A reader may have stored the turn's start before it was known to be hidden.
        erase(store, store.column("SELECT digest FROM runs WHERE thread = ? AND status = 'open'", thread))
        for table in ("held", "open_texts", "checkpoints"):
            store.run(
                f"DELETE FROM {table} WHERE source IN (SELECT id FROM sources WHERE thread = ?)", thread
            )
        store.run("UPDATE sources SET due = NULL, commits = commits + 1 WHERE thread = ?", thread)
