"""turnfeed search"""

from ..runs.search import snippet
from .arguments import command_parser
from .filters import selection_of
from .listing import add_listing, limit_of, list_runs
from .reports import reports


def main(argv: list[str]) -> int:
    parser = command_parser("search")
    parser.add_argument(
        "words", metavar="WORDS", nargs="+", help="starts of words that a run must hold; put -- before a dash"
    )
    add_listing(parser)
    arguments = parser.parse_args(argv)
    words = " ".join(arguments.words).split()
    if not words:
        parser.error("there are no words to search for")
    runs = reports().search(words, selection_of(arguments), limit=limit_of(arguments))
    list_runs(runs, arguments, "MATCH", lambda run: snippet(run, words))
    return 0
