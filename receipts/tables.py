"""Reads another program's SQLite database, which may be in use and may hold its credentials.

Invariants:
- Nothing is written, also not to the WAL's index, and only the tables that the host names can be read.
- The only locks are those of any WAL reader, which block no writer. They last for one catch-up at most.
"""

import errno
import os
from contextlib import contextmanager
lazy from collections.abc import Iterator, Mapping, Sequence
lazy from typing import Any

import apsw

from ..hosts.database import Database, Tables
from ..hosts.protocol import UnknownFormat
from .kept_open import kept_open

_BUSY_MS = 250
_SCHEMA = "sqlite_master"
_HARMLESS = (apsw.SQLITE_SELECT, apsw.SQLITE_FUNCTION, apsw.SQLITE_TRANSACTION)
_TRANSIENT = (apsw.BusyError, apsw.LockedError, apsw.ProtocolError, apsw.ReadOnlyError, apsw.IOError)


@contextmanager
def look(path: str, database: Database) -> Iterator[ForeignTables]:
    """One read transaction. Raises OSError, or UnknownFormat."""
    with kept_open() as connections:
        try:
            if path in connections and connections[path].is_outdated():
                connections.pop(path).close()
            if path not in connections:
                connections[path] = ForeignTables(path, database)
            with connections[path].transaction():
                yield connections[path]
        except _TRANSIENT as error:
            raise OSError(errno.EAGAIN, f"the database cannot be read now: {error}") from None
        except apsw.CantOpenError:
            raise OSError(errno.EACCES, "the database cannot be opened") from None
        except UnicodeDecodeError:
            raise UnknownFormat("it has ids that are not text") from None
        except apsw.Error as error:
            raise UnknownFormat(f"it is not a database in a form that turnfeed reads: {error}") from None


class ForeignTables(Tables):
    def __init__(self, path: str, database: Database) -> None:
        self.path, self._readable = path, {*database.needs, *database.may_read, _SCHEMA}
        self._at_rest = self._state_at_rest()
        self._connection = apsw.Connection(self._uri(), apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        self._connection.set_busy_timeout(_BUSY_MS)
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_VIEW, 0)
        self._connection.config(apsw.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0)
        self._connection.authorizer = self._authorize
        self._names: set[str] | None = None

    def _uri(self) -> str:
        escaped = self.path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        if self._at_rest:
            # Even a reader would create the WAL and its index, and could not remove them again.
            return f"file:{escaped}?immutable=1"
        # Nor can a reader of this kind start a recovery, during which the host would have to wait.
        has_index = os.path.exists(f"{os.path.realpath(self.path)}-shm")
        return f"file:{escaped}?readonly_shm={has_index:d}"

    def _state_at_rest(self) -> tuple[int, ...] | None:
        """What tells whether the file is still the same, if no program has it open for writing."""
        status, real = os.stat(self.path), os.path.realpath(self.path)
        if not os.path.isfile(real):
            raise IsADirectoryError(errno.EISDIR, "Not a regular file", self.path)
        if os.path.exists(f"{real}-wal") or os.path.exists(f"{real}-journal"):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def is_outdated(self) -> bool:
        return self._at_rest is not None and self._at_rest != self._state_at_rest()

    def _authorize(self, action: int, table: str | None, *_: str | None) -> int:
        is_allowed = table in self._readable if action == apsw.SQLITE_READ else action in _HARMLESS
        return apsw.SQLITE_OK if is_allowed else apsw.SQLITE_DENY

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN")
        try:
            yield
        finally:
            if self._connection.in_transaction:
                self._connection.execute("ROLLBACK")
            # A host that has only just started writes to its WAL, which leaves what we read intact.
            if self._at_rest and self._at_rest[2] != os.stat(self.path).st_mtime_ns:
                raise OSError(errno.EAGAIN, "the database was written while it was read")

    def close(self) -> None:
        self._connection.close()

    @property
    def names(self) -> set[str]:
        if self._names is None:
            self._names = {name for (name,) in self.rows(_SCHEMA, ["name"], {"type": "table"})}
        return self._names

    def has(self, table: str, column: str | None = None) -> bool:
        if column is None or table not in self.names:
            return table in self.names
        try:
            self.rows(table, [column], limit=0)
        except apsw.SQLError:
            return False
        return True

    def count(self, table: str, where: Mapping[str, object]) -> int:
        [(number,)] = self._all(f"SELECT count(*) FROM {_name(table)} {_matching(where)}", *where.values())
        return int(number)

    def rows(
        self,
        table: str,
        columns: Sequence[str],
        where: Mapping[str, object] | None = None,
        *,
        order: Sequence[str] = (),
        backwards: bool = False,
        skip: int = 0,
        limit: int = -1,
    ) -> list[tuple[Any, ...]]:
        where = where or {}
        keys = ", ".join(f"{_name(column)} {'DESC' if backwards else 'ASC'}" for column in order)
        rest = f"FROM {_name(table)} {_matching(where)} {f'ORDER BY {keys}' if keys else ''} LIMIT ? OFFSET ?"
        names, values = list(map(_name, columns)), (*where.values(), limit, skip)
        try:
            return self._all(f"SELECT {', '.join(names)} {rest}", *values)
        except UnicodeDecodeError:
            # SQLite stores whatever it is given, such as a title that was cut within a character.
            as_bytes = [f"iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})" for name in names]
            return [
                tuple(map(_decoded, row))
                for row in self._all(f"SELECT {', '.join(as_bytes)} {rest}", *values)
            ]

    def last_row(self, table: str, at_most: int) -> tuple[int, object] | None:
        """The rowid and the `id` of the last row up to this rowid."""
        query = f"SELECT rowid, id FROM {_name(table)} WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1"
        return next(iter(self._all(query, at_most)), None)

    def values_after(self, table: str, column: str, rowid: int) -> list[object]:
        """The column's values in the rows after this rowid. Without the hint SQLite scans a whole index."""
        query = f"SELECT DISTINCT {_name(column)} FROM {_name(table)} NOT INDEXED WHERE rowid > ?"
        return [value for (value,) in self._all(query, rowid)]

    def _all(self, query: str, *values: Any) -> list[Any]:
        return self._connection.execute(query, values).fetchall()


def _name(name: str) -> str:
    # In double quotes, the name of a column that does not exist would be taken for a string.
    return f"`{name.replace('`', '``')}`"


def _decoded(value: object) -> object:
    return value.decode("utf-8", "replace") if type(value) is bytes else value


def _matching(where: Mapping[str, object]) -> str:
    return "WHERE " + " AND ".join(f"{_name(column)} = ?" for column in where) if where else ""
