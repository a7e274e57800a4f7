"""turnfeed follow"""

import argparse
import math
import os
import sys
import time

from ..feed import Event, Feed
from ..feed._event import ENDINGS, LIVE
from ..model.clock import now, to_iso
from ..model.dates import to_datetime
from ..model.errors import TIMED_OUT, TurnfeedError
from ..model.text import json_line, warn
from .arguments import command_parser, positive_int, seconds, some_of
from .filters import add_filters, check_before_waiting, named, selection_of
from .hand_over import hand_over
from .json_output import print_json
from .status_table import need
from .stopping import Stopped
from .tables import clip, line_width, local_time, one_line, run_cells


def main(argv: list[str]) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    resuming = arguments.from_start or arguments.cursor_file
    if (arguments.after is not None and resuming) or (arguments.print_cursor and resuming):
        parser.error("--after and --print-cursor go with neither --from-start nor --cursor-file")
    if sys.__stdout__ is None and not arguments.exec:
        raise TurnfeedError("stdout is closed, so the events would be lost")
    deadline = time.monotonic() + (math.inf if arguments.timeout is None else arguments.timeout)
    feed = Feed(arguments.project and os.path.expanduser(arguments.project))
    if arguments.print_cursor:
        print(feed.follow_cursor())
        return 0
    events = feed.follow(
        arguments.after,
        events=arguments.events,
        from_start=arguments.from_start,
        cursor_file=arguments.cursor_file,
        wait=not arguments.no_wait,
        limit=arguments.limit,
        timeout=arguments.timeout,
        repo=arguments.repo,
        thread=arguments.thread,
        host=arguments.host,
        branch=arguments.branch,
        machine=arguments.machine,
        since=to_datetime(arguments.since),
        until=to_datetime(arguments.until),
    )
    check_before_waiting(selection_of(arguments))
    try:
        for event in events:
            if arguments.exec:
                _hand_over(event, arguments.exec, deadline)
            elif arguments.json:
                print_json(event.to_json(), flush=True)
            else:
                print(_line(event), flush=True)
    except TimeoutError:
        warn(f"timed out after {arguments.timeout:g} s")
        return TIMED_OUT
    except Stopped as stopped:
        return stopped.status
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("follow")
    add = parser.add_argument
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--after", metavar="CURSOR", help="resume past this cursor")
    start.add_argument("--print-cursor", action="store_true", help="print a cursor for this moment, and exit")
    add("--cursor-file", metavar="FILE", type=named, help="resume from this file, and keep it up to date")
    add("--from-start", action="store_true", help="begin with all history, unless the cursor file says where")
    add(
        "--events",
        metavar="LIST",
        type=some_of(ENDINGS + LIVE),
        help=f"some of {', '.join(ENDINGS + LIVE)}; by default all but the last two",
    )
    add("--json", action="store_true", help='print {"event", "cursor", "run"} lines')
    add(
        "--exec",
        metavar="COMMAND",
        type=named,
        help="give each JSON line to this shell command; stop if it fails",
    )
    add("--no-wait", action="store_true", help="exit after what is there")
    add("--limit", metavar="N", type=positive_int, help="exit after N events")
    add("--timeout", metavar="S", type=seconds, help=f"exit with status {TIMED_OUT} after S seconds")
    add_filters(parser)
    return parser


def _hand_over(event: Event, command: str, deadline: float) -> None:
    if status := hand_over(json_line(event.to_json()), command, deadline):
        raise TurnfeedError(
            f"the command exited with {status} on run {event.run.id[:10]}; the cursor stays before it"
        )


def _line(event: Event) -> str:
    run = event.run
    id, when, host, project, _, _, cost = map(one_line, run_cells(run))
    said = (run.user, run.error or run.assistant)
    if event.event == "waiting":
        when, texts = local_time(to_iso(now())), one_line(need(event.waiting_for, event.tool_call)[:500])
    else:
        texts = " → ".join(
            clip(one_line(text[:500]), 60) for text in said[: 1 if event.event == "started" else 2]
        )
    return clip(
        f"{when}  {event.event:11}  {id}  {host:6}  {project}  {cost}  {texts}", max(line_width(), 120)
    )
