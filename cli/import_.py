"""turnfeed import"""

import os

from ..model.errors import InputError
from ..model.text import json_line
from ..receipts.discovery import HOSTS, roots
from ..receipts.erasure import GONE
from ..receipts.markers import write_marker
from ..receipts.paths import reads_only, store_home
from ..runs.costs import refresh_costs
from ..runs.search import refresh_index
from ..runs.selection import real_path
from .arguments import command_parser
from .reports import caught_up


def main(argv: list[str]) -> int:
    parser = command_parser("import")
    parser.add_argument("folders", metavar="DIR", nargs="*", help="another folder like ~/.claude or ~/.codex")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    arguments = parser.parse_args(argv)
    homes = [(host, real_path(folder)) for folder in arguments.folders for host in _hosts_of(folder)]
    for host, folder in () if reads_only() else homes:
        write_marker(store_home(), "home", host=host, path=folder)
    with caught_up(refresh_costs, refresh_index, must_write=True) as store:
        runs, threads = store.rows(
            f"""SELECT count(*), count(DISTINCT r.thread) FROM runs r JOIN threads t ON t.id = r.thread
            WHERE r.status NOT IN {GONE} AND NOT t.hidden"""
        )[0]
        skipped = store.value("SELECT coalesce(sum(skipped), 0) FROM sources")
    if arguments.json:
        print(
            json_line(
                {"schema": "turnfeed.import.v1", "runs": runs, "threads": threads, "skipped_lines": skipped}
            )
        )
    else:
        print(f"The store is up to date. Runs: {runs:,}. Threads: {threads:,}.")
        if skipped:
            print(f"Damaged lines skipped: {skipped:,}. `turnfeed doctor` names their files.")
    return 0


def _hosts_of(folder: str) -> list[str]:
    if not os.path.isdir(real_path(folder)):
        raise InputError("no such folder", folder)
    hosts = [host for host in HOSTS if any(map(os.path.isdir, roots(host, real_path(folder))))]
    if not hosts:
        raise InputError(
            "not a host's config folder: it has no projects/, sessions/ or archived_sessions/", folder
        )
    return hosts
