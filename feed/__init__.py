"""The reader library: `Feed(project).read()`, `.wait()` and `.follow()`."""

from typing import TYPE_CHECKING

from ..model.errors import Cancelled, ConfigError, CursorError, InputError, StoreError, TurnfeedError
from ._feed import Feed
from ._results import Page, Turn, Wake

if TYPE_CHECKING:
    from ..model.run import AgentRun, ToolCall, Usage
    from ._event import Event
else:

    def __getattr__(name: str) -> object:
        """Follow's types load on first use, so that `observer-read` starts without them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ..model import run
        from . import _event

        return getattr(_event if name == "Event" else run, name)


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
