"""What the hosts' parsers share.

Invariants:
- Feeding records, saving, loading and feeding the rest gives the same runs as feeding them at once.
- The saved state is bounded, whatever the length of the thread.
- A turn is reported as ended once, and turns are reported in the order in which they ended.
"""

from __future__ import annotations

from ..model.turn import Addendum, Change, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json

# How many turns back a rewind or a rollback can reach.
REMEMBERED_TURNS = 256


class Parser:
    def __init__(self, thread: str, saved: Json | None) -> None:
        saved = saved or {}
        self.thread = thread
        self.open = {key: Turn.load(turn) for key, turn in saved.get("open", {}).items()}
        self.memory: Json = saved.get("memory", {})
        # A thread that this one was forked from, whose files must be read first.
        self.base: str | None = None
        # When time alone will end an open turn.
        self.due: int | None = None
        # Rows at which a turn was taken to be over. Should the file be read again, it must end there again.
        self.presumed_stops: list[str] = []
        self._changes: list[Change] = []
        self._touched: dict[str, Turn] = {}

    def feed(self, record: Json) -> None:
        raise NotImplementedError

    def settle(self, now: int) -> None:
        """Called at the end of the file: ends the turns that no further record is needed to end."""

    def drain(self) -> list[Change]:
        """What happened since the last call. The caller empties the turns' events and requests."""
        changes = self._changes + list(self._touched.values())
        self._changes, self._touched = [], {}
        return changes

    def save(self) -> Json:
        return {"open": {key: turn.save() for key, turn in self.open.items()}, "memory": self.memory}

    def _touch(self, key: str) -> Turn:
        turn = self._touched[key] = self.open[key]
        return turn

    def _drop(self, key: str) -> Turn:
        self._touched.pop(key, None)
        return self.open.pop(key)

    def _end(self, key: str, status: str, at: int | None) -> None:
        turn = self._drop(key)
        turn.status, turn.completed_at = status, at
        self._changes.append(turn)

    def _addendum(self, id: str) -> Turn:
        turn = Addendum(id)
        self._changes.append(turn)
        return turn
