"""Closes the gaps in a salvaged store's chains and events, once the hosts' files have refilled it.

A link that survived keeps its digest, whatever became of its run, so the cursors at it stay good.
"""

import os
from typing import Any, NamedTuple

from ..model.draft import FOLLOW, WIRE
from ..model.text import digest
from . import events, window
from .store import Store
from .stored_runs import FORGOTTEN, VOID, StoredRun
from .texts import Texts
from .threads import Thread, thread_by_id

_ENDINGS = str(("completed", "failed", "interrupted", "retracted"))
_NEVER = 2**62


class Link(NamedTuple):
    """What is known of a receipt. What is not is zero or empty."""

    run: int = 0
    project: int = 0
    seq: int = 0
    at: int = 0
    chain: str = ""


def broken_chains(store: Store) -> dict[int, list[Link]]:
    """By thread. Ask before anything more is published."""
    threads = store.column(
        """SELECT id FROM threads t WHERE length != (
            SELECT count(*) FROM receipts WHERE thread = t.id AND run AND project AND chain != '')"""
    )
    return {thread: _links(store, thread_by_id(store, thread)) for thread in threads}


def _links(store: Store, thread: Thread) -> list[Link]:
    query = f"SELECT position, {', '.join(Link._fields)} FROM receipts WHERE thread = ?"
    known = {position: Link(*rest) for position, *rest in store.rows(query, thread.id)}
    return [known.get(position, Link()) for position in range(1, thread.length + 1)]


def relink(store: Store, broken: dict[int, list[Link]], *, lost_the_line: bool) -> None:
    """`lost_the_line` says that turns which waited for a receipt may be missing. Needs a transaction."""
    for id in store.column("SELECT id FROM threads"):
        if id in broken:
            _rebuild_chain(store, thread_by_id(store, id), broken[id])
        if id in broken or lost_the_line:
            _line_up_again(store, id)
    lined_up = store.column("SELECT run FROM receipts UNION SELECT run FROM unpublished")
    for run in lined_up:
        window.set_texts(store, run, _stored_texts(store, run))
    for id in store.column("SELECT id FROM threads"):
        window.update_tip(store, id)


def _stored_texts(store: Store, run: int) -> Texts | None:
    found = store.rows("SELECT user, assistant FROM texts WHERE run = ?", run)
    return Texts(*found[0]) if found else None


def _unlinked(store: Store, thread: int) -> list[StoredRun]:
    """The thread's completed turns that have no receipt, oldest first."""
    return store.all(
        StoredRun,
        f"""WHERE thread = ? AND audience = {WIRE} AND id NOT IN (SELECT run FROM receipts WHERE thread = ?1)
        AND (status = 'completed' OR (status = '{FORGOTTEN}' AND fingerprint IS NOT NULL)) ORDER BY at, id""",
        thread,
    )


def _rebuild_chain(store: Store, thread: Thread, links: list[Link]) -> None:
    store.run("DELETE FROM receipts WHERE thread = ?", thread.id)
    store.run("INSERT OR IGNORE INTO projects (path) VALUES (?)", thread.project or "")
    project = store.value("SELECT id FROM projects WHERE path = ?", thread.project or "")
    placed = {link.run for link in links}
    spare = [run for run in _unlinked(store, thread.id) if run.id not in placed]
    chain, at = "", 0
    for position, link in enumerate(links, 1):
        run = store.first(StoredRun, "WHERE id = ?", link.run)
        run = run or _take_spare(spare, link, links[position:]) or _stand_in(store, thread, link.at or at)
        chain, at = link.chain or window.next_link(chain, run.digest, run.fingerprint), max(at, run.at)
        store.run(
            """INSERT INTO receipts (thread, position, run, project, seq, at, chain)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            *(thread.id, position, run.id, link.project or project, link.seq, link.at or at, chain),
        )
    store.run("UPDATE threads SET length = ? WHERE id = ?", len(links), thread.id)
    # The refill may have read that some of them were undone.
    undone = (
        "SELECT run FROM receipts c JOIN runs r ON r.id = run WHERE c.thread = ? AND status = 'retracted'"
    )
    window.withdraw(store, thread.id, set(store.column(undone, thread.id)))


def _take_spare(spare: list[StoredRun], link: Link, later: list[Link]) -> StoredRun | None:
    """The turn that ended at the link's time, or else the oldest that can have been there."""
    limit = link.at or next((each.at for each in later if each.at), _NEVER)
    if not spare or spare[0].at > limit:
        return None
    return spare.pop(next((place for place, run in enumerate(spare) if run.at == link.at), 0))


def _stand_in(store: Store, thread: Thread, at: int) -> StoredRun:
    """It holds the place of a run that is lost for good, for the cursors that are past it."""
    id = store.value(
        """INSERT INTO runs (digest, thread, status, audience, active_at, at, metered, revision, redaction)
        VALUES (?, ?, ?, ?, ?5, ?5, 0, 0, 0) RETURNING id""",
        *(digest(os.urandom(16).hex()), thread.id, VOID, WIRE, at),
    )
    return store.all(StoredRun, "WHERE id = ?", id)[0]


def _line_up_again(store: Store, thread: int) -> None:
    """Not those from before the chain's end: an upgrade finds turns that it keeps off the wire."""
    end = store.value("SELECT coalesce(max(at), 0) FROM receipts WHERE thread = ?", thread)
    waiting = set(store.column("DELETE FROM unpublished WHERE thread = ? RETURNING run", thread))
    for run in _unlinked(store, thread):
        if run.at >= end or run.id in waiting:
            window.enqueue(store, thread, run.id, None)
    window.publish(store, thread)


def has_all_events(store: Store, *, may_lack_the_last: bool) -> bool:
    """Events are numbered without a gap, so only the loss of the last ones needs the runs to show it."""
    [(count, last)] = store.rows("SELECT count(nullif(run, 0)), coalesce(max(seq), 0) FROM events")
    return count == last and not (may_lack_the_last and _missing_events(store))


def _missing_events(store: Store) -> list[tuple[Any, ...]]:
    return store.rows(
        f"""SELECT id, status, at, {events.HISTORY}, NULL FROM runs WHERE audience >= {FOLLOW}
        AND status IN {_ENDINGS} AND (id, status) NOT IN (SELECT run, kind FROM events)"""
    )


def renew_events(store: Store) -> None:
    """A follower could not tell what it has missed, so the store takes a new id. Needs a transaction."""
    kept = store.rows("SELECT run, kind, stored_at, ended_at, pruned FROM events WHERE run ORDER BY seq")
    missing = _missing_events(store)
    times = dict(store.rows("SELECT id, at FROM runs"))
    store.run("DELETE FROM events")
    store.run_many(
        "INSERT INTO events (run, kind, stored_at, ended_at, pruned) VALUES (?, ?, ?, ?, ?)",
        sorted(kept + missing, key=lambda event: times[event[0]]),
    )
    store.run_many("UPDATE runs SET announced = ?2 WHERE id = ?1", [event[:2] for event in missing])
    store.set_meta("store", os.urandom(8).hex())
    store.set_meta("inherited_events", 0)
