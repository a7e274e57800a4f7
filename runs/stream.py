"""The stored events that a follower has yet to be given."""

from ..receipts.rows import Row
from ..receipts.store import Store
from .selection import Selection


class StoredEvent(Row, computed={"digest": "r.digest"}):
    TABLE = "events e CROSS JOIN runs r ON r.id = e.run CROSS JOIN threads t ON t.id = r.thread"

    seq: int
    kind: str
    run: int
    digest: str
    # The place, in the markers, of the prune that erased its run.
    pruned: int | None


def last_seq(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(seq), 0) FROM events"))


def run_at(store: Store, seq: int) -> str:
    """The id of an event's run, or nothing if there is no such event."""
    event = store.first(StoredEvent, "WHERE e.seq = ?", seq)
    return event.digest if event else ""


class Backlog:
    """The events up to `end` of the selected runs, without those that ended before `since`."""

    def __init__(self, store: Store, selection: Selection, since: int, end: int) -> None:
        self._store, self._since, self._end = store, since, end
        self._condition, self._values = selection.where(store, waiting=True)

    def next_after(self, seq: int) -> StoredEvent | None:
        # An event stored before `since` shows that the clock has stepped back, so its time proves nothing.
        upcoming = f"""WHERE {self._condition} AND e.seq > ? AND e.seq <= ?
            AND (e.ended_at IS NULL OR e.ended_at >= ? OR e.stored_at < ?) ORDER BY e.seq"""
        return self._store.first(
            StoredEvent, upcoming, *self._values, seq, self._end, self._since, self._since
        )
