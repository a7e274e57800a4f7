"""The options that narrow reports and follow."""

import argparse
import re
from datetime import date, datetime, timedelta

from ..model.clock import now
from ..model.text import warn
from ..receipts.opening import empty_store, open_unchanged
from ..receipts.paths import store_home
from ..runs.filter_checks import NoMatch
from ..runs.prices import QUARTER_MS
from ..runs.selection import Selection

_DAYS_AGO = {"today": 0, "yesterday": 1}
_UNIT_MS = {"m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 7 * 86_400_000}


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    group.add_argument(
        "--project", metavar="DIR", type=named, help="threads started in this folder or below it"
    )
    group.add_argument(
        "--repo",
        metavar="DIR",
        type=named,
        help="threads in any worktree or clone of this repository; also a URL",
    )
    group.add_argument("--thread", metavar="ID", type=named, help="one thread, by the host's id or its start")
    group.add_argument("--branch", metavar="NAME", type=named, help="runs on this git branch")
    group.add_argument("--machine", metavar="NAME", type=named, help="runs from this machine")
    group.add_argument(
        "--host",
        metavar="NAME",
        type=lambda value: named(value).lower(),
        help="claude, codex, goose, gemini...",
    )
    group.add_argument(
        "--since",
        metavar="DATE",
        type=start_of,
        help="a local date, today, yesterday, or an age: 30m, 12h, 7d, 2w",
    )
    group.add_argument("--until", metavar="DATE", type=_end_of, help="the same; the day itself is included")


def selection_of(arguments: argparse.Namespace) -> Selection:
    return Selection._make(getattr(arguments, name, None) for name in Selection._fields)


def check_before_waiting(selection: Selection) -> None:
    """For a command that waits for runs: a sure mistake is an error, and what may yet come a warning."""
    if not any(selection):
        return
    with open_unchanged(store_home()) or empty_store(store_home()) as store:
        for problem in selection.problems(store):
            if not isinstance(problem, NoMatch):
                raise problem
            warn(f"so far, {problem}")


def named(value: str) -> str:
    """An unset shell variable must not come to mean the working folder, or everything."""
    if not value:
        raise argparse.ArgumentTypeError("the value is empty")
    return value


def start_of(value: str, days_later: int = 0) -> int:
    if age := re.fullmatch(r"([0-9]{1,5})([mhdw])", value):
        moment = now() - int(age[1]) * _UNIT_MS[age[2]]
        # Usage is kept by the quarter of an hour. That is too coarse for minutes.
        return moment // QUARTER_MS * QUARTER_MS if int(age[1]) and age[2] != "m" else moment
    try:
        if value.lower() in _DAYS_AGO:
            day = date.fromtimestamp(now() / 1000) - timedelta(_DAYS_AGO[value.lower()])
        else:
            day = date.fromisoformat(value)
        day += timedelta(days_later)
        return round(datetime(day.year, day.month, day.day).timestamp() * 1000)
    except ValueError, OverflowError:
        raise argparse.ArgumentTypeError(
            f"{value!r} is neither a date (2027-01-31, today, yesterday) nor an age (30m, 12h, 7d, 2w)"
        ) from None


def start_of_what_is_kept(value: str) -> int:
    """Whoever means six months by 6m must not erase all but six minutes."""
    if re.fullmatch(r"[0-9]+m", value):
        raise argparse.ArgumentTypeError(f"{value!r} could be minutes or months; give hours, days or weeks")
    return start_of(value)


def _end_of(value: str) -> int:
    return start_of(value, days_later=1)
