"""The reader library: `Feed(project).read()`, `.wait()`, `.follow()`, `.runs()` and the other reports."""

from ..model.errors import Cancelled, ConfigError, CursorError, InputError, StoreError, TurnfeedError
from ._feed import Feed
from ._results import Page, Turn, Wake
lazy from ..model.run import AgentRun, Commit, FileChange, ModelRequest, PullRequest, ToolCall, Usage
lazy from ..model.status import ThreadStatus
lazy from ..runs.usage import UsageReport
lazy from ._event import Event

__all__ = [
    "AgentRun",
    "Cancelled",
    "Commit",
    "ConfigError",
    "CursorError",
    "Event",
    "Feed",
    "FileChange",
    "InputError",
    "ModelRequest",
    "Page",
    "PullRequest",
    "StoreError",
    "ThreadStatus",
    "ToolCall",
    "Turn",
    "TurnfeedError",
    "Usage",
    "UsageReport",
    "Wake",
]
