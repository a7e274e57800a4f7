"""Finds the hosts' files. A folder is listed again only when its modification time has moved."""

import os
import time
lazy from collections.abc import Callable

from .. import hosts
from ..model.paths import native, storable
from .rows import Row
from .sources import Finding, register
from .store import Store
from .threads import within
lazy from .databases import scan_databases
lazy from .news import passes_over

_MAX_DEPTH = 8
_FILES_A_COMMIT = 250
# A folder can change again within one tick of its file system's clock and keep its time.
_SETTLED_NS = 2 * 10**9


class Listing(Row):
    TABLE = "listings l"

    path: str
    # How many folders it is below one of the host's roots.
    depth: int
    # Null where the next look must list it again.
    mtime: int | None


def roots(host: str, home: str | None = None) -> list[str]:
    """Where a host's files lie, in a given home or in the one that the environment names."""
    known = hosts.host_named(host)
    own = [os.path.join(home or known.home(os.environ), name) for name in known.roots]
    return list(map(storable, own if home else own + known.other_roots(os.environ)))


def watched_folders(store: Store, host: str) -> set[str]:
    """Every folder in which a new file of the host may appear."""
    return {*roots(host), *store.column("SELECT path FROM listings WHERE host = ?", host)}


def add_home(store: Store, host: str, home: str) -> None:
    """Needs a transaction."""
    insert = "INSERT OR IGNORE INTO listings (path, host, depth) VALUES (?, ?, 0)"
    store.run_many(insert, [(root, host) for root in roots(host, native(home))])


def may_be_home(host: str, home: str) -> bool:
    """Whether a folder has the host's roots, with a source in them or else with no file at all."""
    known = hosts.host_named(host)
    queue = [(native(root), 0) for root in roots(host, home) if os.path.isdir(native(root))]
    is_unused = bool(queue)
    for folder, depth in queue:
        _, folders, files = next(os.walk(folder), ("", [], []))
        is_unused &= not files
        sources = (os.path.join(folder, name) for name in files if known.is_source(name, depth))
        if any(known.has_database or Finding(host, path).identity for path in sources):
            return True
        below = [name for name in folders if depth < _MAX_DEPTH and known.may_hold_sources(name, depth)]
        queue += [(os.path.join(folder, name), depth + 1) for name in below]
    return is_unused


def discover(
    store: Store,
    host: str,
    only: set[str] | None = None,
    *,
    home: str | None = None,
    between: Callable[[], None] | None = None,
) -> None:
    """Register the host's new files: in every known folder, or `only` in these.

    `between` is called after each commit, and may raise.
    """
    if only == set():
        return
    known = store.all(Listing, "WHERE host = ?", host)
    starts = dict.fromkeys(roots(host, home), 0) | {listing.path: listing.depth for listing in known}
    scan = _Scan(store, host, known)
    scan.walk({path: depth for path, depth in starts.items() if only is None or path in only})
    if hosts.host_named(host).has_database:
        scan.list_databases(only, between)
    scan.commit(between)


def discover_around(store: Store, host: str, path: str, between: Callable[[], None] | None = None) -> None:
    """The same, also in the host's folder that holds this source."""
    discover(store, host, home=hosts.host_named(host).home_of(path), between=between)


def discover_beside(store: Store, host: str, path: str, between: Callable[[], None] | None = None) -> bool:
    """Register the files that belong with one source. Returns whether any was new."""
    side = hosts.host_named(host).side_folder(storable(path))
    if side is None:
        return False
    known = store.all(Listing, "WHERE path = ? OR (path >= ? AND path < ?)", *within(side[0]))
    scan = _Scan(store, host, known)
    scan.walk(dict([side]) | {listing.path: listing.depth for listing in known})
    scan.commit(between)
    return bool(scan.new_files)


class _Scan:
    """Walks outside the lock, and then commits what it found."""

    def __init__(self, store: Store, host: str, known: list[Listing]) -> None:
        self._store, self._host = store, hosts.host_named(host)
        self._known = {listing.path: listing for listing in known}
        self.new_files: list[str] = []
        self._listed: list[Listing] = []
        self._gone: list[str] = []

    def walk(self, starts: dict[str, int]) -> None:
        queue = list(starts.items())
        for folder, depth in queue:
            entries = self._entries_if_changed(folder, depth)
            self._note_files(folder, [e.path for e in entries if self._host.is_source(e.name, depth)])
            below = [(storable(e.path), depth + 1) for e in entries if self._is_new_folder(e, depth)]
            # Only now, since a reader that finds nothing new does without the config.
            if (below or self.new_files) and passes_over(self._store, self._host.name):
                self.new_files, self._listed = [], []
                return
            queue += below

    def _entries_if_changed(self, folder: str, depth: int) -> list[os.DirEntry[str]]:
        before = self._known.get(folder)
        try:
            status = os.stat(native(folder))
            # `rsync -a` and `tar` put the first back.
            mtime = max(status.st_mtime_ns, status.st_ctime_ns)
            if before and mtime == before.mtime:
                return []
            # A name that is not UTF-8 is none that a host wrote.
            entries = [
                entry for entry in os.scandir(native(folder)) if native(storable(entry.name)) == entry.name
            ]
        except FileNotFoundError, NotADirectoryError:
            if before and depth:
                self._gone.append(folder)
            elif before and before.mtime:
                # A root that comes back unchanged must lead to the folders below it again.
                self._listed.append(Listing((folder, depth, None)))
            return []
        except OSError:
            # It is remembered, since its parent will not change when it becomes readable.
            mtime, entries = time.time_ns(), []
        settled = mtime if abs(time.time_ns() - mtime) > _SETTLED_NS else None
        if before is None or settled != before.mtime:
            self._listed.append(Listing((folder, depth, settled)))
        return entries

    def _note_files(self, folder: str, files: list[str]) -> None:
        if files:
            inside = "SELECT path FROM sources WHERE path >= ? AND path < ?"
            registered = set(self._store.column(inside, *within(folder)[1:]))
            self.new_files += sorted(path for path in files if storable(path) not in registered)

    def _is_new_folder(self, entry: os.DirEntry[str], depth: int) -> bool:
        is_wanted = depth < _MAX_DEPTH and self._host.may_hold_sources(entry.name, depth)
        return is_wanted and storable(entry.path) not in self._known and entry.is_dir()

    def list_databases(self, only: set[str] | None, between: Callable[[], None] | None) -> None:
        """The files that were found are no sources themselves. They hold some, as do those found before."""
        found, self.new_files = self.new_files, []
        if found or self._store.value("SELECT 1 FROM databases WHERE host = ?", self._host.name):
            scan_databases(self._store, self._host.name, found, only, between)

    def commit(self, between: Callable[[], None] | None) -> None:
        store, host = self._store, self._host.name
        for start in range(0, len(self.new_files), _FILES_A_COMMIT):
            findings = [Finding(host, path) for path in self.new_files[start : start + _FILES_A_COMMIT]]
            with store.writing():
                # A thread's first file says where it started.
                for finding in sorted(findings, key=lambda each: each.identity.part if each.identity else ""):
                    register(store, finding)
            if between:
                between()
        if not self._listed and not self._gone:
            return
        # A folder's time only saves work later, but one that is not known would never be listed again.
        if any(listing.path not in self._known for listing in self._listed):
            with store.writing():
                self._save_listings()
        else:
            store.write_if_free(self._save_listings)

    def _save_listings(self) -> None:
        self._store.run_many(
            "INSERT OR REPLACE INTO listings (path, host, depth, mtime) VALUES (?, ?, ?, ?)",
            [(listing.path, self._host.name, listing.depth, listing.mtime) for listing in self._listed],
        )
        self._store.run_many("DELETE FROM listings WHERE path = ?", [(path,) for path in self._gone])
