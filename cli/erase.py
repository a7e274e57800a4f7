"""What forget and prune share: the count, the confirmation and the erasure."""

import argparse
import sys
from collections.abc import Callable

from ..model.errors import InputError
from ..receipts import set_aside
from ..receipts.store import Store
from ..runs.forget import Erasure, carry_out
from .reports import caught_up


def add_confirmation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say how many runs would be erased")
    parser.add_argument("--yes", action="store_true", help="do not ask")


def erase(arguments: argparse.Namespace, choose: Callable[[Store], Erasure]) -> int:
    with caught_up(must_write=True) as store:
        erasure = choose(store)
        runs = f"{len(erasure.runs):,} run{'s' * (len(erasure.runs) != 1)}"
        if arguments.dry_run:
            print(f"Would erase {runs}.")
            return 0
        if not arguments.yes and not _confirmed(runs):
            print("Nothing was erased.")
            return 1
        set_aside.delete(store)
        carry_out(store, erasure)
        print(f"Erased {runs}. The hosts' own files are untouched.")
    return 0


def _confirmed(runs: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError(f"this would erase {runs}, and there is no terminal to ask on; add --yes")
    print(f"Erase {runs} for good? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
