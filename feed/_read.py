"""One page of the wire."""

from ..hosts import host_named
from ..model.text import digest, json_line
from ..receipts import window
from ..receipts.store import Store
from ..receipts.threads import Thread
from ..receipts.window import Receipt
from ._cursor import delivered_by, page_token
from ._position import Position, Stuck, destination, locate, require_next
from ._results import Page, ReadStatus, Turn
from ._view import View

MAX_TEXT = 8000
# The wire allows 512 KiB. The rest is for the cursors and the token.
_MAX_TURN_BYTES = 500 * 1024
_GAP = "\n…\n"


def read(view: View, after: str | None, through: str | None, token: str | None, limit: int) -> Page:
    delivered = None
    if token is not None:
        delivered = delivered_by(token, view.project, after or "", through or "")
    store = view.catch_up()
    try:
        with store.reading():
            start = None if after is None else locate(store, view.project, after)
            if through is None:
                end = destination(store, view.project, start)
            else:
                end = locate(store, view.project, through)
            return _page(view, store, start, end, delivered, limit)._replace(after_cursor=after)
    except Stuck as stuck:
        return Page(stuck.status, after)


def _page(
    view: View, store: Store, start: Position | None, end: Position, delivered: int | None, limit: int
) -> Page:
    status, thread, through = _status(start, end), end.thread, str(end.cursor)
    if thread is None:
        return Page(status, None, through)
    page = Page(status, None, through, thread.host, thread.digest)
    continuing = status == "delta" and start is not None and start.thread is not None
    if delivered is None and start and continuing:
        delivered = start.length
    if delivered is not None and delivered < end.length:
        require_next(store, thread, delivered, skip_forgotten=not continuing)
    first = (delivered or 0) + 1
    links = window.servable(store, thread.id, first, end.length, limit + 1, newest=start is None)
    if continuing:
        # A forgotten turn ends the page, and the next one says that the reader missed it.
        links = [link for index, link in enumerate(links) if link.position == first + index]
    turns = _turns(view, thread, links[:limit])
    if turns is None:
        return page._replace(status="projection_pending", through_cursor=None, complete=False)
    if start is None:
        return page._replace(turns=turns[::-1], history_truncated=len(turns) < end.length)
    last = links[len(turns) - 1].position if turns else end.length
    more = last < end.length if continuing else len(turns) < len(links)
    return page._replace(
        turns=turns,
        history_truncated=not continuing and not window.is_whole(store, thread.id, end.length),
        complete=not more,
        next_token=page_token(view.project, str(start.cursor), through, last) if more else None,
    )


def _status(start: Position | None, end: Position) -> ReadStatus:
    if start is None:
        return "snapshot"
    before, after = start.cursor, end.cursor
    if before.host is None:
        return "delta"
    if after.host is None or (
        (before.host, before.thread) == (after.host, after.thread) and end.length < start.length
    ):
        raise Stuck("resync_required")
    if before.host != after.host:
        return "host_switched"
    return "delta" if before.thread == after.thread else "thread_switched"


def _turns(view: View, thread: Thread, links: list[Receipt]) -> tuple[Turn, ...] | None:
    """As many turns as fit on a page, or None if the store lacks the text of one."""
    host = thread.host
    origin = digest(host_named(host).wire_origin(thread.name))
    turns: list[Turn] = []
    room = _MAX_TURN_BYTES
    for link in links:
        texts = view.texts(link)
        if texts is None:
            return None
        turn = Turn(
            host=host,
            thread_sha256=thread.digest,
            origin_sha256=origin,
            source_sha256=link.digest,
            completed_at=link.at,
            user=_shorten(texts.user),
            assistant=_shorten(texts.assistant),
            user_sha256=link.user_sha256 or "",
            assistant_sha256=link.assistant_sha256 or "",
            truncated=max(len(texts.user), len(texts.assistant)) > MAX_TEXT,
        )
        room -= len(json_line(turn._asdict()).encode()) + 1
        if room < 0:
            break
        turns.append(turn)
    return tuple(turns)


def _shorten(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    head = MAX_TEXT // 2
    return text[:head] + _GAP + text[head + len(_GAP) - MAX_TEXT :]
