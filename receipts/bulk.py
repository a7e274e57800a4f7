"""Shares a large catch-up between processes.

A helper is only a head start: checkpoints keep it from storing anything twice, and whatever it leaves
undone, its parent's last pass does, or reports.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import IO
lazy from subprocess import DEVNULL, PIPE, Popen
lazy from threading import Thread

from .. import hosts
from .catchup import CatchUp
from .opening import open_store
from .store import Store
from .threads import thread_by_id

_BYTES_A_PROCESS = 24 * 2**20
# Each takes about 45 MB, and all write through one lock.
_MAX_PROCESSES = 3
# Bytes are a poor measure of work, so each process takes another parcel whenever it is free.
_PARCELS_A_PROCESS = 16


def catch_up_in_bulk(
    store: Store,
    threads: dict[int, int],
    progress: Callable[[int], None],
    surveyed_at: int,
    meanwhile: Callable[[], None] = lambda: None,
) -> dict[str, str]:
    """Catch up the threads of a whole survey. Returns the files that could not be read, with the reasons.

    `meanwhile` is for work on the runs so far, which would else be left to one process at the end.
    """
    cores = os.process_cpu_count() or 1
    count = min(cores, _MAX_PROCESSES, len(threads), sum(threads.values()) // _BYTES_A_PROCESS)
    if count > 1:
        _share(store, iter(_parcels(store, threads, count * _PARCELS_A_PROCESS)), count, progress, meanwhile)
    catch_up = CatchUp(store, progress)
    catch_up.threads(threads)
    catch_up.finish(surveyed_at)
    return catch_up.unreadable


def _parcels(store: Store, threads: dict[int, int], count: int) -> list[list[int]]:
    """About `count` of them, oldest first. Large ones go before all, so that none is left for the end."""
    groups: dict[object, list[int]] = {}
    for id in threads:
        thread = thread_by_id(store, id)
        # An old fork does not name its origin. In one process, the older file gets the shared turns.
        is_named = hosts.host_named(thread.host).forks_name_their_origin
        groups.setdefault(thread.family or thread.name if is_named else thread.project, []).append(id)
    usual = sum(threads.values()) // count + 1
    parcels: list[list[int]] = []
    sizes: list[int] = []
    for group in groups.values():
        if not parcels or sizes[-1] >= usual:
            parcels.append([])
            sizes.append(0)
        parcels[-1] += group
        sizes[-1] += sum(threads[id] for id in group)
    order = sorted(range(len(parcels)), key=lambda place: -(sizes[place] // usual))
    return [parcels[place] for place in order]


def _share(
    store: Store,
    parcels: Iterator[list[int]],
    count: int,
    progress: Callable[[int], None],
    meanwhile: Callable[[], None],
) -> None:
    command = [sys.executable, "-P", "-m", __name__, store.home]
    feeders = []
    with ExitStack() as stack:
        for _ in range(count - 1):
            helper = stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
            feeders.append(Thread(target=_feed, args=(helper.stdin, helper.stdout, parcels, progress)))
            feeders[-1].start()
            stack.callback(feeders[-1].join)
            stack.callback(helper.kill)
        store.write_in_bulk()
        for parcel in parcels:
            CatchUp(store, progress).threads(parcel)
            meanwhile()
        for feeder in feeders:
            feeder.join()


def _feed(
    to_helper: IO[bytes],
    from_helper: IO[bytes],
    parcels: Iterator[list[int]],
    progress: Callable[[int], None],
) -> None:
    """The helper writes an empty line when it is free, and else how many bytes it has just read."""
    with suppress(BrokenPipeError):
        for line in from_helper:
            if line.strip():
                progress(int(line))
            elif parcel := next(parcels, None):
                # Past the buffer, which would fail once more as it is closed.
                os.write(to_helper.fileno(), json.dumps(parcel).encode() + b"\n")
            else:
                return


def _help(home: str) -> None:
    def tell_parent(line: object = "") -> None:
        try:
            print(line, flush=True)
        except OSError:
            sys.exit(1)  # It has died. The catch-up would take an OSError for its source's.

    with open_store(home) as store:
        store.write_in_bulk()
        tell_parent()
        for line in sys.stdin:
            CatchUp(store, tell_parent).threads(json.loads(line))
            tell_parent()


if __name__ == "__main__":
    _help(sys.argv[1])
