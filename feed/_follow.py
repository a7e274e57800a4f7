"""The lossless stream: every run of every parent thread, in the order the store learnt that it ended."""

import math
import os
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import NamedTuple

from .. import hosts
from ..model.clock import now
from ..model.errors import CursorError, InputError, StoreError, StoreUnwritable
from ..receipts.catchup import CatchUp
from ..receipts.discovery import watched_folders
from ..receipts.endings import LOOK_SECONDS, has_open_turns
from ..receipts.opening import open_store, open_unchanged
from ..receipts.store import Store
from ..receipts.survey import source_folders
from ..receipts.titles import refresh_titles
from ..receipts.watch import Watcher
from ..runs.costs import Costs
from ..runs.load import load_runs
from ..runs.selection import Selection
from ..runs.stream import Backlog, last_seq, run_at
from ._event import ENDINGS, LIVE, Event
from ._follow_cursor import Place, claimed, resume
lazy from ._board import Board
lazy from ._cursor_file import CursorFile
lazy from ._live import LiveEvents

_PATIENCE = 1


class Wanted(NamedTuple):
    selection: Selection
    kinds: frozenset[str]


def kinds_of(events: Iterable[str] | None) -> frozenset[str]:
    kinds = frozenset(ENDINGS if events is None else events.split(",") if isinstance(events, str) else events)
    if not kinds or not kinds <= {*ENDINGS, *LIVE}:
        raise InputError(f"the events must be some of {', '.join(ENDINGS + LIVE)}")
    return kinds


class Stream(NamedTuple):
    home: str
    read_only: bool
    check: Callable[[], None]

    def start(self, after: str | None, from_start: bool) -> Place:
        with self._open(patience=10) as store:
            if after is not None:
                return resume(store, after)
            since = now()
            if not from_start:
                # A turn that ended before this moment, but that no one has stored yet, is not news.
                self._catch_up(store, None)
            seq = 0 if from_start else last_seq(store)
            store.sync()
            return Place(
                store.meta("store"),
                seq,
                run_at(store, seq)[:8],
                0 if from_start else since,
                store.meta("markers"),
            )

    def live_events(self, selection: Selection, stack: ExitStack) -> LiveEvents:
        return LiveEvents(stack.enter_context(Board(self.home, self.read_only, selection, self.check)))

    def events(
        self, place: Place, wanted: Wanted, live: LiveEvents | None, wait: bool, deadline: float
    ) -> Generator[Event]:
        """`deadline` is on the monotonic clock."""
        with ExitStack() as stack:
            store = stack.enter_context(self._open(_PATIENCE if wait else 10))
            probe = live.board.has_changed if live else None
            watcher = stack.enter_context(Watcher(self.home, commits=True, probe=probe)) if wait else None
            folders, costs, cursor = _Folders(), Costs(store), str(place)
            changed: set[str] | None = None
            while True:
                is_behind = not self._try_catch_up(store, changed, wait)
                place = claimed(store, place)
                if live:
                    live.look(changed)
                if (end := last_seq(store)) > place.seq:
                    costs.notice_config()
                    endings = _deliveries(store, costs, place, end, wanted, of_all_kinds=live is not None)
                    for number, event in enumerate(endings):
                        self.check()
                        if number and time.monotonic() > deadline:
                            raise TimeoutError("the time ran out")
                        yield from live.before(event, cursor) if live else ()
                        yield event
                        cursor = event.cursor
                    place = place._replace(seq=end)
                yield from live.rest(cursor) if live else ()
                if watcher is None:
                    return
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError("the time ran out")
                costs.load_prices()
                # A turn can end with no file being written.
                pause = LOOK_SECONDS if is_behind or (has_open_turns(store) and not self.read_only) else None
                watched = folders.current(store, changed)
                if live:
                    watched, pause = watched | live.board.live_folders(), live.pause or pause
                changed = watcher.wait(watched, None, left, self.check, pause)
                changed = None if is_behind else changed
                self.check()
                if store.replaced() or not store.on_disk:
                    store.close()
                    store, folders = stack.enter_context(self._open(10)), _Folders()
                    costs, changed = Costs(store), None
                store.version()

    def _try_catch_up(self, store: Store, changed: set[str] | None, will_try_again: bool) -> bool:
        store.config = None
        try:
            self._catch_up(store, changed)
        except StoreUnwritable:
            if not will_try_again:
                raise
            return False
        return True

    def _open(self, patience: float) -> Store:
        if not self.read_only:
            return open_store(self.home, patience=patience)
        if store := open_unchanged(self.home):
            return store
        raise StoreError("there is no store to follow, and a read-only reader may not create one", self.home)

    def _catch_up(self, store: Store, changed: set[str] | None) -> None:
        if not self.read_only:
            CatchUp(store, lambda _: self.check()).machine(changed)


def follow(
    stream: Stream,
    wanted: Wanted,
    after: str | None,
    from_start: bool,
    cursor_file: str | os.PathLike[str] | None,
    wait: bool,
    limit: int | None,
    timeout: float | None,
) -> Generator[Event]:
    """Not itself a generator, so that "now" is the moment of the call."""
    if after is not None and (from_start or cursor_file is not None):
        raise InputError("a cursor cannot be combined with a cursor file, or with following from the start")
    if limit is not None and limit < 0:
        raise InputError("the limit must not be negative")
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    with ExitStack() as stack:
        file = None if cursor_file is None else _cursor_file(cursor_file)
        if file:
            stack.callback(file.close)
        place = stream.start(file.load() if file else after, from_start)
        live = stream.live_events(wanted.selection, stack) if wait and wanted.kinds & set(LIVE) else None
        if file:
            file.save(str(place))
        resources = stack.pop_all()

    def advancing() -> Generator[Event]:
        with resources, closing(stream.events(place, wanted, live, wait, deadline)) as events:
            for event in islice((event for event in events if event.event in wanted.kinds), limit):
                yield event
                if file and event.event in ENDINGS:
                    file.save(event.cursor)

    return advancing()


def _cursor_file(path: str | os.PathLike[str]) -> CursorFile:
    return CursorFile(path)


def _deliveries(
    store: Store, costs: Costs, place: Place, end: int, wanted: Wanted, *, of_all_kinds: bool
) -> Generator[Event]:
    """Live events take their order and their cursors from the endings `of_all_kinds`."""
    backlog, is_durable = Backlog(store, wanted.selection, place.since, end), False
    while event := backlog.next_after(place.seq):
        place, is_wanted = place._replace(seq=event.seq, run=event.digest[:8]), event.kind in wanted.kinds
        if is_wanted and (event.pruned or 0) > place.markers:
            raise CursorError("the cursor is behind runs that were pruned; start again, without it")
        if not (is_wanted or of_all_kinds):
            continue
        if not is_durable:
            with suppress(StoreUnwritable):
                refresh_titles(store)
            # Whoever is given a cursor may save it, and it must not be ahead of the store after a power loss.
            store.sync()
            is_durable = True
        for run in load_runs(store, [event.run], costs):
            yield Event(event.kind, str(place), run)  # type: ignore[arg-type]


class _Folders:
    """Every folder in which a host's file is, or may appear."""

    def __init__(self) -> None:
        self._of_sources: set[str] = set()
        self._all: set[str] = set()
        self._last_source = 0

    def current(self, store: Store, changed: set[str] | None) -> set[str]:
        if changed != set():
            new, self._last_source = source_folders(store, self._last_source)
            self._of_sources |= new
            self._all = self._of_sources.union(*(watched_folders(store, host) for host in hosts.NAMES))
        return self._all
