"""The library's reports, with warnings and a progress bar on the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

from ..model.text import warn
from ..receipts.paths import reads_only, store_home
from ..receipts.store import Store
from ..runs.current import CurrentStore
from ..runs.reports import Reports

_BYTES_WORTH_A_BAR = 16 * 2**20


def reports() -> Reports:
    return Reports(_current_store())


def caught_up(*refreshes: Callable[[Store], None], must_write: bool = False) -> AbstractContextManager[Store]:
    return _current_store().open(*refreshes, must_write=must_write)


def _current_store() -> CurrentStore:
    return CurrentStore(store_home(), reads_only(), warn, progress_bar)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    if total < _BYTES_WORTH_A_BAR or not sys.stderr.isatty():
        yield lambda _: None
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
