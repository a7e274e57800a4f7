"""The lossless stream: every run of every parent thread, in the order the store learnt that it ended."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from ..model.clock import now
from ..model.errors import CursorError, InputError, StoreError, StoreUnwritable
from ..receipts.catchup import CatchUp
from ..receipts.discovery import HOSTS, roots
from ..receipts.store import Store, open_existing, open_store
from ..receipts.watch import Watcher
from ..runs.costs import Costs
from ..runs.load import load_runs
from ..runs.selection import Selection
from ._cursor_file import CursorFile
from ._event import Event

_PATIENCE = 1


class Place(NamedTuple):
    """A follow cursor. `run` is the start of the id of event `seq`'s run.

    History from before `since` is passed over, and so is what was pruned before `markers`.
    """

    store: str
    seq: int
    run: str
    since: int
    markers: int

    def __str__(self) -> str:
        return ".".join(map(str, ("tff1", *self)))


class Stream(NamedTuple):
    home: str
    read_only: bool
    check: Callable[[], None]

    def start(self, after: str | None, from_start: bool) -> Place:
        with self._open(patience=10) as store:
            if after is not None:
                return _resume(store, after)
            since = now()
            if not from_start:
                # A turn that ended before this moment, but that no one has stored yet, is not news.
                self._catch_up(store, None)
            seq = 0 if from_start else _last_seq(store)
            return Place(
                store.meta("store"),
                seq,
                _run_at(store, seq),
                0 if from_start else since,
                store.meta("markers"),
            )

    def events(
        self, place: Place, selection: Selection, wait: bool, deadline: float
    ) -> Generator[Event, None, None]:
        """`deadline` is on the monotonic clock."""
        with self._open(_PATIENCE if wait else 10) as store, Watcher(self.home, commits=True) as watcher:
            folders = _Folders()
            changed: set[str] | None = None
            while True:
                store.config = None
                behind = False
                try:
                    self._catch_up(store, changed)
                except StoreUnwritable:
                    if not wait:
                        raise
                    behind = True
                costs = Costs(store)
                end = _last_seq(store)
                for number, event in enumerate(_deliveries(store, costs, place, end, selection)):
                    self.check()
                    if number and time.monotonic() > deadline:
                        raise TimeoutError("the time ran out")
                    yield event
                place = place._replace(seq=max(place.seq, end))
                if not wait:
                    return
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError("the time ran out")
                costs.load_prices()
                due = store.value("SELECT min(due) FROM sources WHERE due > ?", now())
                pause = _PATIENCE if behind else left if due is None else (due - now()) / 1000
                changed = watcher.wait(folders.current(store), None, min(left, pause), self.check)
                changed = None if behind else changed
                self.check()
                if store.replaced():
                    raise CursorError("the store was rebuilt, and follow cursors do not carry over")

    def _open(self, patience: float) -> Store:
        if not self.read_only:
            return open_store(self.home, patience=patience)
        if store := open_existing(self.home, read_only=True):
            return store
        raise StoreError("there is no store to follow, and a read-only reader may not create one", self.home)

    def _catch_up(self, store: Store, changed: set[str] | None) -> None:
        if not self.read_only:
            CatchUp(store, lambda _: self.check()).machine(changed)


def follow(
    stream: Stream,
    selection: Selection,
    after: str | None,
    from_start: bool,
    cursor_file: str | os.PathLike[str] | None,
    wait: bool,
    limit: int | None,
    timeout: float | None,
) -> Generator[Event, None, None]:
    """Not itself a generator, so that "now" is the moment of the call."""
    if after is not None and (from_start or cursor_file is not None):
        raise InputError("a cursor cannot be combined with a cursor file, or with following from the start")
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    file = None if cursor_file is None else CursorFile(cursor_file)
    place = stream.start(file.load() if file else after, from_start)
    if file:
        file.save(str(place))

    def advancing() -> Generator[Event, None, None]:
        with closing(stream.events(place, selection, wait, deadline)) as events:
            for event in islice(events, limit):
                yield event
                if file:
                    file.save(event.cursor)

    return advancing()


def _resume(store: Store, cursor: str) -> Place:
    parts = re.fullmatch(
        r"tff1\.(\w{16})\.(\d{1,18})\.(\w{0,8})\.(\d{1,18})\.(\d{1,18})", cursor.strip(), re.ASCII
    )
    if parts is None:
        raise CursorError("that is not a follow cursor; `turnfeed follow --print-cursor` gives one")
    place = Place(parts[1], int(parts[2]), parts[3], int(parts[4]), int(parts[5]))
    if place.store != store.meta("store"):
        raise CursorError("the cursor is from another store, or from this one before it was rebuilt")
    if place.run != _run_at(store, place.seq) or (place.seq and not place.run):
        raise CursorError("the cursor is ahead of this store, as after restoring a backup")
    return place


def _last_seq(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(seq), 0) FROM events"))


def _run_at(store: Store, seq: int) -> str:
    return str(store.value("SELECT digest FROM events JOIN runs ON id = run WHERE seq = ?", seq) or "")[:8]


def _deliveries(
    store: Store, costs: Costs, place: Place, end: int, selection: Selection
) -> Generator[Event, None, None]:
    condition, values = selection.where()
    # An event stored before `since` shows that the clock has stepped back, so its time proves nothing.
    upcoming = f"""SELECT e.*, r.digest FROM events e CROSS JOIN runs r ON r.id = e.run
        CROSS JOIN threads t ON t.id = r.thread WHERE {condition} AND e.seq > ? AND e.seq <= ?
        AND (e.old_at IS NULL OR e.old_at >= ? OR e.stored_at < ?) ORDER BY e.seq LIMIT 1"""
    while event := store.row(upcoming, *values, place.seq, end, place.since, place.since):
        if (event["pruned"] or 0) > place.markers:
            raise CursorError("the cursor is behind runs that were pruned; start again, without it")
        place = place._replace(seq=event["seq"], run=event["digest"][:8])
        for run in load_runs(store, [event["run"]], costs):
            yield Event(event["kind"], str(place), run)


class _Folders:
    """Every folder in which a host's file is, or may appear."""

    def __init__(self) -> None:
        self._folders = {root for host in HOSTS for root in roots(host)}
        self._last_source = 0

    def current(self, store: Store) -> set[str]:
        for id, path in store.rows(
            "SELECT id, path FROM sources WHERE id > ? ORDER BY id", self._last_source
        ):
            self._last_source = id
            self._folders.add(os.path.dirname(path))
        return self._folders | {row["path"] for row in store.rows("SELECT path FROM folders")}
