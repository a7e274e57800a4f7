"""Shares a large catch-up between processes.

A helper is only a head start: checkpoints keep it from storing anything twice, and whatever it leaves
undone, its parent's last pass does, or reports.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable

from .. import hosts
from .catchup import CatchUp
from .opening import open_store
from .store import Store
from .threads import thread_by_id

_BYTES_A_PROCESS = 24 * 2**20
# Each takes about 45 MB, and all write through one lock.
_MAX_PROCESSES = 3


def catch_up_in_bulk(
    store: Store, threads: dict[int, int], progress: Callable[[int], None], surveyed_at: int
) -> dict[str, str]:
    """Catch up the threads of a whole survey. Returns the files that could not be read, with the reasons."""
    count = min(os.cpu_count() or 1, _MAX_PROCESSES, len(threads), sum(threads.values()) // _BYTES_A_PROCESS)
    if count > 1:
        import subprocess

        own, *others = _shares(store, threads, count)
        command = [sys.executable, "-P", "-m", __name__, store.home]
        helpers = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in others
        ]
        try:
            for helper, share in zip(helpers, others, strict=True):
                assert helper.stdin
                with helper.stdin:
                    helper.stdin.write(json.dumps(share).encode())
            CatchUp(store, lambda done: progress(done * count)).threads(own)
            for helper in helpers:
                helper.wait()
        finally:
            for helper in helpers:
                helper.kill()
                helper.wait()
    catch_up = CatchUp(store, progress)
    catch_up.threads(threads)
    catch_up.finish(surveyed_at)
    return catch_up.unreadable


def _shares(store: Store, threads: dict[int, int], count: int) -> list[list[int]]:
    groups: dict[object, list[int]] = {}
    for id in threads:
        thread = thread_by_id(store, id)
        # An old fork does not name its origin. In one process, the older file gets the shared turns.
        is_named = hosts.host_named(thread.host).forks_name_their_origin
        groups.setdefault(thread.family or thread.name if is_named else thread.project, []).append(id)
    loads, places = [0] * count, {}
    for size, group in sorted(((sum(threads[id] for id in g), g) for g in groups.values()), reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += size
        places.update(dict.fromkeys(group, lightest))
    return [[id for id in threads if places[id] == share] for share in range(count)]


def _help(home: str) -> None:
    parent = os.getppid()

    def stop_if_orphaned(_: int) -> None:
        if os.getppid() != parent:
            raise SystemExit(1)

    with open_store(home) as store:
        CatchUp(store, stop_if_orphaned).threads(json.load(sys.stdin))


if __name__ == "__main__":
    _help(sys.argv[1])
