"""The library's one entry point."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Protocol

from ..model.errors import Cancelled, InputError
from ..receipts.paths import reads_only, store_home
from ..receipts.threads import storable
from ._read import read
from ._results import Page, Wake
from ._view import View


class Signal(Protocol):
    """Anything like a `threading.Event`."""

    def is_set(self) -> bool: ...


class Feed:
    """The completed turns of a project folder, and of the folders below it.

    Without a project, only `follow` and `afollow` work, on the whole machine. `home` is the store's
    folder. A Feed holds no open resources, and may be shared between threads.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        read_only: bool | None = None,
    ) -> None:
        if project is not None and not os.path.isdir(project):
            raise InputError("the project is not an existing folder")
        self._project = None if project is None else storable(os.path.realpath(project))
        self._home = store_home() if home is None else os.path.abspath(home)
        self._read_only = reads_only() if read_only is None else read_only

    def read(
        self,
        after: str | None = None,
        *,
        through: str | None = None,
        page_token: str | None = None,
        limit: int = 10,
    ) -> Page:
        """Up to `limit` (1 to 100) turns past the cursor `after`, or the newest ones without it.

        To go on with an incomplete page, repeat `after`, and pass its `through_cursor` and `next_token`.
        """
        if type(limit) is not int or not 1 <= limit <= 100:
            raise InputError("the limit must be a whole number from 1 to 100")
        if page_token is not None and (after is None or through is None):
            raise InputError("a page token needs both cursors")
        with self._view() as view:
            return read(view, after, through, page_token, limit)

    def wait(self, after: str, *, timeout: float = 3600, cancel: Signal | None = None) -> Wake:
        """Block until there is a turn past `after`, or for `timeout` seconds.

        Raises `Cancelled` within a second of `cancel` being set.
        """
        from ._wait import wait

        if not timeout >= 0:
            raise InputError("the timeout must be a number of seconds")
        with self._view() as view:
            return wait(view, after, timeout, _checker(cancel))

    def _view(self) -> View:
        if self._project is None:
            raise InputError("read and wait need a project")
        return View(self._project, self._home, None, self._read_only)


def _checker(cancel: Signal | None) -> Callable[[], None]:
    def check() -> None:
        if cancel is not None and cancel.is_set():
            raise Cancelled("the wait was cancelled")

    return check
