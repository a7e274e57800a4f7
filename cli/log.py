"""turnfeed log"""

import os
import re

from ..runs.queries import STATUSES
from .arguments import command_parser, some_of
from .filters import named, selection_of
from .listing import add_listing, limit_of, list_runs
from .reports import reports


def main(argv: list[str]) -> int:
    parser = command_parser("log")
    parser.add_argument(
        "--file",
        metavar="PATH[:LINE]",
        type=named,
        help="runs that edited this file, in any worktree, or that wrote what is now this line",
    )
    parser.add_argument("--commit", metavar="SHA", type=named, help="the run that made this commit")
    parser.add_argument(
        "--status", type=some_of(STATUSES), action="extend", help=f"any of {', '.join(STATUSES)}"
    )
    parser.add_argument("--read", metavar="ID", help="runs that read this record through mcp-proxy")
    add_listing(parser)
    arguments = parser.parse_args(argv)
    file, line = _file_and_line(arguments.file)
    runs = reports().runs(
        selection_of(arguments),
        limit=limit_of(arguments),
        statuses=arguments.status,
        file=file,
        line=line,
        commit=arguments.commit,
        read=arguments.read,
    )
    list_runs(runs, arguments, "PROMPT", lambda run: run.user or f"({run.trigger})")
    return 0


def _file_and_line(typed: str | None) -> tuple[str | None, int | None]:
    """A column may follow the line, as in a compiler's messages."""
    if (
        typed
        and not os.path.exists(typed)
        and (place := re.fullmatch(r"(.+?):([0-9]{1,9})(:[0-9]+)?", typed))
    ):
        return place[1], int(place[2])
    return typed, None
