"""turnfeed prune"""

from ..runs.forget import older_than
from .arguments import command_parser
from .erase import add_confirmation, erase
from .filters import start_of_what_is_kept


def main(argv: list[str]) -> int:
    parser = command_parser("prune")
    parser.add_argument(
        "--before",
        metavar="DATE",
        type=start_of_what_is_kept,
        required=True,
        help="a local date, or an age: 90d",
    )
    add_confirmation(parser)
    arguments = parser.parse_args(argv)
    return erase(arguments, lambda store: older_than(store, arguments.before))
