"""`status --watch`: a live table on a terminal, and each change in turn anywhere else."""

import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
lazy import termios

lazy from rich.console import Console, Group, RenderableType
lazy from rich.live import Live
lazy from rich.text import Text

from ..feed._board import Board
from ..hosts.processes import is_running
from ..model.clock import now, to_iso
from ..model.errors import TurnfeedError
from ..model.status import ThreadStatus
from ..runs.selection import Selection
from .json_output import print_json
from .status_table import NUMERIC, nobody, print_statuses, table_of
from .stopping import Stopped, stoppable
lazy from .terminal import fitted_table

# How stale the ages in the table can get.
_AGE_SECONDS = 20


def watch(board: Board, *, as_json: bool) -> int:
    if sys.__stdout__ is None:
        raise TurnfeedError("stdout is closed, so there is nowhere to show it")
    try:
        with stoppable():
            if as_json:
                _print_changed_rows(board)
            elif sys.stdout.isatty():
                _draw(board)
            else:
                _print_changed_tables(board)
    except Stopped as stopped:
        return stopped.status
    return 0


def _print_changed_rows(board: Board) -> None:
    shown: dict[tuple[str, str], ThreadStatus] = {}
    for statuses in board.changes(_check_reader):
        before, shown = shown, {(status.host, status.thread): status for status in statuses}
        for key, status in before.items():
            # A thread that had no turn is not listed once it has exited.
            if key not in shown and status.pid and not (status.run and is_running(status.pid, "", 0)):
                gone = status._replace(state="exited", waiting_for=None, since=to_iso(now()), tool_call=None)
                print_json(gone._replace(pid=None, pane=None).to_json(), flush=True)
        for key, status in shown.items():
            if status != before.get(key):
                print_json(status.to_json(), flush=True)


def _print_changed_tables(board: Board) -> None:
    shown = None
    for statuses in board.changes(_check_reader):
        if statuses != shown:
            print_statuses(shown := statuses, board.selection)
            print(flush=True)


def _check_reader() -> bool:
    """With nothing to write, we would never learn that a pipe's reader has gone."""
    if hasattr(select, "poll"):
        poller = select.poll()
        poller.register(sys.stdout, 0)
        if any(event & (select.POLLERR | select.POLLHUP) for _, event in poller.poll(0)):
            raise BrokenPipeError
    return False


def _draw(board: Board) -> None:
    size, drawn_at, drawn = _size(), 0.0, None

    def is_outdated() -> bool:
        return _size() != size or time.monotonic() > drawn_at + _AGE_SECONDS

    with _no_echo(), Live(console=Console(), screen=True, auto_refresh=False) as live:
        for statuses in board.changes(is_outdated):
            size, drawn_at = _size(), time.monotonic()
            if (picture := (size, table_of(statuses, size.columns))) != drawn:
                live.console.size = size.columns, size.lines
                live.update(_fitted(statuses, board.selection, size.columns, size.lines), refresh=True)
                drawn = picture


def _size() -> os.terminal_size:
    """Not by LINES and COLUMNS, which do not follow a resize. Some terminals give no size at all."""
    size = os.get_terminal_size(1)
    return size if size.columns and size.lines else os.terminal_size((80, 24))


def _fitted(statuses: list[ThreadStatus], selection: Selection, width: int, height: int) -> RenderableType:
    if not statuses:
        return Text(nobody(selection))
    # The header may take two lines.
    room = len(statuses) if len(statuses) + 2 <= height else max(height - 3, 1)
    table = fitted_table(*table_of(statuses[:room], width), width, NUMERIC)
    return Group(table, Text(f"and {len(statuses) - room} more", "dim")) if room < len(statuses) else table


@contextmanager
def _no_echo() -> Iterator[None]:
    """Keys that are pressed meanwhile neither spoil the table nor reach the shell afterwards."""
    if sys.platform == "win32" or not (sys.stdin and sys.stdin.isatty()):
        yield
        return
    before, quiet = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        try:
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
        except termios.error:
            pass  # The terminal has hung up.
