"""What every report does first: catch up with the hosts' history."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..model.clock import now
from ..model.errors import StoreUnwritable
from ..model.text import warn
from ..receipts.bulk import catch_up_in_bulk
from ..receipts.catchup import CatchUp
from ..receipts.opening import empty_store, open_store, open_unchanged
from ..receipts.paths import SET_ASIDE, reads_only, store_home
from ..receipts.revisions import needs_upgrade
from ..receipts.store import Store
from ..receipts.threads import find_remotes

_BEHIND = "so the newest turns may be missing"
_BYTES_WORTH_A_BAR = 16 * 2**20


@contextmanager
def caught_up(*refreshes: Callable[[Store], None], must_write: bool = False) -> Iterator[Store]:
    """The store, up to date. One that cannot be written is reported as it stands, unless `must_write`.

    `refreshes` bring derived tables up to date.
    """
    home = store_home()
    with ExitStack() as stack:
        store = None
        try:
            if reads_only():
                forbidden = "this command writes to the store, and TURNFEED_READ_ONLY=1 forbids that"
                raise StoreUnwritable(forbidden if must_write else "TURNFEED_READ_ONLY is set")
            store = stack.enter_context(open_store(home))
            _catch_up(store)
            _clear_up_after_repairs(store)
            for refresh in (find_remotes, *refreshes):
                refresh(store)
        except StoreUnwritable as error:
            if must_write or not (store or reads_only() or os.path.isdir(home)):
                raise
            store = store or stack.enter_context(open_unchanged(home) or empty_store(home))
            warn(f"{error.cause}, {_BEHIND}")
        yield store


def _catch_up(store: Store) -> None:
    if not needs_upgrade(store):
        _read_news(store)
    # Also asked afterwards: a file that gives a run which was imported is read again, like an old one.
    if not needs_upgrade(store):
        return
    from ..receipts.upgrade import Upgrade

    upgrade = Upgrade(store)
    upgrade.identify_again()
    _read_news(store)
    with progress_bar("Upgrading the store", upgrade.size()) as progress:
        upgrade.run(progress)


def _clear_up_after_repairs(store: Store) -> None:
    if any(name.startswith(SET_ASIDE) for name in os.listdir(store.home)):
        from ..receipts import set_aside

        set_aside.delete(store, only_unredacted=True)


def _read_news(store: Store) -> None:
    began_at = now()
    threads = CatchUp(store).survey()
    with progress_bar("Reading history", sum(threads.values())) as progress:
        unreadable = catch_up_in_bulk(store, threads, progress, began_at)
    for path, reason in unreadable.items():
        warn(f"{path} cannot be read: {reason}")


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    if total < _BYTES_WORTH_A_BAR or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
