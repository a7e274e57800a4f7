"""`turnfeed export --otlp URL`."""

import argparse
import os
import random
import time

from ..model.dates import to_datetime
from ..model.errors import CursorError, CursorFileInUse, TurnfeedError
from ..model.text import digest, warn
from ..receipts.folders import plain_remote
from ..receipts.opening import open_store
from ..receipts.paths import store_home
from ..runs.costs import refresh_costs
from ..runs.places import names_a_remote
from ..runs.queries import by_prefix, find_runs
from ..runs.selection import Selection
from .filters import check_before_waiting
from .reports import caught_up
lazy from ..feed import Feed
lazy from ..runs.collector import Collector, Delivery, Unavailable
lazy from ..runs.otlp import Traces

_LONGEST_PAUSE = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("OpenTelemetry")
    group.add_argument("--otlp", metavar="URL", help="send the runs as traces to this OTLP/HTTP collector")
    group.add_argument("--follow", action="store_true", help="with --otlp: go on sending runs as they end")
    group.add_argument(
        "--include-text", action="store_true", help="with --otlp: send prompts, answers and tools' text too"
    )


def export(arguments: argparse.Namespace, selection: Selection) -> int:
    collector = Collector(arguments.otlp)
    with caught_up(refresh_costs, must_write=arguments.follow) as store:
        if not arguments.follow:
            traces = Traces(store, include_text=arguments.include_text)
            oldest_first = reversed(find_runs(store, selection))
            _report(collector.send(span for run in oldest_first for span in traces.of(run)))
    if arguments.follow:
        check_before_waiting(selection)
        _follow(collector, selection, arguments.include_text)
    return 0


def _report(delivery: Delivery) -> None:
    if complaint := delivery.complaint():
        if delivery.rejected:
            raise TurnfeedError(complaint)
        warn(complaint)


def _follow(collector: Collector, selection: Selection, include_text: bool) -> None:
    # Times are left out: `--since 7d` is another moment at each start.
    folders = [selection.project and _real(selection.project), selection.repo and _repository(selection.repo)]
    # Without these two, the name is the one that a release without them gave its cursor.
    newer = (selection.branch, selection.machine) if selection.branch or selection.machine else ()
    key = digest(repr((collector.url, folders, selection.thread, selection.host, include_text, *newer)))
    cursor = os.path.join(store_home(), f"otlp-{key[:16]}.cursor")
    since, until = to_datetime(selection.since), to_datetime(selection.until)
    while True:
        try:
            for event in Feed(folders[0]).follow(
                from_start=True,
                cursor_file=cursor,
                repo=selection.repo,
                thread=selection.thread,
                host=selection.host,
                branch=selection.branch,
                machine=selection.machine,
                since=since,
                until=until,
            ):
                # A run that the collector rejects must not hold up those after it.
                if complaint := _send_when_available(collector, event.run.id, include_text).complaint():
                    warn(f"run {event.run.id[:10]}: {complaint}")
        except CursorFileInUse:
            raise
        except CursorError:
            # The store was rebuilt or pruned. The ids are stable, so starting over is safe.
            os.remove(cursor)


def _real(folder: str) -> str:
    return os.path.realpath(os.path.expanduser(folder))


def _repository(name: str) -> str:
    """A name for it that is the same from every working folder."""
    with open_store(store_home()) as store:
        is_remote = names_a_remote(store, name)
    return plain_remote(name) if is_remote else _real(name)


def _send_when_available(collector: Collector, id: str, include_text: bool) -> Delivery:
    backoff = 1
    while True:
        try:
            # Read anew each time: the run may be forgotten while the collector is down.
            with open_store(store_home()) as store:
                rowid = by_prefix(store, id, forgotten_too=True)
                return collector.send(Traces(store, include_text=include_text).of(rowid))
        except Unavailable as error:
            # The jitter keeps a team's machines from all coming back at once.
            pause = max(error.retry_after, backoff * random.uniform(0.8, 1.2))
            warn(f"{error}; trying again in {pause:.0f} s")
            time.sleep(pause)
            backoff = min(backoff * 2, _LONGEST_PAUSE)
