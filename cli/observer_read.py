"""usage: turnfeed observer-read --project ABS [--after-cursor C] [--through-cursor C]
                              [--page-token T] [--limit 1..100] --json

Print one page of a project's completed turns.

example:
  turnfeed observer-read --project "$PWD" --limit 1 --json
"""

from ..feed._results import READ_SCHEMA
from ..model.errors import StoreError, StoreTooNew
from ..model.text import json_line
from .options import OptionError, wants_help
from .wire import number, project_feed, report_failure, wire_options


def main(argv: list[str]) -> int:
    if wants_help(argv, __doc__):
        return 0
    options = wire_options(argv, (), ("--after-cursor", "--through-cursor", "--page-token", "--limit"))
    after, through, token = map(options.get, ("--after-cursor", "--through-cursor", "--page-token"))
    limit = number(options, "--limit", 10, 100)
    if token is not None and None in (after, through):
        raise OptionError("--page-token needs --after-cursor and --through-cursor")
    page = project_feed(options).read(after, through=through, page_token=token, limit=limit)
    print(json_line(page.to_json()))
    return 0


def report(error: BaseException) -> int:
    codes = {StoreTooNew: "DB_SCHEMA", StoreError: "DB_IO", OSError: "DB_IO"}
    return report_failure(error, READ_SCHEMA, codes, "E_OBSERVER_READ_")
