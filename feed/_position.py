"""Where a cursor stands in the store, and where a reader should go next."""

from typing import Literal

from ..model.paths import is_within
from ..receipts import window
from ..receipts.store import Store
from ..receipts.threads import Thread, thread_by_digest
from ._cursor import Cursor


class Stuck(Exception):
    """No cursor can be given out, for the reason in `status`."""

    def __init__(self, status: Literal["resync_required", "ambiguous_parent"]) -> None:
        self.status = status


class Position:
    """A verified cursor. `thread` is None at the empty baseline."""

    def __init__(self, cursor: Cursor, thread: Thread | None) -> None:
        self.cursor, self.thread, self.length = cursor, thread, cursor.length


def locate(store: Store, project: str, text: str) -> Position:
    cursor = Cursor.parse(text, project)
    if cursor and cursor.host is None:
        return Position(cursor, None)
    if cursor:
        thread = thread_by_digest(store, cursor.host or "", cursor.thread or "")
        if thread and not thread.hidden and is_within(thread.project or "", project):
            if _chain(store, thread, cursor.length) == cursor.chain:
                return Position(cursor, thread)
    raise Stuck("resync_required")


def require_next(store: Store, thread: Thread, delivered: int, *, skip_forgotten: bool = False) -> None:
    """The turn after `delivered`, if there is one, must still be there to read."""
    for link in window.links(store, thread.id, delivered + 1, delivered + 1):
        if link.below_floor or (link.user_sha256 is None and not skip_forgotten):
            raise Stuck("resync_required")


def destination(store: Store, project: str, after: Position | None) -> Position:
    """The end of the reader's own thread while that has unread turns, then that of the current parent."""
    if after and after.thread and after.length < after.thread.length:
        require_next(store, after.thread, after.length)
        thread = after.thread
    elif newest := window.newest_threads(store, project):
        thread = newest[0]
        if any(other.host != thread.host for other in newest):
            raise Stuck("ambiguous_parent")
    else:
        return after or Position(Cursor(project), None)
    chain = _chain(store, thread, thread.length) or ""
    return Position(Cursor(project, thread.host, thread.digest, thread.length, chain), thread)


def _chain(store: Store, thread: Thread, length: int) -> str | None:
    found = window.links(store, thread.id, length, length)
    return found[0].chain if found else None
