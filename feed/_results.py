"""What `read` and `wait` return."""

from typing import Any, Literal, NamedTuple

READ_SCHEMA = "throughline.observer_read.v1"
WAIT_SCHEMA = "throughline.observer_wait.v1"

ReadStatus = Literal[
    "snapshot",
    "delta",
    "thread_switched",
    "host_switched",
    "resync_required",
    "ambiguous_parent",
    "projection_pending",
]
WaitStatus = Literal["changed", "timeout", "resync_required", "ambiguous_parent"]


class Turn(NamedTuple):
    """A completed turn. `completed_at` is in epoch milliseconds; the digests are of the whole texts."""

    host: str
    thread_sha256: str
    origin_sha256: str
    source_sha256: str
    completed_at: int
    user: str
    assistant: str
    user_sha256: str
    assistant_sha256: str
    truncated: bool


class Page(NamedTuple):
    """One page of turns, oldest first. Once `complete`, `through_cursor` is the next read's `after`."""

    status: ReadStatus
    after_cursor: str | None
    through_cursor: str | None = None
    host: str | None = None
    thread_sha256: str | None = None
    turns: tuple[Turn, ...] = ()
    history_truncated: bool = False
    complete: bool = True
    next_token: str | None = None

    def to_json(self) -> dict[str, Any]:
        """The object that `observer-read` prints."""
        return {
            "schema": READ_SCHEMA,
            "status": self.status,
            "host": self.host,
            "thread_sha256": self.thread_sha256,
            "afterCursor": self.after_cursor,
            "throughCursor": self.through_cursor,
            "turns": [turn._asdict() for turn in self.turns],
            "historyTruncated": self.history_truncated,
            "page": {"complete": self.complete, "nextToken": self.next_token},
        }


class Wake(NamedTuple):
    """Why a wait ended."""

    status: WaitStatus
    after_cursor: str
    through_cursor: str | None

    def to_json(self) -> dict[str, Any]:
        """The object that `observer-wait` prints."""
        return {
            "schema": WAIT_SCHEMA,
            "status": self.status,
            "afterCursor": self.after_cursor,
            "throughCursor": self.through_cursor,
        }
