"""Blocks until a project has a turn past a cursor."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from ..receipts.catchup import wire_sources
from ..receipts.discovery import roots
from ..receipts.store import Store
from ..receipts.watch import Watcher
from ._position import Stuck, destination, locate
from ._results import Wake
from ._view import View


def wait(view: View, after: str, timeout: float, check: Callable[[], None]) -> Wake:
    deadline = time.monotonic() + timeout
    store = view.catch_up(None, check)
    if wake := _look(store, view.project, after):
        return wake
    with Watcher(view.home, commits=False) as watcher:
        while (left := deadline - time.monotonic()) > 0:
            files = {source["path"] for source in wire_sources(store, view.project)}
            known = store.rows("SELECT path FROM folders WHERE host = 'codex'")
            folders = {*roots("codex"), *(row["path"] for row in known), *map(os.path.dirname, files)}
            changed = watcher.wait(folders, files, left, check)
            check()
            store = view.catch_up(changed if time.monotonic() < deadline else None, check)
            if wake := _look(store, view.project, after):
                return wake
    return Wake("timeout", after, after)


def _look(store: Store, project: str, after: str) -> Wake | None:
    try:
        with store.reading():
            through = str(destination(store, project, locate(store, project, after)).cursor)
    except Stuck as stuck:
        return Wake(stuck.status, after, None)
    return None if through == after else Wake("changed", after, through)
