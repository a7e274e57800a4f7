"""The library's one entry point."""

import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from typing import Any, Unpack
lazy import warnings

from ..model.errors import Cancelled, InputError
from ..model.paths import storable
from ..receipts.paths import reads_only, store_home
from ._read import read
from ._results import Page, Wake
from ._view import View
lazy from ..model.run import AgentRun
lazy from ..model.status import ThreadStatus
lazy from ..runs.current import CurrentStore
lazy from ..runs.reports import Reports
lazy from ..runs.selection import Selection
lazy from ..runs.usage import UsageReport
lazy from ._background import in_background
lazy from ._board import Board
lazy from ._event import Event
lazy from ._follow import Stream, Wanted, follow, kinds_of
lazy from ._options import Filters, Signal
lazy from ._wait import wait


class Feed:
    """The completed turns of a project folder, and of the folders below it.

    Without a project, all but `read` and `wait` work, on the whole machine. `home` is the store's
    folder. A Feed holds no open resources, and may be shared between threads.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        read_only: bool | None = None,
    ) -> None:
        self._folder = "" if project is None else os.path.realpath(project)
        self._project = None if project is None else storable(self._folder)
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
        if not timeout >= 0:
            raise InputError("the timeout must be a number of seconds")
        with self._view() as view:
            return wait(view, after, timeout, _checker(cancel))

    def follow(
        self,
        after: str | None = None,
        *,
        events: Iterable[str] | None = None,
        from_start: bool = False,
        cursor_file: str | os.PathLike[str] | None = None,
        wait: bool = True,
        limit: int | None = None,
        timeout: float | None = None,
        cancel: Signal | None = None,
        **filters: Unpack[Filters],
    ) -> Generator[Event]:
        """Every run as it ends: from this call on, past the cursor `after`, or `from_start`.

        `events` names the kinds that are wanted: by default the four endings. "started" and "waiting" are
        given only as they happen, and leave the cursor where it is.

        A cursor in `cursor_file` goes before `from_start`. The file is advanced once the loop's body
        has run to its end, so an event whose body raises, or breaks, comes again next time.

        Ends after `limit` events or, with `wait=False`, after what is there. Raises `TimeoutError`
        after `timeout` seconds in all, and `CursorError` for a cursor that cannot be resumed.
        """
        stream, wanted = self._stream(cancel), Wanted(self._selection(filters), kinds_of(events))
        return follow(stream, wanted, after, from_start, cursor_file, wait, limit, timeout)

    async def afollow(self, after: str | None = None, **options: Any) -> AsyncGenerator[Event]:
        """`follow` for asyncio, with the same options but `cancel`: cancel the task instead.

        It starts with the first iteration.
        """
        async for event in in_background(lambda cancel: self.follow(after, cancel=cancel, **options)):
            yield event

    def status(self, **filters: Unpack[Filters]) -> list[ThreadStatus]:
        """Every live thread, those that wait first, and then those whose host exited in the last hour."""
        with Board(self._home, self._read_only, self._selection(filters), _checker(None)) as board:
            return board.look()

    def follow_cursor(self) -> str:
        """A cursor for this moment: following from it yields the runs that end later."""
        return str(self._stream(None).start(None, from_start=False))

    def runs(
        self,
        *,
        limit: int | None = None,
        status: str | None = None,
        file: str | os.PathLike[str] | None = None,
        line: int | None = None,
        commit: str | None = None,
        read: str | None = None,
        **filters: Unpack[Filters],
    ) -> Generator[AgentRun]:
        """The stored runs, newest first. They load one by one, so iterate in the thread that asked.

        With `file`, those that edited it, and with `line` too, those that wrote what is now that line.
        """
        return self._reports().runs(
            self._selection(filters),
            limit=limit,
            statuses=None if status is None else [status],
            file=None if file is None else os.path.join(self._folder, os.path.expanduser(file)),
            line=line,
            commit=commit,
            read=read,
        )

    def run(self, id: str) -> AgentRun:
        """One run of any project, by its id or a unique start of it. "last" is the project's newest."""
        if id != "last":
            return self._reports().run(id)
        for newest in self.runs(limit=1):
            return newest
        raise InputError("there is no run yet")

    def search(
        self, words: str, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> Generator[AgentRun]:
        """The runs that hold a word with each of these starts, newest first."""
        return self._reports().search(words.split(), self._selection(filters), limit=limit)

    def usage(self, *by: str, **filters: Unpack[Filters]) -> UsageReport:
        """Tokens and estimated cost, by "day" unless other keys are given."""
        return self._reports().usage(self._selection(filters), list(dict.fromkeys(by or ["day"])))

    def _reports(self) -> Reports:
        warn = (lambda _: None) if self._read_only else warnings.warn
        return Reports(CurrentStore(self._home, self._read_only, warn))

    def _selection(self, filters: Filters) -> Selection:
        for name, value in filters.items():
            if name not in Filters.__optional_keys__:
                raise TypeError(f"there is no filter named {name!r}")
            if value == "":
                raise InputError(f"the filter {name!r} is empty")
        repo, times = filters.get("repo"), (filters.get("since"), filters.get("until"))
        since, until = (None if moment is None else round(moment.timestamp() * 1000) for moment in times)
        return Selection(
            project=self._folder or None,
            repo=None if repo is None else os.fspath(repo),
            thread=filters.get("thread"),
            host=filters.get("host"),
            since=since,
            until=until,
            branch=filters.get("branch"),
            machine=filters.get("machine"),
        )

    def _stream(self, cancel: Signal | None) -> Stream:
        return Stream(self._home, self._read_only, _checker(cancel))

    def _view(self) -> View:
        if self._project is None:
            raise InputError("read and wait need a project")
        if not os.path.isdir(self._folder):
            raise InputError("the project is not an existing folder")
        return View(self._project, self._home, self._read_only)


def _checker(cancel: Signal | None) -> Callable[[], None]:
    def check() -> None:
        if cancel is not None and cancel.is_set():
            raise Cancelled("the wait was cancelled")

    return check
