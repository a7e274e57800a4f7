"""A session as records: first the session itself, and then each message with its parts.

Invariants:
- A message is *settled* once it will not change. `offset` counts the settled ones, and the first message
  that is not settled is the last record, again at every reading.
- An undo deletes rows. The session is then read from its start, with the deleted messages in their old
  places, as far as the log of events still has them.
"""

import json
lazy from collections.abc import Iterator

from ...model.hashing import sha256
from ..fields import epoch_ms, label, mapping, string
from ..protocol import Records, UnknownFormat
from .sessions import IN_ORDER, MESSAGE_BYTES, TAIL, Sessions, session_row
lazy from ...model.saved import Json
lazy from ..database import Look, Tables

# How many rows one transaction reads at most.
_PAGE = 64
_REMOVED, _MESSAGE_UPDATED, _PART_UPDATED = "message.removed.1", "message.updated.1", "message.part.updated.1"
# Ends a probe that was taken with undone messages still to come.
_MORE_UNDONE = "+"


class _Message:
    def __init__(self, id: str, created_at: int, info: Json, *, is_undone: bool = False) -> None:
        self.id, self.info, self.is_undone = id, info, is_undone
        self.place = (created_at, id)
        self.parts: list[Json] = []


class Messages(Records):
    def __init__(self, sessions: Sessions, look: Look, thread: str) -> None:
        self._look, self._thread, self._own = look, thread, {"session_id": thread}
        with look() as tables:
            self.stamp = sessions.stamp(tables, thread)
            columns = ("parent_id", "version", "title", "time_created")
            self._session = dict(zip(columns, session_row(tables, thread, *columns), strict=True))
            if tables.has("session", "workspace_id"):
                [self._session["workspace_id"]] = session_row(tables, thread, "workspace_id")
            self._removals = self._events(tables, _REMOVED, "seq")
            if not self.stamp.size and self._has_other_messages(tables):
                raise UnknownFormat("its messages are in session_message, which turnfeed does not read")
        # The place of the last settled message in the tables.
        self._last: tuple[int, str] | None = None
        # None until they are looked up, which takes a pass over the session's whole log.
        self._undone: list[_Message] | None = None if self._removals else []

    def _events(self, tables: Tables, kind: str, column: str, skip: int = 0, limit: int = -1) -> list[object]:
        if not tables.has("event"):
            return []
        where = {"aggregate_id": self._thread, "type": kind}
        return [
            row[0] for row in tables.rows("event", [column], where, order=["seq"], skip=skip, limit=limit)
        ]

    def _has_other_messages(self, tables: Tables) -> bool:
        return tables.has("session_message") and bool(
            tables.count("session_message", self._own | {"type": "assistant"})
        )

    def close(self) -> None:
        """Nothing is held between two readings."""

    def resume(self, offset: int, probe: str) -> bool:
        undone = self._undone
        with self._look() as tables:
            self.offset, self._last = offset, self._place_before(tables, offset)
        self._undone = undone if probe.endswith(_MORE_UNDONE) else []
        if self.probe() == probe:
            return True
        self.offset, self._last, self._undone = 0, None, undone
        return False

    def probe(self) -> str:
        digest = sha256(ascii((self._last, self._removals[-1:])).encode()).hexdigest()[:32]
        return digest if self._undone == [] else digest + _MORE_UNDONE

    def _place_before(self, tables: Tables, offset: int) -> tuple[int, str] | None:
        skip = offset // MESSAGE_BYTES - 1
        rows = tables.rows("message", IN_ORDER, self._own, order=IN_ORDER, skip=skip, limit=1)
        return (epoch_ms(rows[0][0]), label(rows[0][1])) if rows and offset else None

    def read(self, size: int, stop: int | None = None) -> Iterator[Json]:
        # At `stop` itself, the message that was not settled has been read as far as it went.
        limit, self.at_end = self.offset + size, False
        yield {"type": "session", **self._session}
        yield from self._latest_summary()
        while self.offset < limit and not self.at_end:
            page, is_last_page = self._next_page()
            for number, message in enumerate(page):
                is_settled = self._is_settled(message, page[number + 1 :], is_last_page)
                if stop is not None and self.offset >= stop and is_settled and not message.is_undone:
                    return
                if message.info.get("role") in ("user", "assistant"):
                    yield _record(message)
                elif is_settled:
                    self.lost += 1
                if not is_settled:
                    self.at_end = True
                    return
                self._pass(message)
            self.at_end = is_last_page

    def _latest_summary(self) -> Iterator[Json]:
        """A prompt's row gains the diffs of its turn long after it has settled."""
        if self._last is None:
            return
        with self._look() as tables:
            id, info = self._last[1], _info(tables, self._last[1])
            if parent := label(info.get("parentID")):
                id, info = parent, _info(tables, parent)
        yield {"type": "summary", "id": id, "info": info}

    def _is_settled(self, message: _Message, later: list[_Message], is_last_page: bool) -> bool:
        """A prompt's parts are written after it. A killed OpenCode leaves its message unfinished."""
        if message.is_undone or mapping(message.info.get("time")).get("completed"):
            return True
        if message.info.get("role") != "assistant":
            return bool(later) or not is_last_page
        # A prompt alone proves nothing, since it may have been typed while the model was writing.
        return any(other.info.get("role") == "assistant" for other in later) or not is_last_page

    def _pass(self, message: _Message) -> None:
        if message.is_undone and self._undone:
            self._undone.remove(message)
        else:
            self.offset, self._last = self.offset + MESSAGE_BYTES, message.place

    def _next_page(self) -> tuple[list[_Message], bool]:
        """The next messages, and whether they reach to the session's end."""
        undone = self._undone = self._look_up_undone() if self._undone is None else self._undone
        with self._look() as tables:
            if self._place_before(tables, self.offset) != self._last:
                return [], True  # Rows were deleted meanwhile. The next reading starts over.
            columns, skip = (*IN_ORDER, "data"), self.offset // MESSAGE_BYTES
            rows = tables.rows("message", columns, self._own, order=IN_ORDER, skip=skip, limit=2 * _PAGE)
            # Only the last page can hold a message that is still being written.
            is_last = len(rows) < 2 * _PAGE
            rows = rows if is_last else rows[:_PAGE]
            parts = [_part_rows(tables, row[1]) for row in rows]
        page = [_Message(label(id), epoch_ms(at), _parsed(data)) for at, id, data in rows]
        for message, own in zip(page, parts, strict=True):
            message.parts = _parts(own)
        page += [message for message in undone if is_last or message.place < page[-1].place]
        return sorted(page, key=lambda message: message.place), is_last

    def _look_up_undone(self) -> list[_Message]:
        """The last state of each deleted message, from the log."""
        removed = {label(event.get("messageID")) for event in self._log(_REMOVED)} - {""}
        found: dict[str, _Message] = {}
        for event in self._log(_MESSAGE_UPDATED):
            info = mapping(event.get("info"))
            if (id := label(info.get("id"))) in removed:
                found[id] = _Message(
                    id, epoch_ms(mapping(info.get("time")).get("created")), info, is_undone=True
                )
        parts: dict[str, Json] = {}
        for event in self._log(_PART_UPDATED):
            if label((part := mapping(event.get("part"))).get("messageID")) in found:
                parts[label(part.get("id"))] = part
        for _, part in sorted(parts.items()):
            found[part["messageID"]].parts.append(part)
        return [message for message in found.values() if self._last is None or message.place > self._last]

    def _log(self, kind: str) -> Iterator[Json]:
        done = 0
        while True:
            with self._look() as tables:
                events = self._events(tables, kind, "data", done, 16 * _PAGE)
            if not events:
                return
            done += len(events)
            yield from map(_parsed, events)


def latest_reply(tables: Tables, thread: str) -> tuple[Json, int]:
    """The record of the model's latest message, and the time of the last prompt after it, if there is one."""
    columns, own = (*IN_ORDER, "data"), {"session_id": thread}
    tail = tables.rows("message", columns, own, order=IN_ORDER, backwards=True, limit=TAIL)
    asked_at = 0
    for at, id, data in tail:
        if (message := _Message(label(id), epoch_ms(at), _parsed(data))).info.get("role") == "assistant":
            message.parts = _parts(_part_rows(tables, id))
            return _record(message), asked_at
        asked_at = asked_at or epoch_ms(at)
    return {}, asked_at


def _info(tables: Tables, message: str) -> Json:
    return next((_parsed(data) for (data,) in tables.rows("message", ["data"], {"id": message})), {})


def _part_rows(tables: Tables, message: object) -> list[tuple[object, ...]]:
    return tables.rows("part", ["id", "data"], {"message_id": message}, order=["id"])


def _parts(rows: list[tuple[object, ...]]) -> list[Json]:
    return [_parsed(data) | {"id": id} for id, data in rows]


def _record(message: _Message) -> Json:
    return {
        "type": "message",
        "id": message.id,
        "created_at": message.place[0],
        "info": message.info,
        "parts": message.parts,
        "is_undone": message.is_undone,
    }


def _parsed(data: object) -> Json:
    try:
        return mapping(json.loads(string(data)))
    except ValueError, RecursionError:
        return {}
