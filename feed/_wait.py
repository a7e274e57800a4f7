"""Blocks until a project has a turn past a cursor."""

import os
import time
from collections.abc import Callable

from ..receipts.discovery import watched_folders
from ..receipts.endings import LOOK_SECONDS
from ..receipts.store import Store
from ..receipts.survey import unhooked_wire_hosts, uprooted_sources, wire_sources
from ..receipts.watch import Watcher
from ._position import Stuck, destination, locate
from ._results import Wake
from ._view import View


def wait(view: View, after: str, timeout: float, check: Callable[[], None]) -> Wake:
    deadline = time.monotonic() + timeout
    store = view.catch_up(None, check)
    if wake := _look(store, view.project, after):
        return wake
    changed: set[str] | None = None
    changes = 0
    with Watcher(view.home, commits=False) as watcher:
        while (left := deadline - time.monotonic()) > 0:
            if changed != set() or store.changes() != changes:
                sources = wire_sources(store, view.project)
                files = {source.path for source in sources + uprooted_sources(store)}
                folders = set(map(os.path.dirname, files))
                folders.update(*(watched_folders(store, host) for host in unhooked_wire_hosts()))
                # A turn can end with no file being written.
                pause = LOOK_SECONDS if any(source.due is not None for source in sources) else None
                changes = store.changes()
            changed = watcher.wait(folders, files, left, check, pause)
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
