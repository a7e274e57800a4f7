"""The tables of conversations. The same database holds OpenCode's credentials, which are out of reach."""

from zlib import crc32
lazy from typing import Any

from ..database import Database
from ..fields import absolute_path, epoch_ms, label
from ..protocol import Identity, Stamp
lazy from ..database import Look, Tables
lazy from ..presence import Presence
lazy from ..protocol import Records
lazy from .live import presence
lazy from .messages import Messages

# The order of a session's messages, for which OpenCode keeps an index.
IN_ORDER = ("time_created", "id")
# Sizes and offsets count messages. At about this many bytes each, they can be added to those of files.
MESSAGE_BYTES = 4096
# The message that the model is writing may be followed by prompts that wait their turn.
TAIL = 8
_MAX_DEPTH = 16


class Sessions(Database):
    needs = {
        "session": ("id", "parent_id", "directory", "title", "version", "time_created", "time_updated"),
        "message": ("id", "session_id", "time_created", "time_updated", "data"),
        "part": ("id", "message_id", "session_id", "time_updated", "data"),
    }
    may_read = ("event", "session_message")
    thread_columns = {
        "session": "id",
        "message": "session_id",
        "part": "session_id",
        "event": "aggregate_id",
    }

    def identify(self, tables: Tables, thread: str) -> Identity:
        folder, parent = session_row(tables, thread, "directory", "parent_id")
        family = None
        for _ in range(_MAX_DEPTH):
            if not label(parent):
                break
            family = parent
            [(parent,)] = tables.rows("session", ["parent_id"], {"id": family}) or [(None,)]
        return Identity(thread, absolute_path(folder), family=family)

    def stamp(self, tables: Tables, thread: str) -> Stamp:
        """Rows are updated in place, but only those of the last few messages matter."""
        session, own = session_row(tables, thread, "time_updated", "title"), {"session_id": thread}
        tail = tables.rows("message", ["time_updated", "id"], own, order=IN_ORDER, backwards=True, limit=TAIL)
        parts = [row for _, id in tail for row in tables.rows("part", ["time_updated"], {"message_id": id})]
        # Two updates can fall in one millisecond.
        last = tables.rows("message", ["data"], own, order=IN_ORDER, backwards=True, limit=1)
        # The log, where there is one, also shows a late change to a long turn's prompt.
        if tables.has("event"):
            last += tables.rows(
                "event", ["seq"], {"aggregate_id": thread}, order=["seq"], backwards=True, limit=1
            )
        written_at = max(epoch_ms(row[0]) for row in (session, *tail, *parts))
        details = crc32(ascii((session, tail, parts, last)).encode()) % 10**6
        return Stamp(tables.count("message", own) * MESSAGE_BYTES, written_at * 10**6 + details, written_at)

    def open(self, look: Look, thread: str) -> Records:
        return Messages(self, look, thread)

    def presence(self, look: Look, thread: str) -> Presence:
        return presence(self, look, thread)


def session_row(tables: Tables, thread: str, *columns: str) -> tuple[Any, ...]:
    for row in tables.rows("session", columns, {"id": thread}):
        return row
    raise FileNotFoundError(2, "The session was deleted", thread)
