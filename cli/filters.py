"""The options that narrow reports and follow."""

from __future__ import annotations

import argparse
import re
from datetime import date, datetime, timedelta

from ..model.clock import now
from ..runs.prices import QUARTER_MS
from ..runs.selection import Selection

_UNIT_MS = {"h": 3_600_000, "d": 86_400_000, "w": 7 * 86_400_000}


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    group.add_argument(
        "--project", metavar="DIR", type=named, help="threads started in this folder or below it"
    )
    group.add_argument("--repo", metavar="DIR", type=named, help="threads in any worktree of this repository")
    group.add_argument("--thread", metavar="ID", type=named, help="one thread, by the host's id")
    group.add_argument("--host", type=str.lower, help="claude, codex, goose, gemini...")
    group.add_argument("--since", metavar="DATE", type=start_of, help="a local date, or an age: 12h, 7d, 2w")
    group.add_argument("--until", metavar="DATE", type=_end_of, help="the same; the day itself is included")


def selection_of(arguments: argparse.Namespace) -> Selection:
    return Selection._make(getattr(arguments, name) for name in Selection._fields)


def named(value: str) -> str:
    """An unset shell variable must not come to mean the working folder, or everything."""
    if not value:
        raise argparse.ArgumentTypeError("the value is empty")
    return value


def start_of(value: str, days_later: int = 0) -> int:
    if age := re.fullmatch(r"([0-9]{1,5})([hdw])", value):
        # Usage is kept by the quarter of an hour.
        return (now() - int(age[1]) * _UNIT_MS[age[2]]) // QUARTER_MS * QUARTER_MS if int(age[1]) else now()
    try:
        day = date.fromisoformat(value) + timedelta(days_later)
        return round(datetime(day.year, day.month, day.day).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"{value!r} is neither a date (2027-01-31) nor an age (7d)"
        ) from None


def _end_of(value: str) -> int:
    return start_of(value, days_later=1)
