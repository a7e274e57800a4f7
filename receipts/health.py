"""The state of the store, and its repair."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from ..model.errors import StoreDamaged, StoreUnwritable, TurnfeedError
from .catchup import CatchUp
from .erasure import GONE
from .paths import DATABASE
from .store import damaged, open_existing, open_store

SET_ASIDE = DATABASE + ".damaged-"


class Health(NamedTuple):
    exists: bool
    problem: TurnfeedError | None
    loose: list[str]  # paths that other users can access
    runs: int
    skipped: list[tuple[str, int]]  # host files, and how many of their lines were lost


def inspect(home: str) -> Health:
    """Looks, and changes nothing."""
    try:
        store = open_existing(home, read_only=True)
        if store is None:
            return Health(False, _unwritable(home), _loose(home), 0, [])
        with store:
            if store.value("PRAGMA integrity_check(1)") != "ok":
                raise damaged(home)
            runs = store.value(f"SELECT count(*) FROM runs WHERE status NOT IN {GONE}")
            skipped = store.rows("SELECT path, skipped FROM sources WHERE skipped ORDER BY path")
        return Health(True, _unwritable(home), _loose(home), runs, [(path, lines) for path, lines in skipped])
    except TurnfeedError as error:
        return Health(True, error, _loose(home), 0, [])


def repair(home: str, config_path: str | None = None) -> str | None:
    """Close the store to other users. A damaged database is set aside and rebuilt; returns where it went."""
    health = inspect(home)
    if health.problem is None or isinstance(health.problem, StoreDamaged | StoreUnwritable):
        for path in health.loose:
            os.chmod(path, os.stat(path).st_mode & 0o700)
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


def _loose(home: str) -> list[str]:
    if os.name != "posix" or not os.path.isdir(home) or not os.access(home, os.R_OK | os.X_OK):
        return []
    ours = (DATABASE, "markers.", "failures.", "claude.ran", "codex.ran", "backups")
    paths = [home, *(os.path.join(home, name) for name in sorted(os.listdir(home)) if name.startswith(ours))]
    return [path for path in paths if os.path.exists(path) and os.stat(path).st_mode & 0o077]


def _unwritable(home: str) -> TurnfeedError | None:
    if os.path.exists(home) and not os.path.isdir(home):
        return StoreUnwritable("the store's folder is a file", home)
    for path in (home, os.path.join(home, DATABASE)):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            return StoreUnwritable("the store is read-only", home)
    return None
