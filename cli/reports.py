"""What every report does first: catch up with the hosts' history."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..model.errors import StoreUnwritable
from ..model.text import warn
from ..receipts.bulk import catch_up_in_bulk
from ..receipts.catchup import CatchUp
from ..receipts.mirror import mirror_of
from ..receipts.paths import reads_only, store_home
from ..receipts.store import Store, open_existing, open_store

_BEHIND = "so the newest turns may be missing"
_BYTES_WORTH_A_BAR = 16 * 2**20


@contextmanager
def caught_up(*refreshes: Callable[[Store], None], must_write: bool = False) -> Iterator[Store]:
    """The store, up to date. One that cannot be written is reported as it stands, unless `must_write`.

    `refreshes` bring derived tables up to date.
    """
    home = store_home()
    if reads_only():
        if must_write:
            raise StoreUnwritable("this command writes to the store, and TURNFEED_READ_ONLY=1 forbids that")
        with open_existing(home) or mirror_of(None, home, "") as store:
            warn(f"TURNFEED_READ_ONLY is set, {_BEHIND}")
            yield store
        return
    with open_store(home) as store:
        try:
            _catch_up(store)
            for refresh in refreshes:
                refresh(store)
        except StoreUnwritable as error:
            if must_write:
                raise
            warn(f"{error.cause}, {_BEHIND}")
        yield store


def _catch_up(store: Store) -> None:
    threads = CatchUp(store).survey()
    with _progress_bar(sum(threads.values())) as progress:
        unreadable = catch_up_in_bulk(store, threads, progress)
    for path, reason in unreadable.items():
        warn(f"{path} cannot be read: {reason}")


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    if total < _BYTES_WORTH_A_BAR or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading history", total=total)
        yield lambda done: bar.advance(task, done)
