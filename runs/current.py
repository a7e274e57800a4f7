"""What every report does first: catch up with the hosts' history."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from ..model.clock import now
from ..model.errors import StoreUnwritable
from ..receipts.bulk import catch_up_in_bulk
from ..receipts.catchup import CatchUp
from ..receipts.opening import empty_store, open_store, open_unchanged
from ..receipts.paths import SET_ASIDE
from ..receipts.revisions import needs_upgrade
from ..receipts.store import Store
from ..receipts.threads import find_remotes
from ..receipts.titles import refresh_titles
lazy from ..receipts import set_aside
lazy from ..receipts.upgrade import Upgrade

# Given a task's title and size, it gives a function to tell of each part that is done.
type ProgressBar = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
# Brings a derived table up to date.
type Refresh = Callable[[Store], None]

_BEHIND = "so the newest turns may be missing"


def _no_bar(title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


class CurrentStore:
    def __init__(
        self, home: str, read_only: bool, warn: Callable[[str], None], progress_bar: ProgressBar = _no_bar
    ) -> None:
        self._home, self._read_only, self._warn, self._progress_bar = home, read_only, warn, progress_bar

    @contextmanager
    def open(self, *refreshes: Refresh, must_write: bool = False) -> Iterator[Store]:
        """The store, up to date. One that cannot be written is reported as it stands, unless `must_write`."""
        home = self._home
        with ExitStack() as stack:
            store = None
            try:
                if self._read_only:
                    forbidden = "this command writes to the store, and TURNFEED_READ_ONLY=1 forbids that"
                    raise StoreUnwritable(forbidden if must_write else "TURNFEED_READ_ONLY is set")
                store = stack.enter_context(open_store(home))
                self._catch_up(store, refreshes)
                for refresh in (_clear_up_after_repairs, find_remotes, refresh_titles, *refreshes):
                    refresh(store)
            except StoreUnwritable as error:
                if must_write or not (store or self._read_only or os.path.isdir(home)):
                    raise
                store = store or stack.enter_context(open_unchanged(home) or empty_store(home))
                self._warn(f"{error.cause}, {_BEHIND}")
            yield store

    def _catch_up(self, store: Store, refreshes: Sequence[Refresh]) -> None:
        if not needs_upgrade(store):
            self._read_news(store, refreshes)
        # Also asked afterwards: a file that gives a run which was imported is read again, like an old one.
        if not needs_upgrade(store):
            return
        upgrade = Upgrade(store)
        upgrade.identify_again()
        self._read_news(store, refreshes)
        with self._progress_bar("Upgrading the store", upgrade.size()) as progress:
            upgrade.run(progress)

    def _read_news(self, store: Store, refreshes: Sequence[Refresh]) -> None:
        def refresh_all() -> None:
            for refresh in refreshes:
                refresh(store)

        began_at = now()
        threads = CatchUp(store).survey()
        with self._progress_bar("Reading history", sum(threads.values())) as progress:
            unreadable = catch_up_in_bulk(store, threads, progress, began_at, refresh_all)
        for path, reason in unreadable.items():
            self._warn(f"{path} cannot be read: {reason}")


def _clear_up_after_repairs(store: Store) -> None:
    if any(name.startswith(SET_ASIDE) for name in os.listdir(store.home)):
        set_aside.delete(store, only_unredacted=True)
