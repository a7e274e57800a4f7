"""What the hosts' parsers share, and the rules by which a turn ends without a record of its end.

Invariants:
- A parser does no I/O, and nothing else reads its saved state.
- Feeding records, saving, loading and feeding the rest gives the same runs as feeding them at once.
- The saved state is bounded, and holds no captured text. What a parser must keep is in `held`.
- Turns are reported in the order in which they ended. Only a guessed ending is reported again.
"""

from abc import ABC, abstractmethod
lazy from typing import Any

from ..model.dates import from_iso
from ..model.draft import Addendum, Change, Draft
from ..model.saved import Saved
from .protocol import ANSWERED_SILENCE_MS, BUSY, GONE, UNANSWERED_SILENCE_MS, UNKNOWN
lazy from ..model.saved import Json

# How many turns back a rewind or a rollback can reach.
REMEMBERED_TURNS = 256


class OpenTurn(Draft, ABC):
    """A turn as its parser remembers it. It stays with the parser for as long as it could go on."""

    SAVED = (*Draft.SAVED, "key", "visible", "last_reply", "heard_at")

    def __init__(self, key: str = "", id: str = "", started_at: int | None = None) -> None:
        super().__init__(id, started_at)
        self.key = key
        # False until it is certain to be a turn.
        self.visible = True
        # Names the record of the model's latest words, so that a second reading can end the turn there.
        self.last_reply = ""
        # When a hook last spoke of it.
        self.heard_at = 0

    @property
    @abstractmethod
    def has_final_answer(self) -> bool:
        """Whether the model's last message has text and calls no tool, or the host marked a final result."""

    @property
    def may_stop(self) -> bool:
        """Whether it has all that belongs to its last reply, should it be known to end there."""
        return True


class Held:
    """Captured text that a parser keeps for later. The store redacts it, and may erase it."""

    def __init__(self, text: str, at: int | None) -> None:
        self.text, self.at = text, at


class Parser(Saved, ABC):
    SAVED: tuple[str, ...] = ("version", "exited")
    TURN: type[OpenTurn]

    def __init__(self, thread: str, part: str) -> None:
        self.thread, self.part = thread, part
        self.open: dict[str, Any] = {}
        self.held: dict[str, Held] = {}
        # The replies at which a turn is known, or was once taken, to be over. It must end there again.
        self.stops: set[str] = set()
        # A thread that must be read before what is in hand is stored: a fork's origin, a sub-agent's parent.
        self.base: str | None = None
        # The host's version, and whether its last record is one that it writes as it exits.
        self.version = ""
        self.exited = False
        # Whether the thread bears the mark that keeps it out of the store.
        self.hidden = False
        # The thread's title, if the records that were just fed gave one. The store takes it from here.
        self.title: str | None = None
        self._ended: list[Change] = []
        self._touched: dict[str, OpenTurn] = {}

    @abstractmethod
    def feed(self, record: Json) -> None: ...

    def time_of(self, record: Json) -> int | None:
        return from_iso(record.get("timestamp"))

    def drain(self) -> list[Change]:
        """What happened since the last call. The caller takes the drafts' new text, steps and requests."""
        changes = [*self._ended, *(turn for turn in self._touched.values() if turn.visible)]
        self._ended, self._touched = [], {}
        return changes

    def save(self) -> Json:
        return super().save() | {"open": [turn.save() for turn in self.open.values()]}

    def load(self, saved: Json) -> None:
        super().load(saved)
        for fields in saved["open"]:
            turn = self.TURN()
            turn.load(fields)
            self.open[turn.key] = turn

    @abstractmethod
    def load_older(self, saved: Json, revision: int) -> None:
        """Go on from a checkpoint that an earlier revision saved, as well as can be."""

    @property
    def unfinished(self) -> list[OpenTurn]:
        return [turn for turn in self.open.values() if turn.status == "open"]

    def report_open_turns(self) -> None:
        self._touched |= self.open

    def hear_of_open_turns(self, at: int) -> None:
        """A hook has fired, so the host was at work at this time."""
        for turn in self.unfinished:
            turn.heard_at = at

    def reach_end(self) -> None:
        """Called at the end of the source. Ends the turns that no further record is needed to end."""
        for turn in list(self.open.values()):
            if turn.last_reply in self.stops and turn.status != "completed" and turn.may_stop:
                self._close(turn, "completed")

    def conclude(self, host_state: str, is_quiet: bool, written_at: int, now: int) -> None:
        """End the turns that the host will not go on with. The source was last written at `written_at`."""
        if host_state == UNKNOWN and self.exited:
            host_state = GONE
        for turn in self.unfinished if host_state != BUSY else ():
            if host_state != UNKNOWN and is_quiet:
                self._guess(turn, gone=host_state == GONE, by_silence=False)
            elif self._silence_ends(turn, written_at) <= now:
                self._guess(turn, gone=host_state == GONE, by_silence=True)

    def guess_again(self, turn: OpenTurn, *, gone: bool) -> None:
        """End a turn that an earlier revision, which may have known less of it, took to be over."""
        self._guess(turn, gone=gone, by_silence=True)

    def due(self, written_at: int) -> int | None:
        """When silence alone will end a turn. None if there is none to end."""
        return min((self._silence_ends(turn, written_at) for turn in self.unfinished), default=None)

    def _silence_ends(self, turn: OpenTurn, written_at: int) -> int:
        # A record's own time may be absent, or from a clock that runs ahead.
        since = min(max(turn.active_at, turn.heard_at) or written_at, written_at)
        return since + (ANSWERED_SILENCE_MS if turn.has_final_answer else UNANSWERED_SILENCE_MS)

    def _guess(self, turn: OpenTurn, *, gone: bool, by_silence: bool) -> None:
        if not self._prepare_to_end(turn):
            return
        turn.guessed = True
        if not turn.has_final_answer:
            turn.stop_reason = "host_exited" if gone else turn.stop_reason
            self._report_end(turn, "interrupted", None)
            return
        if turn.last_reply:
            self.stops.add(turn.last_reply)
        self._report_end(turn, "completed", None)
        # A file that has long been silent may be an old one that is only partly copied.
        if not by_silence:
            self._drop(turn)

    def _prepare_to_end(self, turn: Any) -> bool:
        """Give the turn what was kept back for it. False if it turns out to be no turn, and is dropped."""
        return True

    def _goes_on(self, turn: OpenTurn, at: int | None, *, same_message: bool = False) -> bool:
        """Note a sign of life. False if the turn is over all the same, so that the rest is a new one."""
        if turn.status == "completed":
            # More of the same message, and as old as its start, was there all along: we saw a partial copy.
            if not (same_message and at and at < turn.active_at + ANSWERED_SILENCE_MS):
                self._drop(turn)
                return False
            self.stops.discard(turn.last_reply)
            turn.reopened = True
        if turn.status != "open":
            self._ended = [change for change in self._ended if change is not turn]
            turn.status, turn.guessed, turn.completed_at, turn.stop_reason = "open", False, None, None
        if at and at > turn.active_at:
            turn.active_at = at
        self._touched[turn.key] = turn
        return True

    def _close(self, turn: OpenTurn, status: str, at: int | None = None) -> None:
        """End a turn by the host's own record. A completion that was guessed stands."""
        if turn.status != "completed" and self._prepare_to_end(turn):
            turn.guessed = False
            self._report_end(turn, status, at)
        self._drop(turn)

    def _report_end(self, turn: Any, status: str, at: int | None) -> None:
        if turn.status != "open":
            self._ended = [change for change in self._ended if change is not turn]
        turn.status = status
        turn.completed_at = at or self._time_of_end(turn)
        self._touched.pop(turn.key, None)
        self._ended.append(turn)

    def _time_of_end(self, turn: Any) -> int | None:
        return turn.active_at or None

    def _drop(self, turn: OpenTurn) -> None:
        self._touched.pop(turn.key, None)
        self.open.pop(turn.key, None)

    def _addendum(self, id: str) -> Draft:
        addendum = Addendum(id)
        self._ended.append(addendum)
        return addendum

    def _take_held(self, key: str) -> str:
        held = self.held.pop(key, None)
        return held.text if held else ""


def load_draft_of_format_1(turn: OpenTurn, saved: Json) -> None:
    """The fields that both of the first revision's parsers saved. Its checkpoints held the text itself."""
    for name in ("id", "alias", "audience", "trigger", "stop_reason", "branch", "origin", "ordinal"):
        setattr(turn, name, saved[name])
    turn.started_at = saved["started_at"]
    turn.active_at = max(saved["active_at"], turn.started_at or 0)
    turn.parent_alias = saved["spawner"] or None
    turn.prompt.new, turn.prompt.fingerprint = saved["inputs"], saved["asked"]
    turn.answer.new, turn.answer.fingerprint = saved["answer"], saved["answered"]
