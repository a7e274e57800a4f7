"""turnfeed forget"""

from ..runs import forget
from .arguments import command_parser
from .erase import add_confirmation, erase
from .filters import named


def main(argv: list[str]) -> int:
    parser = command_parser("forget")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--project", metavar="DIR", type=named, help="all runs so far in this folder or below it"
    )
    what.add_argument("--thread", metavar="ID", type=named, help="all runs so far of this thread")
    what.add_argument("--run", metavar="ID", type=named, help="one run, with its sub-agents")
    add_confirmation(parser)
    arguments = parser.parse_args(argv)
    choose = (
        forget.of_project if arguments.project else forget.of_thread if arguments.thread else forget.of_run
    )
    return erase(
        arguments, lambda store: choose(store, arguments.project or arguments.thread or arguments.run)
    )
