"""The events that are never stored: a turn has started, or a thread has come to wait for someone."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from ..hosts.protocol import DIALOG
from ..model.clock import now, to_iso
from ..model.run import AgentRun
from ..model.status import ThreadStatus
from ._board import Board
from ._event import Event, LiveEvent

# A host says that it waits a moment before it has written the call that it waits on.
_CALL_SECONDS = 1.0
_RETRY_SECONDS = 0.1


class _Wait(NamedTuple):
    waiting_for: str | None
    since: str | None
    call: str | None


class LiveEvents:
    """Tells each change once. What is so when it is made is no change."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self._began = to_iso(now())
        self._statuses = board.look()
        board.load_prices()
        self._started = {status.run.id for status in self._statuses if status.run}
        # By thread: the last wait that was told, whether it lasts, and since when the next is held back.
        self._told = {_key(status): _wait(status) for status in self._statuses if status.state == "waiting"}
        self._lasting = set(self._told)
        self._held: dict[tuple[str, str], float] = {}
        self._starting: list[AgentRun] = []

    @property
    def pause(self) -> float | None:
        return _RETRY_SECONDS if self._held else self.board.pause

    def look(self, changed: set[str] | None) -> None:
        """Call it before asking the store for its endings, so that each start follows the last ending."""
        # While a turn is open, the follower wakes twice a second whether or not anything has changed.
        if changed == set() and self.board.pause is None and not self.board.has_changed():
            return
        self._statuses = self.board.look(changed)
        runs = [status.run for status in self._statuses if status.run]
        new = [run.id for run in runs if run.status == "open" and run.id not in self._started]
        self._starting = sorted(
            filter(None, map(self.board.followed_run, new)), key=lambda run: run.started_at or ""
        )
        self._started.update(set(new) - {run.id for run in self._starting})

    def before(self, ending: Event, cursor: str) -> Iterator[Event]:
        """The starts that precede an ending. Its own is one, if it was too quick to be seen open."""
        run = ending.run
        earlier = [
            each
            for each in self._starting
            if each.id == run.id or (each.started_at or "") < (run.completed_at or "")
        ]
        is_new = ending.event != "retracted" and (run.started_at or "") >= self._began
        return self._starts([*earlier, *[run] * is_new], cursor)

    def rest(self, cursor: str) -> Iterator[Event]:
        """The other starts, and then the waits."""
        yield from self._starts(self._starting, cursor)
        self._starting = []
        waiting = {_key(status): status for status in self._statuses if status.state == "waiting"}
        self._lasting &= set(waiting)
        self._held = {key: at for key, at in self._held.items() if key in waiting}
        for key, status in waiting.items():
            if (
                self._is_new_wait(key, status)
                and status.run
                and (run := self.board.followed_run(status.run.id))
            ):
                yield LiveEvent("waiting", cursor, run, status.waiting_for, status.tool_call)

    def _starts(self, runs: list[AgentRun], cursor: str) -> Iterator[Event]:
        for run in runs:
            if run.id not in self._started:
                self._started.add(run.id)
                yield LiveEvent("started", cursor, run)

    def _is_new_wait(self, key: tuple[str, str], status: ThreadStatus) -> bool:
        wait, told = _wait(status), self._told.get(key)
        # Between turns, a dialog is one that the person has opened.
        if status.run is None or (wait.waiting_for == DIALOG and status.run.status != "open"):
            return False
        if told and key in self._lasting and told.waiting_for == wait.waiting_for:
            if told.since == wait.since or (wait.call and told.call == wait.call):
                return False
        lacks_call = wait.waiting_for not in (DIALOG, None) and wait.call in (None, told and told.call)
        if lacks_call and time.monotonic() < self._held.setdefault(key, time.monotonic()) + _CALL_SECONDS:
            return False
        self._held.pop(key, None)
        self._told[key] = wait
        self._lasting.add(key)
        return True


def _key(status: ThreadStatus) -> tuple[str, str]:
    return status.host, status.thread


def _wait(status: ThreadStatus) -> _Wait:
    return _Wait(status.waiting_for, status.since, status.tool_call.id if status.tool_call else None)
