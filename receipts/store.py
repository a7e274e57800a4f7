"""The connection to the database: opening, migrating, transactions, and what SQLite's errors mean."""

from __future__ import annotations

import os
import sqlite3
import time

from ..model.errors import StoreDamaged, StoreError, StoreTooNew, StoreUnwritable, TurnfeedError
from .config import Config, load_config
from .paths import DATABASE, check_owner, config_file, make_private, private
from .schema import MIGRATIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Self

Row = sqlite3.Row

_UNWRITABLE = {
    sqlite3.SQLITE_BUSY: "another process holds the store's lock",
    sqlite3.SQLITE_LOCKED: "another process holds the store's lock",
    sqlite3.SQLITE_PROTOCOL: "another process holds the store's lock",
    sqlite3.SQLITE_FULL: "the store's disk is full",
    sqlite3.SQLITE_READONLY: "the store is read-only",
    sqlite3.SQLITE_CANTOPEN: "the store cannot be opened for writing",
    sqlite3.SQLITE_IOERR: "the store's disk is full or failing",
}


class Store:
    """Use it in a `with` block, which closes it and turns SQLite's errors into turnfeed's."""

    def __init__(self, home: str, uri: str, config_path: str | None, patience: float) -> None:
        self.home, self.uri, self.config_path, self.patience = home, uri, config_path, patience
        self.on_disk = uri != ":memory:"
        self._config: Config | None = None
        try:
            self.db = sqlite3.connect(
                uri, timeout=patience, uri=True, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise explain(error, home) from None
        self.db.row_factory = Row
        self._inode = self._current_inode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.db.close()
        if isinstance(error, sqlite3.Error):
            raise explain(error, self.home) from error

    @property
    def config(self) -> Config:
        """Loaded on first use: a reader that finds nothing new does without."""
        if self._config is None:
            self._config = load_config(self.config_path or config_file())
        return self._config

    @config.setter
    def config(self, config: Config | None) -> None:
        self._config = config

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.db.execute(sql, values)

    def run_many(self, sql: str, rows: Iterable[tuple[object, ...]]) -> None:
        self.db.executemany(sql, rows)

    def rows(self, sql: str, *values: object) -> list[Row]:
        return self.db.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> Row | None:
        found = self.rows(sql, *values)
        return found[0] if found else None

    def value(self, sql: str, *values: object) -> Any:
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def writing(self, *, wait: bool = True) -> Transaction:
        """`wait=False` is for a write that only saves work later, and so is not worth queueing for."""
        return Transaction(self, "BEGIN IMMEDIATE", wait=wait)

    def reading(self) -> Transaction:
        """One consistent view for several queries."""
        return Transaction(self, "BEGIN")

    def ring(self) -> None:
        """Wake the followers. A write to the WAL would wake them before its commit can be seen."""
        if self.on_disk:
            os.utime(self.home)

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
            raise StoreTooNew("a newer turnfeed wrote this store; upgrade turnfeed", self.home)
        return version

    def migrate(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise StoreError(f"this Python has SQLite {sqlite3.sqlite_version}; turnfeed needs 3.35 or later")
        with self.writing():
            for migration in MIGRATIONS[self.version() :]:
                for statement in migration.split(";\n"):
                    self.run(statement)
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")


class Transaction:
    def __init__(self, store: Store, begin: str, *, wait: bool = True) -> None:
        self._store, self._begin, self._wait = store, begin, wait

    def __enter__(self) -> None:
        if self._wait:
            self._execute(self._begin)
            return
        self._store.rows("PRAGMA busy_timeout = 0")
        try:
            self._execute(self._begin)
        finally:
            self._store.rows(f"PRAGMA busy_timeout = {int(self._store.patience * 1000)}")

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._execute("COMMIT")
        finally:
            if self._store.db.in_transaction:
                self._store.db.rollback()
        if isinstance(error, sqlite3.Error):
            raise explain(error, self._store.home) from error

    def _execute(self, statement: str) -> None:
        try:
            self._store.run(statement)
        except sqlite3.Error as error:
            raise explain(error, self._store.home) from error


def explain(error: sqlite3.Error, home: str) -> TurnfeedError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in _UNWRITABLE:
        return StoreUnwritable(_UNWRITABLE[code], home)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith(
        ("no such table", "Could not decode", "unsupported file format", "vtable constructor failed")
    ):
        return damaged(home)
    return StoreError(f"the store failed: {error}", home)


def damaged(home: str) -> StoreDamaged:
    return StoreDamaged("the store's database is damaged; `turnfeed doctor --repair` rebuilds it", home)


def open_store(home: str, config_path: str | None = None, *, patience: float = 10) -> Store:
    """The store, created or migrated as needed. `patience` is how many seconds to wait for a lock."""
    if store := open_existing(home, config_path, patience=patience):
        return store
    try:
        make_private(home)
        # Only a new file is opened: closing a file drops every lock that this process holds on it.
        os.close(private(os.path.join(home, DATABASE), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        if not os.path.isdir(home):
            raise StoreError("the store's folder is a file", home) from None
    except OSError as error:
        raise StoreUnwritable(f"the store cannot be created: {error.strerror}", home) from None
    store = Store(home, _uri(home, "mode=rw"), config_path, patience)
    try:
        _switch_to_wal(store)
        store.run("PRAGMA synchronous = NORMAL")
        store.migrate()
    except BaseException as error:
        store.__exit__(None, error, None)
        raise
    return store


def open_existing(
    home: str, config_path: str | None = None, *, patience: float = 10, read_only: bool = False
) -> Store | None:
    """The store, or None if it is yet to be created or migrated."""
    path = os.path.join(home, DATABASE)
    try:
        check_owner(home)
        check_owner(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreError(f"the store cannot be opened: {error.strerror}", home) from None
    try:
        return _connect(Store(home, _uri(home, "mode=rw"), config_path, patience), read_only)
    except StoreUnwritable:
        if os.path.exists(path + "-wal") and os.path.getsize(path + "-wal"):
            raise
    # Even reading in WAL mode creates files. Where that fails no one can be writing either.
    return _connect(Store(home, _uri(home, "immutable=1"), config_path, patience), read_only)


def _connect(store: Store, read_only: bool) -> Store | None:
    try:
        if store.version() == len(MIGRATIONS):
            store.run("PRAGMA query_only = 1" if read_only else "PRAGMA synchronous = NORMAL")
            return store
    except BaseException as error:
        store.__exit__(None, error, None)
        raise
    store.db.close()
    return None


def _switch_to_wal(store: Store) -> None:
    """The switch ignores the busy timeout, and several hooks may create the store at once."""
    deadline = time.monotonic() + store.patience
    while True:
        try:
            store.rows("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _uri(home: str, query: str) -> str:
    path = os.path.join(home, DATABASE).replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return f"file:{path}?{query}"
