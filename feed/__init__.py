"""The reader library: `Feed(project).read()`, `.wait()`, `.follow()`, `.runs()` and the other reports."""

from typing import TYPE_CHECKING

from ..model.errors import Cancelled, ConfigError, CursorError, InputError, StoreError, TurnfeedError
from ._feed import Feed
from ._results import Page, Turn, Wake

if TYPE_CHECKING:
    from ..model.run import AgentRun, Commit, FileChange, ModelRequest, PullRequest, ToolCall, Usage
    from ..model.status import ThreadStatus
    from ..runs.usage import UsageReport
    from ._event import Event
else:

    def __getattr__(name: str) -> object:
        """The runs' types load on first use, so that `observer-read` starts without them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ..model import run, status
        from ..runs import usage
        from . import _event

        return getattr({"Event": _event, "ThreadStatus": status, "UsageReport": usage}.get(name, run), name)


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
