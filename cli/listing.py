"""How log and search print the runs that they find."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

from ..model.run import AgentRun
from ..receipts.opening import empty_store, open_unchanged
from ..receipts.paths import store_home
from ..receipts.store import Store
from ..runs.export import write_jsonl
from ..runs.load import load_runs
from ..runs.queries import find_runs
from ..runs.selection import Selection
from .arguments import positive_int
from .filters import add_filters, selection_of
from .tables import print_table, run_cells

_TABLE_ROWS = 20
_FIRST_STEPS = """The store is empty. Give an agent a prompt, or try:
  turnfeed demo          see it work, with no agent
  turnfeed doctor        check that the agents' files are found
  turnfeed import FILE   read another machine's export"""


def add_listing(parser: argparse.ArgumentParser) -> None:
    limit = f"at most N runs (default: {_TABLE_ROWS} in a table, all as JSON)"
    parser.add_argument("--limit", metavar="N", type=positive_int, help=limit)
    parser.add_argument("--json", action="store_true", help="print one AgentRun a line")
    add_filters(parser)


def print_nothing_found(what: str) -> None:
    """With a next step, if that is because the store is empty."""
    with open_unchanged(store_home()) or empty_store(store_home()) as store:
        is_empty = not find_runs(store, Selection(), limit=1)
    print(f"No {what} found.")
    if is_empty:
        print(_FIRST_STEPS)


def list_runs(
    store: Store,
    arguments: argparse.Namespace,
    among: list[int] | None,
    title: str,
    text: Callable[[AgentRun], str],
) -> None:
    limit = arguments.limit or (None if arguments.json else _TABLE_ROWS + 1)
    found = find_runs(store, selection_of(arguments), among=among, limit=limit)
    if arguments.json:
        write_jsonl(load_runs(store, found), sys.stdout)
    elif not found:
        print_nothing_found("runs")
    else:
        shown = found[: arguments.limit or _TABLE_ROWS]
        rows = [(*run_cells(run), text(run)[:500]) for run in load_runs(store, shown)]
        header = ("RUN", "WHEN", "HOST", "PROJECT", "STATUS", "TOKENS", "EST. COST", title)
        print_table(header, rows, numeric=("TOKENS", "EST. COST"))
        if shown != found:
            print("There are older runs; --limit N shows more.")
