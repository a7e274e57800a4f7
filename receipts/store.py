"""A connection to the database: queries, transactions, and what SQLite's errors mean."""

import os
lazy from collections.abc import Callable, Iterable
lazy from typing import Any, Self

import apsw

from ..model.errors import StoreDamaged, StoreError, StoreTooNew, StoreUnwritable, TurnfeedError
from .paths import DATABASE, config_file
from .schema import MIGRATIONS
lazy from .config import Config, load_config
lazy from .rows import Row

IN_MEMORY = ":memory:"
# With `json_ids`, this stands for a list of row ids: f"id IN {LISTED}".
LISTED = "(SELECT value FROM json_each(?))"

_LOCKED = "another process holds the store's lock"
_UNWRITABLE = {
    apsw.SQLITE_FULL: "the store's disk is full",
    apsw.SQLITE_READONLY: "the store is read-only",
    apsw.SQLITE_CANTOPEN: "the store cannot be opened for writing",
    apsw.SQLITE_IOERR: "the store's disk is full or failing",
}
_SIGNS_OF_DAMAGE = ("no such table", "unsupported file format", "vtable constructor failed")


class StoreLocked(StoreUnwritable):
    """Another process is writing, and has not finished in time."""


class Store:
    """Use it in a `with` block, which closes it. Every failure of SQLite's is raised as a StoreError."""

    def __init__(self, home: str, uri: str, config_path: str | None, patience: float) -> None:
        """`patience` is how many seconds to wait for a lock."""
        self.home, self.uri, self.config_path, self.patience = home, uri, config_path, patience
        self.on_disk = uri != IN_MEMORY
        # A mirror has no use for steps and tokens.
        self.keeps_details = True
        self._config: Config | None = None
        try:
            self.db = apsw.Connection(uri, apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI)
        except apsw.Error as error:
            raise explain(error, home) from None
        self.db.set_busy_timeout(int(patience * 1000))
        self._inode = self._current_inode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close(force=True)

    @property
    def config(self) -> Config:
        """Loaded on first use: a reader that finds nothing new does without."""
        if self._config is None:
            self._config = load_config(self.config_path or config_file())
        return self._config

    @config.setter
    def config(self, config: Config | None) -> None:
        self._config = config

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """The values are in order, or in one dict by name."""
        try:
            return self.db.execute(
                sql, values[0] if values and type(values[0]) is dict else values
            ).fetchall()
        except apsw.Error as error:
            raise explain(error, self.home) from error
        except UnicodeDecodeError as error:
            raise damaged(self.home) from error

    def run(self, sql: str, *values: Any) -> int:
        """Returns how many rows the statement changed."""
        self.rows(sql, *values)
        return self.db.changes()

    def run_many(self, sql: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            self.db.executemany(sql, rows)
        except apsw.Error as error:
            raise explain(error, self.home) from error

    def value(self, sql: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def all[R: Row](self, kind: type[R], rest: str, *values: Any) -> list[R]:
        """The rows of a table. `rest` is what follows FROM and the table."""
        return [kind(row) for row in self.rows(f"SELECT {kind.COLUMNS} FROM {kind.TABLE} {rest}", *values)]

    def first[R: Row](self, kind: type[R], rest: str, *values: Any) -> R | None:
        found = self.all(kind, f"{rest} LIMIT 1", *values)
        return found[0] if found else None

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def set_meta(self, key: str, value: str | int) -> None:
        self.run("INSERT OR REPLACE INTO meta (key, value) VALUES (?, ?)", key, value)

    def writing(self) -> Transaction:
        return Transaction(self, "BEGIN IMMEDIATE")

    def write_if_free(self, write: Callable[[], object]) -> None:
        """For a write that only saves work later. With the store locked or read-only it is left out."""
        try:
            with Transaction(self, "BEGIN IMMEDIATE", wait=False):
                write()
        except StoreUnwritable:
            pass

    def write_in_bulk(self) -> None:
        """Move the WAL into the database at 32 MB and not at 4, since that waits for the disk twice."""
        self.run("PRAGMA wal_autocheckpoint = 8000")

    def refuse_writes(self) -> None:
        """From now on `writing` raises StoreUnwritable."""
        self.run("PRAGMA query_only = ON")

    def reading(self) -> Transaction:
        """One consistent view for several queries."""
        return Transaction(self, "BEGIN")

    def changes(self) -> int:
        """How many rows this connection has changed so far."""
        return self.db.total_changes()

    def ring(self) -> None:
        """Wake the followers. A write to the WAL would wake them before its commit can be seen."""
        if self.on_disk:
            os.utime(self.home)

    def sync(self) -> None:
        """Make what has been committed survive a loss of power. A commit does not wait for the disk."""
        try:
            # SQLite locks the database and its -shm file, so closing this one drops no lock.
            with open(
                os.path.join(self.home, DATABASE + "-wal"), "rb" if os.name == "posix" else "r+b"
            ) as wal:
                os.fsync(wal.fileno())
        except FileNotFoundError:
            pass  # All of it is in the database, which is synced before its WAL goes.

    def scrub(self) -> bool:
        """Write both files anew, so that no deleted row lingers. False if a reader keeps the old WAL."""
        self.run("VACUUM")
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def replaced(self) -> bool:
        """Whether another database has taken this one's place, as after a repair."""
        return self._inode != self._current_inode()

    def _current_inode(self) -> int | None:
        try:
            return os.stat(os.path.join(self.home, DATABASE)).st_ino
        except OSError:
            return None

    def version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise StoreTooNew("a newer turnfeed wrote this store; upgrade turnfeed, or restart it", self.home)
        return version


class Transaction:
    def __init__(self, store: Store, begin: str, *, wait: bool = True) -> None:
        self._store, self._begin, self._wait = store, begin, wait

    def __enter__(self) -> None:
        store = self._store
        store.db.set_busy_timeout(int(store.patience * 1000) if self._wait else 0)
        try:
            store.run(self._begin)
            # A newer release may have migrated the store since it was opened.
            store.version()
        except BaseException:
            self._roll_back()
            raise
        finally:
            store.db.set_busy_timeout(int(store.patience * 1000))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._store.run("COMMIT")
        finally:
            self._roll_back()

    def _roll_back(self) -> None:
        if self._store.db.in_transaction:
            self._store.run("ROLLBACK")


def json_ids(ids: Iterable[int]) -> str:
    return str(list(ids))


def explain(error: apsw.Error, home: str) -> TurnfeedError:
    code = getattr(error, "result", 0)
    if code in (apsw.SQLITE_BUSY, apsw.SQLITE_LOCKED, apsw.SQLITE_PROTOCOL):
        return StoreLocked(_LOCKED, home)
    if code in _UNWRITABLE:
        return StoreUnwritable(_UNWRITABLE[code], home)
    if code in (apsw.SQLITE_CORRUPT, apsw.SQLITE_NOTADB) or str(error).startswith(_SIGNS_OF_DAMAGE):
        return damaged(home)
    return StoreError(f"the store failed: {error}", home)


def damaged(home: str) -> StoreDamaged:
    return StoreDamaged("the store's database is damaged; `turnfeed doctor --repair` rebuilds it", home)
