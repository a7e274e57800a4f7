"""The types of options that several of `Feed`'s methods take."""

import os
from datetime import datetime
from typing import Protocol, TypedDict


class Signal(Protocol):
    """Anything like a `threading.Event`."""

    def is_set(self) -> bool: ...


class Filters(TypedDict, total=False):
    """`since` is inclusive, and `until` exclusive. `repo` is a folder or a remote's URL."""

    repo: str | os.PathLike[str] | None
    thread: str | None
    host: str | None
    branch: str | None
    machine: str | None
    since: datetime | None
    until: datetime | None
