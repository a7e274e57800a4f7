"""The state of the store, and its repair."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from ..model.errors import StoreDamaged, StoreUnwritable, TurnfeedError
from .catchup import CatchUp
from .opening import open_store, open_unchanged
from .paths import DATABASE
from .sources import MISSING
from .store import Store, damaged
from .stored_runs import UNLISTED

SET_ASIDE = DATABASE + ".damaged-"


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
        store = open_unchanged(home)
        if store is None:
            return Health(False, _unwritable(home), _loose(home))
        with store:
            if store.value("PRAGMA integrity_check(1)") != "ok":
                raise damaged(home)
            skipped = store.rows("SELECT path, skipped FROM sources WHERE skipped ORDER BY path")
            unread = store.rows("SELECT path, problem FROM sources WHERE problem IS NOT NULL ORDER BY path")
            runs = totals(store).runs
        return Health(True, _unwritable(home), _loose(home), runs, tuple(skipped), tuple(unread))
    except TurnfeedError as error:
        return Health(True, error, _loose(home))


def repair(home: str, config_path: str | None = None) -> str | None:
    """Close the store to other users. A damaged database is set aside and rebuilt; returns where it went."""
    health = inspect(home)
    if health.problem is None or isinstance(health.problem, StoreDamaged | StoreUnwritable):
        for path in health.loose:
            os.chmod(path, os.stat(path).st_mode & 0o700)
    if health.unread and health.problem is None:
        _try_again(home, config_path)
    if not isinstance(health.problem, StoreDamaged):
        return None
    path = os.path.join(home, DATABASE)
    aside = os.path.join(home, f"{SET_ASIDE}{time.time_ns()}")
    # The database goes last: a new one must never meet the old one's WAL.
    for suffix in ("-wal", "-shm", ""):
        if os.path.exists(path + suffix):
            os.rename(path + suffix, aside + suffix)
    with open_store(home, config_path) as store:
        CatchUp(store).machine()
    return aside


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
