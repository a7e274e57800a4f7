"""How log and search print the runs that they find."""

import argparse
from collections.abc import Callable, Iterable

from ..model.run import AgentRun
from ..receipts.opening import empty_store, open_unchanged
from ..receipts.paths import store_home
from ..runs.queries import find_runs
from ..runs.selection import Selection
from .arguments import positive_int
from .filters import add_filters
from .json_output import print_json
from .tables import print_table, run_cells

TABLE_ROWS = 20
_FIRST_STEPS = """The store is empty. Give an agent a prompt, or try:
  turnfeed demo          see it work, with no agent
  turnfeed doctor        check that the agents' files are found
  turnfeed import FILE   read another machine's export"""


def add_listing(parser: argparse.ArgumentParser) -> None:
    limit = f"at most N runs (default: {TABLE_ROWS} in a table, all as JSON)"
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


def limit_of(arguments: argparse.Namespace) -> int | None:
    """One run more than a table shows tells that there are older ones."""
    return arguments.limit or (None if arguments.json else TABLE_ROWS + 1)


def list_runs(
    runs: Iterable[AgentRun], arguments: argparse.Namespace, title: str, text: Callable[[AgentRun], str]
) -> None:
    if arguments.json:
        for run in runs:
            print_json(run.to_json())
    elif rows := [(*run_cells(run), text(run)[:500]) for run in runs]:
        shown = rows[: arguments.limit or TABLE_ROWS]
        header = ("RUN", "WHEN", "HOST", "PROJECT", "STATUS", "TOKENS", "EST. COST", title)
        print_table(header, shown, numeric=("TOKENS", "EST. COST"))
        if len(shown) < len(rows):
            print("There are older runs; --limit N shows more.")
    else:
        print_nothing_found("runs")
