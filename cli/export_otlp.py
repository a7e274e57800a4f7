"""`turnfeed export --otlp URL`."""

from __future__ import annotations

import argparse
import os
import time
from typing import TYPE_CHECKING

from ..model.clock import to_datetime
from ..model.errors import CursorError
from ..model.text import digest, warn
from ..receipts.paths import store_home
from ..receipts.store import open_store
from ..runs.costs import refresh_costs
from ..runs.queries import by_prefix, find_runs
from ..runs.selection import Selection, real_path
from .reports import caught_up

if TYPE_CHECKING:
    from ..runs.otlp import Collector

_LONGEST_PAUSE = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("OpenTelemetry")
    group.add_argument("--otlp", metavar="URL", help="send the runs as traces to this OTLP/HTTP collector")
    group.add_argument("--follow", action="store_true", help="with --otlp: go on sending runs as they end")
    group.add_argument(
        "--include-text", action="store_true", help="with --otlp: send prompts, answers and tools' text too"
    )


def export(arguments: argparse.Namespace, selection: Selection) -> int:
    from ..runs.otlp import Collector, Traces

    collector = Collector(arguments.otlp)
    with caught_up(refresh_costs, must_write=arguments.follow) as store:
        if not arguments.follow:
            traces = Traces(store, include_text=arguments.include_text)
            collector.send(span for run in reversed(find_runs(store, selection)) for span in traces.of(run))
    if arguments.follow:
        _follow(collector, selection, arguments.include_text)
    return 0


def _follow(collector: Collector, selection: Selection, include_text: bool) -> None:
    from ..feed import Feed

    # Times are left out: `--since 7d` is another moment at each start.
    folders = [folder and real_path(folder) for folder in (selection.project, selection.repo)]
    key = digest(repr((collector.url, folders, selection.thread, selection.host, include_text)))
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
                since=since,
                until=until,
            ):
                _send_until_taken(collector, event.run.id, include_text)
        except CursorError:
            # The store was rebuilt or pruned. The ids are stable, so starting over is safe.
            os.remove(cursor)


def _send_until_taken(collector: Collector, id: str, include_text: bool) -> None:
    from ..runs.otlp import SendError, Traces

    pause = 1
    while True:
        try:
            # Read anew each time: the run may be forgotten while the collector is down.
            with open_store(store_home()) as store:
                rowid = by_prefix(store, id, forgotten_too=True)
                collector.send(Traces(store, include_text=include_text).of(rowid))
            return
        except SendError as error:
            warn(f"{error}; trying again in {pause} s")
            time.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)
