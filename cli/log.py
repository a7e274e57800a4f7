"""turnfeed log"""

from ..runs.costs import refresh_costs
from ..runs.queries import editors_of, readers_of
from .arguments import command_parser
from .filters import named
from .listing import add_listing, list_runs
from .reports import caught_up


def main(argv: list[str]) -> int:
    parser = command_parser("log")
    parser.add_argument(
        "--file", metavar="PATH", type=named, help="runs that edited this file, in any worktree"
    )
    parser.add_argument("--read", metavar="ID", help="runs that read this record through mcp-proxy")
    add_listing(parser)
    arguments = parser.parse_args(argv)
    with caught_up(refresh_costs) as store:
        among = None if arguments.file is None else editors_of(store, arguments.file)
        if arguments.read is not None:
            readers = readers_of(store, arguments.read)
            among = readers if among is None else list(set(among) & set(readers))
        list_runs(store, arguments, among, "PROMPT", lambda run: run.user or f"({run.trigger})")
    return 0
