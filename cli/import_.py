"""turnfeed import"""

import os
import sys
from collections import Counter

from .. import hosts
from ..model.errors import InputError
from ..model.paths import native, storable
from ..model.text import json_line, warn
from ..receipts.discovery import may_be_home
from ..receipts.folders import typed_path
from ..receipts.health import totals
from ..receipts.imports import KEPT_OUT, KNOWN, NEW, OUTCOMES, UPDATED
from ..receipts.markers import write_marker
from ..receipts.paths import reads_only, store_home
from ..receipts.store import Store
from ..runs.costs import refresh_costs
from ..runs.search import refresh_index
from .arguments import command_parser
from .filters import named
from .reports import caught_up, progress_bar
lazy from ..runs.export_files import read_export
lazy from ..runs.importing import Importer

_STDIN = "-"
_REJECTED = "rejected_lines"
_MOST_NAMED = 100


def main(argv: list[str]) -> int:
    parser = command_parser("import")
    parser.add_argument(
        "paths",
        metavar="FILE",
        nargs="*",
        type=named,
        help="what `turnfeed export` wrote, - for stdin, or another folder like ~/.claude or ~/.codex",
    )
    parser.add_argument(
        "--machine", metavar="NAME", type=named, default="unknown", help="for the runs that name no machine"
    )
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    arguments = parser.parse_args(argv)
    paths = [path if path == _STDIN else os.path.expanduser(path) for path in dict.fromkeys(arguments.paths)]
    files = [_checked(path) for path in paths if path == _STDIN or not os.path.isdir(path)]
    homes = [(host, typed_path(path)) for path in paths if path not in files for host in _hosts_of(path)]
    for host, folder in () if reads_only() else homes:
        write_marker(store_home(), "home", host=host, path=folder)
    # The hosts' own files go first, so that an export adds only what they lack.
    with caught_up(refresh_costs, refresh_index, must_write=True) as store:
        counts = _import(store, files, storable(arguments.machine)) if files else Counter()
        refresh_costs(store)
        refresh_index(store)
        found = totals(store)
    if arguments.json:
        imported = {"imported": {name: counts[name] for name in (*OUTCOMES, _REJECTED)}} if files else {}
        print(json_line({"schema": "turnfeed.import.v1", **found._asdict(), **imported}))
        return int(counts[_REJECTED] > 0)
    if files:
        _print_counts(counts)
    print(f"The store is up to date. Runs: {found.runs:,}. Threads: {found.threads:,}.")
    if found.skipped_lines:
        print(f"Damaged lines skipped: {found.skipped_lines:,}. `turnfeed doctor` names their files.")
    if found.unread_files:
        print(f"Files skipped, as they cannot be read: {found.unread_files:,}. `turnfeed doctor` says why.")
    return int(counts[_REJECTED] > 0)


def _import(store: Store, files: list[str], machine: str) -> Counter[str]:
    importer, rejected = Importer(store, machine), 0
    size = sum(os.path.getsize(path) for path in files if path != _STDIN)
    with progress_bar("Importing", size) as progress:
        for path in files:
            name, problems = "stdin" if path == _STDIN else path, 0
            with open(0 if path == _STDIN else path, "rb", closefd=path != _STDIN) as file:
                for line in read_export(file):
                    if line.run:
                        importer.add(line.run, line.size)
                    elif (problems := problems + 1) <= _MOST_NAMED:
                        warn(f"{name}:{line.number}: {line.problem}")
                    progress(line.size)
            if problems > _MOST_NAMED:
                warn(f"{name}: {problems - _MOST_NAMED:,} more lines were rejected")
            rejected += problems
        importer.finish()
    return importer.outcomes + Counter({_REJECTED: rejected})


def _print_counts(counts: Counter[str]) -> None:
    print(f"New runs: {counts[NEW]:,}. Updated: {counts[UPDATED]:,}. Here already: {counts[KNOWN]:,}.")
    if counts[KEPT_OUT]:
        print(f"Left out, as forgotten or excluded here: {counts[KEPT_OUT]:,}.")
    if counts[_REJECTED]:
        print(f"Lines rejected: {counts[_REJECTED]:,}.")


def _checked(path: str) -> str:
    """So that a mistake in the last name is known before the first file is read."""
    if path == _STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(
                "- reads an export from a pipe, as in `ssh laptop turnfeed export | turnfeed import -`"
            )
    elif not os.access(path, os.R_OK):
        raise InputError("it may not be read" if os.path.exists(path) else "no such folder or file", path)
    return path


def _hosts_of(folder: str) -> list[str]:
    home = native(typed_path(folder))
    found = [host for host in hosts.NAMES if may_be_home(host, home)]
    if not found:
        names = ", ".join(f"{root}/" for host in hosts.NAMES for root in hosts.host_named(host).roots)
        advice = "for exports, name the files"
        raise InputError(f"not a host's config folder: it has no thread in {names}; {advice}", folder)
    return found
