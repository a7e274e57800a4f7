"""turnfeed export"""

import sys

from ..runs.costs import refresh_costs
from ..runs.export import WRITERS
from ..runs.load import load_runs
from ..runs.portable import export_lines
from ..runs.queries import find_runs
from . import export_otlp
from .arguments import command_parser
from .filters import add_filters, selection_of
from .json_output import print_json
from .reports import caught_up


def main(argv: list[str]) -> int:
    parser = command_parser("export")
    formats = ("jsonl", *WRITERS)
    parser.add_argument("--format", choices=formats, help="what to print, oldest run first (default: jsonl)")
    parser.add_argument("--json", dest="format", action="store_const", const="jsonl", help="--format jsonl")
    export_otlp.add_arguments(parser)
    add_filters(parser)
    arguments = parser.parse_args(argv)
    if arguments.otlp is not None:
        if arguments.format:
            parser.error("--format does not go with --otlp")
        return export_otlp.export(arguments, selection_of(arguments))
    if arguments.follow or arguments.include_text:
        parser.error("--follow and --include-text need --otlp")
    with caught_up(refresh_costs) as store:
        oldest_first = reversed(find_runs(store, selection_of(arguments)))
        if arguments.format in (None, "jsonl"):
            for line in export_lines(store, oldest_first):
                print_json(line)
        else:
            WRITERS[arguments.format](load_runs(store, oldest_first), sys.stdout)
    return 0
