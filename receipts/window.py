"""Receipts: each thread's chain of completed turns, and the window of them that a project serves.

Everything that writes here needs a transaction.
"""

from __future__ import annotations

from ..model.text import digest
from ..model.turn import WIRE
from .store import Row, Store
from .threads import IN_PROJECT, thread_by_id, within

_LINKS = """
    SELECT c.*, r.digest, r.fingerprint, (c.at, c.seq) < (p.floor_at, p.floor_seq) AS below_floor
    FROM receipts c JOIN runs r ON r.id = c.run JOIN projects p ON p.id = c.project
    WHERE c.thread = ? AND c.position BETWEEN ? AND ?"""


def publish(store: Store, thread_id: int) -> None:
    """Give receipts to the thread's completed turns that lack one, if the thread is bound."""
    thread = thread_by_id(store, thread_id)
    if not thread["bound"] or thread["project"] is None:
        return
    waiting = store.rows(
        """SELECT w.*, r.digest, r.fingerprint, r.at FROM unpublished w JOIN runs r ON r.id = w.run
        WHERE w.thread = ? ORDER BY w.id""",
        thread_id,
    )
    if not waiting:
        return
    store.run("DELETE FROM unpublished WHERE thread = ?", thread_id)
    store.run("INSERT OR IGNORE INTO projects (path) VALUES (?)", thread["project"])
    project, seq = store.rows("SELECT id, seq FROM projects WHERE path = ?", thread["project"])[0]
    _append(store, thread_id, thread["length"], [(run, project, seq + n) for n, run in enumerate(waiting, 1)])
    store.run("UPDATE projects SET seq = ? WHERE id = ?", seq + len(waiting), project)
    # By completion time, so that old history found late does not push unread turns below the floor.
    floor = store.row(
        "SELECT at, seq FROM receipts WHERE project = ? ORDER BY at DESC, seq DESC LIMIT 1 OFFSET ?",
        project,
        store.config.history_limit - 1,
    )
    store.run("UPDATE projects SET floor_at = ?, floor_seq = ? WHERE id = ?", *(floor or (0, 0)), project)


def enqueue(store: Store, thread: int, run: int, audience: int, texts: tuple[str, str] | None) -> None:
    """Line a completed run up for `publish`. A forgotten one has no texts, but keeps its place."""
    if audience == WIRE:
        store.run(
            "INSERT INTO unpublished (thread, run, user_sha256, assistant_sha256) VALUES (?, ?, ?, ?)",
            thread,
            run,
            *(map(digest, texts) if texts else (None, None)),
        )


def withdraw(store: Store, thread: int, runs: set[int]) -> None:
    """Take retracted runs out of the chain. The turns after them get new links."""
    store.run_many("DELETE FROM unpublished WHERE thread = ? AND run = ?", [(thread, run) for run in runs])
    first = store.value(
        "SELECT min(position) FROM receipts WHERE thread = ? AND run IN (SELECT value FROM json_each(?))",
        thread,
        str(list(runs)),
    )
    if first is not None:
        later = [link for link in links(store, thread, first, 2**62) if link["run"] not in runs]
        store.run("DELETE FROM receipts WHERE thread = ? AND position >= ?", thread, first)
        _append(store, thread, first - 1, [(link, link["project"], link["seq"]) for link in later])


def _append(store: Store, thread: int, length: int, runs: list[tuple[Row, int, int]]) -> None:
    last = store.row("SELECT chain, at FROM receipts WHERE thread = ? AND position = ?", thread, length)
    chain, at = last or ("", 0)
    for run, project, seq in runs:
        # No text digest goes into a link, so a new redaction pattern breaks no cursor.
        chain = digest(f"{chain}:{run['digest']}:{run['fingerprint']}")
        length, at = length + 1, max(at, run["at"])
        store.run(
            "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            thread,
            length,
            run["run"],
            project,
            seq,
            at,
            chain,
            run["user_sha256"],
            run["assistant_sha256"],
        )
    store.run("UPDATE threads SET length = ? WHERE id = ?", length, thread)
    update_tip(store, thread)


def update_tip(store: Store, thread: int) -> None:
    store.run(
        """UPDATE threads SET tip_at = (SELECT at FROM receipts WHERE thread = threads.id
        AND user_sha256 IS NOT NULL ORDER BY position DESC LIMIT 1) WHERE id = ?""",
        thread,
    )


def links(store: Store, thread: int, first: int, last: int) -> list[Row]:
    return store.rows(_LINKS + " ORDER BY c.position", thread, first, last)


def servable(store: Store, thread: int, first: int, last: int, limit: int, *, newest: bool) -> list[Row]:
    """The oldest or newest links in a range that are above the floor and not forgotten."""
    order = "DESC" if newest else "ASC"
    return store.rows(
        f"{_LINKS} AND NOT below_floor AND c.user_sha256 IS NOT NULL ORDER BY c.position {order} LIMIT ?",
        thread,
        first,
        last,
        limit,
    )


def newest_threads(store: Store, project: str) -> list[Row]:
    """The threads whose newest completed turn is the project's latest, in the order that breaks a tie."""
    visible = f"FROM threads t WHERE {IN_PROJECT} AND NOT t.hidden"
    return store.rows(
        f"SELECT * {visible} AND t.tip_at = (SELECT max(t.tip_at) {visible}) ORDER BY t.name DESC",
        *within(project) * 2,
    )


def is_whole(store: Store, thread: int, length: int) -> bool:
    """Whether all of a thread's first `length` turns can be served."""
    lost = f"{_LINKS} AND (below_floor OR c.user_sha256 IS NULL) LIMIT 1"
    return not store.rows(lost, thread, 1, length)
