"""Who is at work right now: one look, or one after each change."""

import math
import os
import select
import time
from collections.abc import Callable, Iterator
from typing import Self

from .. import hosts
from ..hosts import processes
from ..hosts.presence import Roster, Sighting
from ..hosts.protocol import BUSY
from ..model.clock import now
from ..model.dates import from_iso
from ..model.draft import FOLLOW
from ..model.errors import StoreUnwritable
from ..model.paths import native, storable
from ..model.run import AgentRun
from ..model.status import ThreadStatus
from ..receipts.endings import LOOK_SECONDS
from ..receipts.kept_open import kept_open
from ..receipts.live import note_sightings, others_commits
from ..receipts.opening import empty_store, open_store, open_unchanged
from ..receipts.poller import NO_FILE, PathStamp, path_stamp
from ..receipts.recent import Recent, database_files, homes, recent_threads, thread_folders
from ..receipts.store import Store
from ..receipts.stored_runs import find_run
from ..runs.selection import Selection
from ..runs.status import Sightings, Statuses
lazy from ..receipts.mirror import mirror_of
lazy from ..receipts.watch import Watcher
lazy from ..runs.load import load_runs

# Rather than wait longer for the store's lock, a look reads the hosts' news into a mirror.
_PATIENCE = 0.25
# A host that streams its records would otherwise be looked at for each one.
_REST_SECONDS = 0.05
# A turn is ended a moment after its host has come to rest. One that is still open by now will not be.
_ENDING_MS = 5000


class _Reader:
    """A store that can be written, if only in memory, and what is kept from one look at it to the next."""

    def __init__(self, store: Store, selection: Selection, check: Callable[[], None]) -> None:
        self.store, self.recent, self.statuses = store, Recent(store, check), Statuses(store, selection)


class Board:
    """Use it in a `with` block, which closes its connections. `check` is called at times, and may raise."""

    def __init__(self, home: str, read_only: bool, selection: Selection, check: Callable[[], None]) -> None:
        self._home, self._read_only, self.selection, self._check = home, read_only, selection, check
        self._disk: Store | None = None
        self._reader: _Reader | None = None
        self._rosters: dict[tuple[str, str], Roster] = {}
        self._hidden: Sightings = {}
        self._statuses: list[ThreadStatus] = []
        # As they were before the last look.
        self._commits = 0
        self._stamps: dict[str, PathStamp] = {}
        self._processes: dict[int, int] = {}
        self._pids: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for roster in self._rosters.values():
            roster.close()
        self._close_stores()

    def look(self, changed: set[str] | None = None) -> list[ThreadStatus]:
        """`changed` narrows the search for threads that are not live to these files and folders."""
        if self._disk and (self._disk.replaced() or not self._disk.on_disk):
            self._close_stores()
        stamps = {path: path_stamp(path) for path in self._stamps}
        if changed is not None:
            changed = changed | {storable(path) for path in stamps if stamps[path] != self._stamps[path]}
        try:
            with kept_open():
                self._statuses = self._look(self._writable(), changed)
        except StoreUnwritable:
            with kept_open():
                self._statuses = self._look(self._mirrored(), changed)
        # A path that is new to us may have changed meanwhile, and so makes for another look.
        self._stamps = {path: stamps.get(path, NO_FILE) for path in self._telling_paths()}
        return self._statuses

    def has_changed(self) -> bool:
        """Whether another look may give another answer. It is cheap enough to ask several times a second."""
        descriptors = [descriptor for roster in self._rosters.values() for descriptor in roster.descriptors()]
        return bool(
            any(path_stamp(path) != stamp for path, stamp in self._stamps.items())
            or (self._disk and others_commits(self._disk) != self._commits)
            or not all(processes.is_running(pid, "", 0) for pid in self._pids)
            or (descriptors and _is_readable(descriptors))
        )

    def changes(self, also: Callable[[], bool]) -> Iterator[list[ThreadStatus]]:
        """A look at once, and one whenever something may have changed, or `also` says so."""
        with Watcher(
            self._home, commits=True, probe=lambda: also() or self.has_changed(), suffices=True
        ) as watcher:
            changed: set[str] | None = None
            while True:
                yield self.look(changed)
                self.load_prices()
                time.sleep(_REST_SECONDS)
                changed = watcher.wait(self._all_folders(), None, math.inf, self._check, self.pause)

    def live_folders(self) -> set[str]:
        """Where the live threads are written to, and their hosts' states."""
        assert self._reader
        own = {folder for roster in self._rosters.values() for folder in roster.folders}
        return own | {os.path.dirname(source.path) for source in self._reader.statuses.sources}

    def _all_folders(self) -> set[str]:
        assert self._reader
        store = self._reader.store
        return self.live_folders().union(*(thread_folders(store, host) for host in store.config.hosts))

    @property
    def pause(self) -> float | None:
        """In how many seconds to look again, if the answer can change with nothing to show for it."""
        for status in self._statuses:
            if status.run and status.run.status == "open":
                is_ending = (
                    status.state in ("idle", "exited") and now() - (from_iso(status.since) or 0) < _ENDING_MS
                )
                if is_ending or (status.pid is None and status.state != "exited"):
                    return LOOK_SECONDS
        return None

    def followed_run(self, id: str) -> AgentRun | None:
        """A run of the last look, unless it is of a kind that followers are not given."""
        assert self._reader
        run = find_run(self._reader.store, id)
        rows = [run.id] if run and run.audience >= FOLLOW else []
        return next(load_runs(self._reader.store, rows, self._reader.statuses.costs), None)

    def load_prices(self) -> None:
        assert self._reader
        self._reader.statuses.costs.load_prices()

    def _look(self, reader: _Reader, changed: set[str] | None) -> list[ThreadStatus]:
        store = reader.store
        store.config = None
        sightings, before = self._sight(store), store.changes()
        threads = reader.recent.catch_up(_shown(sightings), changed)
        if store.changes() != before:
            sightings = self._sight(store)  # They must be no older than the records that they are joined to.
            threads |= recent_threads(store, _shown(sightings))
        left = {
            thread: pid for thread, pid in self._processes.items() if not processes.is_running(pid, "", 0)
        }
        note_sightings(store, {}, left)
        statuses = reader.statuses.listing(threads, self._hidden | sightings)
        self._processes = reader.statuses.processes
        self._pids = {status.pid for status in statuses if status.pid}
        note_sightings(store, self._processes, {})
        return statuses

    def _sight(self, store: Store) -> Sightings:
        found: Sightings = {}
        for host in store.config.hosts:
            for home in filter(os.path.isdir, homes(store, host)):
                if (host, home) not in self._rosters:
                    self._rosters[host, home] = hosts.host_named(host).roster(home)
                for sighting in self._rosters[host, home].sightings():
                    key = (host, sighting.thread)
                    # Several processes can have one thread open.
                    found[key] = max(found.get(key, sighting), sighting, key=_urgency)
        self._hidden |= {key: sighting for key, sighting in found.items() if sighting.is_hidden}
        return found

    def _telling_paths(self) -> list[str]:
        assert self._reader
        paths = [native(source.path) for source in self._reader.statuses.sources]
        paths += map(native, database_files(self._reader.store))
        for folder in (folder for roster in self._rosters.values() for folder in roster.folders):
            try:
                paths += [folder, *(entry.path for entry in os.scandir(folder))]
            except OSError:
                paths.append(folder)
        return paths if self._disk else [*paths, self._home]

    def _writable(self) -> _Reader:
        if self._read_only:
            raise StoreUnwritable("this reader may not write")
        if not (self._reader and self._reader.store is self._disk):
            self._close_stores()
            self._disk = open_store(self._home, patience=_PATIENCE)
            self._reader = _Reader(self._disk, self.selection, self._check)
        self._commits = others_commits(self._reader.store)
        return self._reader

    def _mirrored(self) -> _Reader:
        """A mirror serves until someone writes to the store."""
        had_disk = self._disk is not None
        disk = self._disk = self._disk or open_unchanged(self._home)
        commits, self._commits = self._commits, others_commits(disk) if disk else 0
        if self._reader and self._reader.store is not disk:
            if (had_disk, commits) == (disk is not None, self._commits):
                return self._reader
            self._reader.store.close()
        if disk:
            mirror = mirror_of(disk, self._home, None, recent_threads(disk, _shown(self._sight(disk))))
        else:
            mirror = empty_store(self._home)
        self._reader, self._processes = (
            _Reader(mirror, self.selection, self._check),
            self._processes if disk else {},
        )
        return self._reader

    def _close_stores(self) -> None:
        for store in (self._reader and self._reader.store, self._disk):
            if store:
                store.close()
        self._disk = self._reader = None
        self._processes = {}


def _shown(sightings: Sightings) -> list[tuple[str, str]]:
    return [key for key, sighting in sightings.items() if not sighting.is_hidden]


def _urgency(sighting: Sighting) -> tuple[bool, bool, bool, int]:
    return sighting.is_hidden, sighting.is_waiting, sighting.state == BUSY, sighting.since


def _is_readable(descriptors: list[int]) -> bool:
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))
