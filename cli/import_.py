"""turnfeed import"""

import os

from .. import hosts
from ..model.errors import InputError
from ..model.paths import native
from ..model.text import json_line
from ..receipts.discovery import roots
from ..receipts.folders import typed_path
from ..receipts.health import totals
from ..receipts.markers import write_marker
from ..receipts.paths import reads_only, store_home
from ..runs.costs import refresh_costs
from ..runs.search import refresh_index
from .arguments import command_parser
from .reports import caught_up


def main(argv: list[str]) -> int:
    parser = command_parser("import")
    parser.add_argument("folders", metavar="DIR", nargs="*", help="another folder like ~/.claude or ~/.codex")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    arguments = parser.parse_args(argv)
    homes = [(host, typed_path(folder)) for folder in arguments.folders for host in _hosts_of(folder)]
    for host, folder in () if reads_only() else homes:
        write_marker(store_home(), "home", host=host, path=folder)
    with caught_up(refresh_costs, refresh_index, must_write=True) as store:
        found = totals(store)
    if arguments.json:
        print(json_line({"schema": "turnfeed.import.v1", **found._asdict()}))
        return 0
    print(f"The store is up to date. Runs: {found.runs:,}. Threads: {found.threads:,}.")
    if found.skipped_lines:
        print(f"Damaged lines skipped: {found.skipped_lines:,}. `turnfeed doctor` names their files.")
    if found.unread_files:
        print(f"Files skipped, as they cannot be read: {found.unread_files:,}. `turnfeed doctor` says why.")
    return 0


def _hosts_of(folder: str) -> list[str]:
    home = native(typed_path(folder))
    if not os.path.isdir(home):
        raise InputError("no such folder", folder)
    found = [host for host in hosts.NAMES if any(os.path.isdir(native(root)) for root in roots(host, home))]
    if not found:
        names = ", ".join(f"{root}/" for host in hosts.NAMES for root in hosts.host_named(host).roots)
        raise InputError(f"not a host's config folder: it has none of {names}", folder)
    return found
