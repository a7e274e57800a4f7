"""turnfeed threads"""

from ..runs.costs import refresh_costs
from ..runs.threads import list_threads, short_names
from .arguments import command_parser, positive_int
from .filters import add_filters, selection_of
from .json_output import print_json
from .listing import TABLE_ROWS, print_nothing_found
from .reports import caught_up
from .tables import dollars, local_time, print_table, project_name

# Of a UUID, that takes in a dash, so `show` cannot mistake it for a run's id.
_ID_CHARACTERS = 13


def main(argv: list[str]) -> int:
    parser = command_parser("threads")
    limit = f"at most N threads (default: {TABLE_ROWS} in a table, all as JSON)"
    parser.add_argument("--limit", metavar="N", type=positive_int, help=limit)
    parser.add_argument("--json", action="store_true", help="print one thread a line")
    add_filters(parser)
    arguments = parser.parse_args(argv)
    most = arguments.limit or (None if arguments.json else TABLE_ROWS + 1)
    with caught_up(refresh_costs) as store:
        threads = list_threads(store, selection_of(arguments), most)
        shown = threads[: arguments.limit or TABLE_ROWS]
        names = short_names(store, [each.thread for each in shown], _ID_CHARACTERS)
    if arguments.json:
        for each in threads:
            print_json(each.to_json())
    elif not threads:
        print_nothing_found("threads")
    else:
        rows = [
            (
                *(name, local_time(each.last_active_at), each.host),
                *(project_name(each.project), f"{each.turns:,}"),
                dollars(each.cost_usd) + "+" * bool(each.cost_usd is not None and each.unpriced_models),
                each.title or each.first_prompt,
            )
            for name, each in zip(names, shown, strict=True)
        ]
        header = ("THREAD", "WHEN", "HOST", "PROJECT", "TURNS", "EST. COST", "TITLE")
        print_table(header, rows, numeric=("TURNS", "EST. COST"))
        if len(shown) < len(threads):
            print("There are older threads; --limit N shows more.")
    return 0
