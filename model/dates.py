"""Reads the times that hosts write. It is apart from the clock, which needs no `datetime`."""

from datetime import UTC, datetime

_YEAR_9000 = 221_845_392_000_000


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
