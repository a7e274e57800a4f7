"""The reader library: `Feed(project).read()`, `.wait()` and `.follow()`."""

from ..model.errors import Cancelled, ConfigError, CursorError, InputError, StoreError, TurnfeedError
from ._feed import Feed
from ._results import Page, Turn, Wake

__all__ = [
    "Cancelled",
    "ConfigError",
    "CursorError",
    "Feed",
    "InputError",
    "Page",
    "StoreError",
    "Turn",
    "TurnfeedError",
    "Wake",
]
