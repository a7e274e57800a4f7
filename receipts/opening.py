"""Opens the store: creates it, migrates it, or reads it as it stands."""

import os
import time

import apsw

from ..model.errors import StoreError, StoreUnwritable
from .paths import DATABASE, check_owner, make_private, private
from .schema import MIGRATIONS
from .store import IN_MEMORY, Store, StoreLocked, explain
lazy from .news import note_new_hosts


def open_store(home: str, config_path: str | None = None, *, patience: float = 10) -> Store:
    """The store, created or migrated as needed. `patience` is how many seconds to wait for a lock."""
    store = connect(home, config_path, patience) or _create(home, config_path, patience)
    try:
        store.run("PRAGMA synchronous = NORMAL")
        if store.version() < len(MIGRATIONS):
            _switch_to_wal(store)
            migrate(store)
    except BaseException:
        store.close()
        raise
    return store


def open_unchanged(home: str, *, patience: float = 10) -> Store | None:
    """The store for a reader that will not write to it, or None if there is none yet.

    One of an older format is copied into memory, and migrated there.
    """
    store = connect(home, None, patience)
    if store is None or store.version() == len(MIGRATIONS):
        return store
    with store:
        if store.version() == 0:
            return None
        copy = Store(home, IN_MEMORY, None, patience)
        try:
            with copy.db.backup("main", store.db, "main") as backup:
                backup.step()
        except apsw.Error as error:
            raise explain(error, home) from error
    migrate(copy)
    return copy


def empty_store(home: str) -> Store:
    """One in memory, with the tables and no rows."""
    store = Store(home, IN_MEMORY, None, 0)
    migrate(store)
    return store


def migrate(store: Store) -> None:
    with store.writing():
        for migration in MIGRATIONS[store.version() :]:
            store.run(migration)
        store.run(f"PRAGMA user_version = {len(MIGRATIONS)}")
        note_new_hosts(store)


def connect(home: str, config_path: str | None, patience: float) -> Store | None:
    """The database in whichever format it has, or None if there is none."""
    path = os.path.join(home, DATABASE)
    try:
        check_owner(home)
        check_owner(path)
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        raise StoreError(f"the store cannot be opened: {error.strerror}", home) from None
    try:
        return _readable(Store(home, _uri(home, "mode=rw"), config_path, patience))
    except StoreUnwritable as error:
        if isinstance(error, StoreLocked) or (
            os.path.exists(path + "-wal") and os.path.getsize(path + "-wal")
        ):
            raise
    # Even reading in WAL mode creates files. Where that fails no one can be writing either.
    return _readable(Store(home, _uri(home, "immutable=1"), config_path, patience))


def _readable(store: Store) -> Store:
    try:
        store.version()
    except BaseException:
        store.close()
        raise
    return store


def _create(home: str, config_path: str | None, patience: float) -> Store:
    try:
        make_private(home)
        # Only a new file is opened: closing a file drops every lock that this process holds on it.
        os.close(private(os.path.join(home, DATABASE), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        if not os.path.isdir(home):
            raise StoreError("the store's folder is a file", home) from None
    except OSError as error:
        raise StoreUnwritable(f"the store cannot be created: {error.strerror}", home) from None
    return Store(home, _uri(home, "mode=rw"), config_path, patience)


def _switch_to_wal(store: Store) -> None:
    """The switch ignores the busy timeout, and several hooks may create the store at once."""
    deadline = time.monotonic() + store.patience
    while True:
        try:
            store.run("PRAGMA journal_mode = WAL")
            return
        except StoreLocked:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _uri(home: str, query: str) -> str:
    return file_uri(os.path.join(home, DATABASE), query)


def file_uri(file: str, query: str) -> str:
    """Every byte but the plain ones is escaped, so that the name is the same under any locale."""
    path = os.fsencode(file)
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b"%?#" else f"%{byte:02x}" for byte in path
    )
    return f"file:{escaped}?{query}"
