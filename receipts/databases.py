"""The sources that are threads in a host's database, and how those with news are found.

A database is listed like a folder. Its listing has a bookmark, which tells the rows that are new, so the work
does not grow with the number of threads. A survey looks only at the threads that were marked here, and at
those with an open turn, whose rows may change in place.
"""

import json
from functools import partial
lazy from collections.abc import Callable

from .. import hosts
from ..hosts.presence import Presence
from ..hosts.protocol import UNKNOWN, Stamp, UnknownFormat
from ..model.clock import now
from ..model.paths import native, storable
from .kept_open import kept_open
from .news import passes_over
from .sources import Finding, register, source_at
from .store import LISTED, Store, json_ids
from .tables import ForeignTables, look
lazy from ..hosts.database import Database
lazy from ..hosts.protocol import Identity, Records
lazy from ..model.saved import Json

_THREADS_A_COMMIT = 250
_MAX_ROWID = 2**63 - 1
# SQLite uses the rowids of a table's last rows again once those are deleted. So a bookmark also names rows
# this far before the last, one of which will have outlasted an undo or a deleted thread.
_STEPS_BACK = (0, 256, 16384)


class Threads:
    """Offers for `<database>#<thread>` what a Host offers for a file."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def stamp(self, path: str) -> Stamp:
        file, thread = _split(path)
        try:
            with look(file, self._database) as tables:
                return self._database.stamp(tables, thread)
        except FileNotFoundError, NotADirectoryError:
            raise
        except OSError, UnknownFormat:
            # It is not gone. As a source with news it is opened, and the reason is noted.
            return Stamp(0, now() * 10**6, now())

    def identify(self, path: str) -> Identity:
        file, thread = _split(path)
        with look(file, self._database) as tables:
            return self._database.identify(tables, thread)

    def open(self, path: str) -> Records:
        file, thread = _split(path)
        return self._database.open(partial(look, file, self._database), thread)

    def presence(self, path: str) -> Presence:
        file, thread = _split(path)
        try:
            return self._database.presence(partial(look, file, self._database), thread)
        except OSError, UnknownFormat:
            return Presence(UNKNOWN)


def _split(path: str) -> tuple[str, str]:
    file, _, thread = path.rpartition("#")
    return file, thread


def scan_databases(
    store: Store, host: str, new: list[str], only: set[str] | None, between: Callable[[], None] | None
) -> None:
    """Mark the threads with news: in the `new` databases, and in the known ones or `only` those named."""
    known = dict(store.rows("SELECT path, bookmark FROM databases WHERE host = ?", host))
    # Of two sources of one thread the first is the original, and a backup has the longer name.
    paths = sorted({*known, *map(storable, new)}, key=len)
    paths = [path for path in paths if only is None or path not in known or only & {path, f"{path}-wal"}]
    if paths and not passes_over(store, host):
        with kept_open():
            for path in paths:
                _DatabaseScan(store, host, path).run(known.get(path), between)


class _DatabaseScan:
    def __init__(self, store: Store, host: str, path: str) -> None:
        database = hosts.host_named(host).database()
        self._store, self._host, self._database, self._path = store, host, database, path

    def run(self, bookmark: str | None, between: Callable[[], None] | None) -> None:
        try:
            with look(native(self._path), self._database) as tables:
                threads, reached = self._news(tables, json.loads(bookmark or "{}"))
        except FileNotFoundError, NotADirectoryError:
            self._forget()
            return
        except OSError as error:
            self._set_aside(str(error.strerror), bookmark or "")
            return
        except UnknownFormat as error:
            self._set_aside(str(error), "")
            return
        is_whole = True
        for start in range(0, len(threads), _THREADS_A_COMMIT):
            is_whole &= self._mark(threads[start : start + _THREADS_A_COMMIT])
            if between:
                between()
        latest = json.dumps(reached) if is_whole else bookmark or ""
        if latest != bookmark or source_at(self._store, native(self._path)):
            with self._store.writing():
                self._save(latest)
                self._store.run("DELETE FROM sources WHERE path = ?", self._path)

    def _news(self, tables: ForeignTables, bookmark: Json) -> tuple[list[str], Json]:
        """The threads with rows past the bookmark, and the next bookmark."""
        if not tables.names:
            return [], {}  # Its host has only just created it.
        for table, columns in self._database.needs.items():
            tables.rows(table, columns, limit=0)
        threads: set[object] = set()
        columns_of = {t: column for t, column in self._database.thread_columns.items() if tables.has(t)}
        places = {table: _place(tables, table, bookmark.get(table)) for table in columns_of}
        if None in places.values():
            places = {next(iter(columns_of)): 0}
        for table, place in places.items():
            threads.update(tables.values_after(table, columns_of[table], place or 0))
        named = sorted(thread for thread in threads if type(thread) is str and "#" not in thread)
        return named, {table: _last_rows(tables, table) for table in columns_of}

    def _mark(self, threads: list[str]) -> bool:
        """False if one of them could not be looked at."""
        store, findings, stale = self._store, [], []
        for path in (f"{native(self._path)}#{thread}" for thread in threads):
            source = source_at(store, path)
            if source is None:
                findings.append(Finding(self._host, path))
            elif (stamp := source.stamp()) and source.has_news(stamp):
                stale.append(source.id)
        identified = [finding for finding in findings if finding.identity]
        if identified or stale:
            with store.writing():
                for finding in identified:
                    register(store, finding)
                # Whoever is reading one of them now must not store it as read to its end.
                mark = f"UPDATE sources SET size = NULL, commits = commits + 1 WHERE id IN {LISTED}"
                store.run(mark, json_ids(stale))
        return not any(finding.problem for finding in findings)

    def _set_aside(self, problem: str, bookmark: str) -> None:
        """Doctor names the database, as it does a file that cannot be read."""
        source = source_at(self._store, native(self._path))
        if source is None or source.problem != problem:
            with self._store.writing():
                self._save(bookmark)
                self._store.run(
                    """INSERT INTO sources (path, host, part, size, problem) VALUES (?1, ?2, '', 0, ?3)
                    ON CONFLICT DO UPDATE SET problem = ?3""",
                    *(self._path, self._host, problem),
                )

    def _forget(self) -> None:
        """Its runs stay. If it comes back, all its threads are compared with what was read of them."""
        with self._store.writing():
            self._store.run("DELETE FROM databases WHERE path = ?", self._path)
            self._store.run("DELETE FROM sources WHERE path = ?", self._path)

    def _save(self, bookmark: str) -> None:
        insert = "INSERT OR REPLACE INTO databases (path, host, bookmark) VALUES (?, ?, ?)"
        self._store.run(insert, self._path, self._host, bookmark)


def _last_rows(tables: ForeignTables, table: str) -> list[tuple[int, str]]:
    """The rowid and the id of the table's last row and of some before it. The rowid 0 is before them all."""
    last = tables.last_row(table, _MAX_ROWID)
    rows = [tables.last_row(table, last[0] - step) for step in _STEPS_BACK] if last else [None]
    return [(row[0], str(row[1])) if row else (0, "") for row in rows]


def _place(tables: ForeignTables, table: str, rows: list[tuple[int, str]] | None) -> int | None:
    """The rowid up to which the table was seen. None if it is another table than it was."""
    for rowid, id in rows or ():
        row = tables.last_row(table, rowid) or (0, "")
        if (row[0], str(row[1])) == (rowid, id):
            return rowid
    return None
