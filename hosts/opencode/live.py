"""Who is at work. OpenCode keeps no record of that, but each of its processes has the database open.

A process cannot be at work on a session that was last written before it started, since taking a session up
writes to it. Which of the older processes has a session cannot be told, except by its folder.
"""

import os

from ...model.paths import is_within, storable
from ..presence import Presence
from ..processes import DatabaseUsers
from ..protocol import BUSY, GONE, IDLE, UNKNOWN
from .message import Message
from .messages import latest_reply
lazy from ..database import Look
lazy from .sessions import Sessions

# Its desktop app and its development builds run under other names.
_PROGRAMS = ("opencode", "bun", "node", "electron")
# These commands serve sessions in any folder.
_SERVERS = {"serve", "web", "acp"}
# A process's start is known only to about a second.
_START_SLACK_MS = 1000


def presence(sessions: Sessions, look: Look, thread: str) -> Presence:
    with look() as tables:
        path, written_at = tables.path, sessions.stamp(tables, thread).written_at
        record, asked_at = latest_reply(tables, thread)
    # The last process to close the database removes its WAL.
    if not os.path.exists(f"{os.path.realpath(path)}-wal"):
        return Presence(GONE)
    users, reply = DatabaseUsers(path, _PROGRAMS), Message(record)
    older = [user for user in users.processes if user.started_at <= written_at + _START_SLACK_MS]
    if not older:
        return Presence(GONE if users.are_all_in_sight else UNKNOWN)
    if not any(
        _SERVERS.intersection(user.arguments) or is_within(storable(user.folder), reply.folder)
        for user in older
    ):
        return Presence(UNKNOWN)
    # A living OpenCode completes every message. It may stop between two without a word, though.
    if reply.id and not reply.completed_at:
        return Presence(BUSY)
    return Presence(IDLE if _rests_after(reply, asked_at) else UNKNOWN)


def _rests_after(reply: Message, asked_at: int) -> bool:
    """OpenCode takes up the prompts that have waited after an answer, but not after Esc or an error."""
    if reply.ending is None:
        return False
    status, _ = reply.ending
    return not asked_at or (status != "completed" and asked_at <= reply.completed_at)
