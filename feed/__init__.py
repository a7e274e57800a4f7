"""The reader library: `Feed(project).read()`, `.wait()` and `.follow()`."""

from ..model.errors import Cancelled, ConfigError, CursorError, InputError, StoreError, TurnfeedError
from ..model.run import AgentRun, ToolCall, Usage
from ._feed import Feed
from ._results import Event, Page, Turn, Wake

__all__ = [
    "AgentRun",
    "Cancelled",
    "ConfigError",
    "CursorError",
    "Event",
    "Feed",
    "InputError",
    "Page",
    "StoreError",
    "ToolCall",
    "Turn",
    "TurnfeedError",
    "Usage",
    "Wake",
]
