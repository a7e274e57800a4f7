"""Receipts: each thread's chain of completed turns, and the window of them that a project serves.

Everything that writes here needs a transaction.
"""

from ..model.text import digest
from .rows import Row
from .store import LISTED, Store, json_ids
from .threads import IN_PROJECT, Thread, thread_by_id, within
lazy from .texts import Texts

_BELOW_FLOOR = "(c.at, c.seq) < (p.floor_at, p.floor_seq)"
_IN_RANGE = "WHERE c.thread = ? AND c.position BETWEEN ? AND ?"
_OF_RUN = {"digest": "r.digest", "fingerprint": "r.fingerprint"}


class Receipt(Row, computed=_OF_RUN | {"below_floor": _BELOW_FLOOR}):
    """A link of a thread's chain. A forgotten turn's has no digests of texts."""

    TABLE = "receipts c JOIN runs r ON r.id = c.run JOIN projects p ON p.id = c.project"

    position: int
    run: int
    # The project's row, and the receipt's number among the project's.
    project: int
    seq: int
    at: int
    # A digest of this turn and of all before it.
    chain: str
    user_sha256: str | None
    assistant_sha256: str | None
    digest: str
    fingerprint: int | None
    below_floor: bool


def enqueue(store: Store, thread: int, run: int, texts: Texts | None) -> None:
    """Line a completed run up for `publish`. A forgotten one has no texts, but keeps its place."""
    insert = "INSERT INTO unpublished (thread, run, user_sha256, assistant_sha256) VALUES (?, ?, ?, ?)"
    store.run(insert, thread, run, *_digests(texts))


def publish(store: Store, thread_id: int) -> None:
    """Give receipts to the thread's completed turns that lack one, if the thread is bound."""
    thread = thread_by_id(store, thread_id)
    if not thread.bound or thread.project is None:
        return
    waiting = store.rows(
        """SELECT w.run, r.at, w.user_sha256, w.assistant_sha256, r.digest, r.fingerprint
        FROM unpublished w JOIN runs r ON r.id = w.run WHERE w.thread = ? ORDER BY w.id""",
        thread_id,
    )
    if not waiting:
        return
    store.run("DELETE FROM unpublished WHERE thread = ?", thread_id)
    store.run("INSERT OR IGNORE INTO projects (path) VALUES (?)", thread.project)
    [(project, last)] = store.rows("SELECT id, seq FROM projects WHERE path = ?", thread.project)
    unchained = [
        Receipt((0, run, project, seq, at, "", *rest, False))
        for seq, (run, at, *rest) in enumerate(waiting, last + 1)
    ]
    _append(store, thread_id, thread.length, unchained)
    # By completion time, so that old history found late does not push unread turns below the floor.
    newest = "SELECT at, seq FROM receipts WHERE project = ? ORDER BY at DESC, seq DESC LIMIT 1 OFFSET ?"
    [floor] = store.rows(newest, project, store.config.history_limit - 1) or [(0, 0)]
    update = "UPDATE projects SET seq = ?, floor_at = ?, floor_seq = ? WHERE id = ?"
    store.run(update, last + len(waiting), *floor, project)


def withdraw(store: Store, thread: int, runs: set[int]) -> None:
    """Take runs out of the chain. The turns after them get new links."""
    store.run(f"DELETE FROM unpublished WHERE run IN {LISTED}", json_ids(runs))
    first = store.value(
        f"SELECT min(position) FROM receipts WHERE +thread = ? AND run IN {LISTED}", thread, json_ids(runs)
    )
    if first is not None:
        later = [link for link in links(store, thread, first, 2**62) if link.run not in runs]
        store.run("DELETE FROM receipts WHERE thread = ? AND position >= ?", thread, first)
        _append(store, thread, first - 1, later)


def set_texts(store: Store, run: int, texts: Texts | None) -> None:
    """A run's texts were corrected, or erased. Its link stays as it is, and so does every cursor."""
    for table in ("receipts", "unpublished"):
        store.run(
            f"UPDATE {table} SET user_sha256 = ?, assistant_sha256 = ? WHERE run = ?", *_digests(texts), run
        )


def _digests(texts: Texts | None) -> tuple[str | None, str | None]:
    return (digest(texts.user), digest(texts.assistant)) if texts else (None, None)


def next_link(chain: str, run_digest: str, fingerprint: int | None) -> str:
    """No text digest goes into a link, so a new redaction pattern breaks no cursor."""
    return digest(f"{chain}:{run_digest}:{fingerprint}")


def _append(store: Store, thread: int, length: int, receipts: list[Receipt]) -> None:
    last = next(iter(links(store, thread, length, length)), None)
    chain, at = (last.chain, last.at) if last else ("", 0)
    for receipt in receipts:
        chain = next_link(chain, receipt.digest, receipt.fingerprint)
        length, at = length + 1, max(at, receipt.at)
        store.run(
            """INSERT INTO receipts
                (thread, position, run, project, seq, at, chain, user_sha256, assistant_sha256)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            *(thread, length, receipt.run, receipt.project, receipt.seq, at, chain),
            *(receipt.user_sha256, receipt.assistant_sha256),
        )
    store.run("UPDATE threads SET length = ? WHERE id = ?", length, thread)
    update_tip(store, thread)


def update_tip(store: Store, thread: int) -> None:
    store.run(
        """UPDATE threads SET tip_at = (SELECT at FROM receipts WHERE thread = threads.id
        AND user_sha256 IS NOT NULL ORDER BY position DESC LIMIT 1) WHERE id = ?""",
        thread,
    )


def links(store: Store, thread: int, first: int, last: int) -> list[Receipt]:
    return store.all(Receipt, f"{_IN_RANGE} ORDER BY c.position", thread, first, last)


def servable(store: Store, thread: int, first: int, last: int, limit: int, *, newest: bool) -> list[Receipt]:
    """The oldest or newest links in a range that are above the floor and not forgotten."""
    order = "DESC" if newest else "ASC"
    rest = f"""{_IN_RANGE} AND NOT {_BELOW_FLOOR} AND c.user_sha256 IS NOT NULL ORDER BY c.position
        {order} LIMIT ?"""
    return store.all(Receipt, rest, thread, first, last, limit)


def newest_threads(store: Store, project: str) -> list[Thread]:
    """The threads whose newest completed turn is the project's latest, in the order that breaks a tie."""
    visible = f"WHERE {IN_PROJECT} AND NOT t.hidden"
    newest = f"{visible} AND t.tip_at = (SELECT max(t.tip_at) FROM threads t {visible}) ORDER BY t.name DESC"
    return store.all(Thread, newest, *within(project) * 2)


def is_whole(store: Store, thread: int, length: int) -> bool:
    """Whether all of a thread's first `length` turns can be served."""
    return not store.first(
        Receipt, f"{_IN_RANGE} AND ({_BELOW_FLOOR} OR c.user_sha256 IS NULL)", thread, 1, length
    )
