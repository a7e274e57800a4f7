"""Times are epoch milliseconds inside turnfeed, and ISO 8601 in UTC outside it."""

from __future__ import annotations

import time
from datetime import UTC, datetime

_YEAR_9000 = 221_845_392_000_000


def now() -> int:
    return time.time_ns() // 1_000_000


def from_iso(value: object) -> int | None:
    """The time that a host wrote, or None for anything else."""
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    at = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    return at if 0 <= at < _YEAR_9000 else None


def to_datetime(at: int | None) -> datetime | None:
    return None if at is None else datetime.fromtimestamp(at / 1000, UTC)


def to_iso(at: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at // 1000)) + f".{at % 1000:03}Z"
