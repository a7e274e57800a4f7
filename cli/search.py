"""turnfeed search"""

from ..runs.costs import refresh_costs
from ..runs.search import matching, refresh_index, snippet
from .arguments import command_parser
from .listing import add_listing, list_runs
from .reports import caught_up


def main(argv: list[str]) -> int:
    parser = command_parser("search")
    parser.add_argument(
        "words", metavar="WORDS", nargs="+", help="a run must hold them all; put -- before a dash"
    )
    add_listing(parser)
    arguments = parser.parse_args(argv)
    words = " ".join(arguments.words).split()
    if not words:
        parser.error("there are no words to search for")
    with caught_up(refresh_costs, refresh_index) as store:
        found = matching(store, words)
        list_runs(store, arguments, found, "MATCH", lambda run: snippet([run.user, run.assistant], words))
    return 0
