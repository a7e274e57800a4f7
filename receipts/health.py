"""The state of the store, and its repair."""

import os
from typing import NamedTuple

lazy from filelock import FileLock

from ..model.errors import StoreDamaged, StoreUnwritable, TurnfeedError
from .catchup import CatchUp
from .opening import connect, open_store, open_unchanged
from .paths import DATABASE
from .sources import MISSING
from .store import Store, damaged
from .stored_runs import UNLISTED
lazy from . import set_aside
lazy from .contents import garbled_chunks, garbled_texts
lazy from .repair import Repair, rebuild


class Health(NamedTuple):
    exists: bool
    problem: TurnfeedError | None
    loose: list[str]  # paths that other users can access
    runs: int = 0
    skipped: tuple[tuple[str, int], ...] = ()  # host files, and how many of their lines were lost
    unread: tuple[tuple[str, str], ...] = ()  # host files that are set aside, and why


class Totals(NamedTuple):
    runs: int
    threads: int
    skipped_lines: int
    unread_files: int


def totals(store: Store) -> Totals:
    [(runs, threads)] = store.rows(
        f"""SELECT count(*), count(DISTINCT r.thread) FROM runs r JOIN threads t ON t.id = r.thread
        WHERE r.status NOT IN {UNLISTED} AND NOT t.hidden"""
    )
    [faults] = store.rows("SELECT coalesce(sum(skipped), 0), count(problem) FROM sources")
    return Totals(runs, threads, *faults)


def inspect(home: str) -> Health:
    """Looks, and changes nothing."""
    try:
        _check_header(home)
        store = open_unchanged(home)
        if store is None:
            return Health(False, _unwritable(home), _loose(home))
        with store:
            if store.value("PRAGMA integrity_check(1)") != "ok" or _has_garbled_text(store):
                raise damaged(home)
            skipped = store.rows("SELECT path, skipped FROM sources WHERE skipped ORDER BY path")
            unread = store.rows("SELECT path, problem FROM sources WHERE problem IS NOT NULL ORDER BY path")
            runs = totals(store).runs
        return Health(True, _unwritable(home), _loose(home), runs, tuple(skipped), tuple(unread))
    except TurnfeedError as error:
        return Health(True, error, _loose(home))


def _check_header(home: str) -> None:
    """A header that was cut or wiped reads like that of a new database, but a new one has no tables."""
    if store := connect(home, None, 10):
        with store, store.reading():
            if store.value("SELECT count(*) FROM sqlite_schema") and store.version() <= 0:
                raise damaged(home)


def _has_garbled_text(store: Store) -> bool:
    with store.reading():
        return any(garbled_texts(store)) or any(garbled_chunks(store))


def repair(home: str, config_path: str | None = None) -> Repair | None:
    """Close the store to other users, and rebuild its database if that is damaged."""
    health = inspect(home)
    if health.problem is None or isinstance(health.problem, StoreDamaged | StoreUnwritable):
        for path in health.loose:
            os.chmod(path, os.stat(path).st_mode & 0o700)
    if health.unread and health.problem is None:
        _try_again(home, config_path)
    return _rebuild(home, config_path) if isinstance(health.problem, StoreDamaged) else None


def _rebuild(home: str, config_path: str | None) -> Repair | None:
    with FileLock(os.path.join(home, "repair.lock"), mode=0o600):
        if not isinstance(inspect(home).problem, StoreDamaged):
            return None  # Another repair was first.
        done = rebuild(home, config_path)
        with open_store(home, config_path) as store:
            CatchUp(store).machine()
            set_aside.delete(store, only_unredacted=True)
    return done if done.set_aside and os.path.exists(done.set_aside) else done._replace(set_aside=None)


def _try_again(home: str, config_path: str | None) -> None:
    """Read the files that are set aside from their start."""
    with open_store(home, config_path) as store:
        with store.writing():
            aside = f"SELECT id FROM sources WHERE problem IS NOT NULL AND size IS NOT {MISSING}"
            store.run(f"DELETE FROM checkpoints WHERE source IN ({aside})")
            store.run(f"UPDATE sources SET size = NULL, commits = commits + 1 WHERE id IN ({aside})")
        CatchUp(store).machine()


def _loose(home: str) -> list[str]:
    if os.name != "posix" or not os.path.isdir(home) or not os.access(home, os.R_OK | os.X_OK):
        return []
    ours = (DATABASE, "markers.", "failures.", "backups")
    names = [name for name in sorted(os.listdir(home)) if name.startswith(ours) or name.endswith(".ran")]
    paths = [home, *(os.path.join(home, name) for name in names)]
    return [path for path in paths if os.path.exists(path) and os.stat(path).st_mode & 0o077]


def _unwritable(home: str) -> TurnfeedError | None:
    if os.path.exists(home) and not os.path.isdir(home):
        return StoreUnwritable("the store's folder is a file", home)
    for path in (home, os.path.join(home, DATABASE)):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            return StoreUnwritable("the store is read-only", home)
    return None
