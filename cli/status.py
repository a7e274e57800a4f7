"""turnfeed status"""

import argparse

from ..feed._board import Board
from ..receipts.paths import reads_only, store_home
from .arguments import command_parser
from .filters import add_filters, check_before_waiting, selection_of
from .json_output import print_json
lazy from .status_table import print_statuses
lazy from .status_watch import watch


def main(argv: list[str]) -> int:
    arguments = _parser().parse_args(argv)
    selection = selection_of(arguments)
    with Board(store_home(), reads_only(), selection, lambda: None) as board:
        statuses = board.look()
        if not statuses:
            check_before_waiting(selection)
        if arguments.watch:
            return watch(board, as_json=arguments.json)
    if arguments.json:
        for status in statuses:
            print_json(status.to_json())
    else:
        print_statuses(statuses, selection)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("status")
    parser.add_argument("--watch", action="store_true", help="keep it up to date, until Ctrl-C")
    parser.add_argument("--json", action="store_true", help="one object a thread; with --watch, one a change")
    add_filters(parser)
    return parser
