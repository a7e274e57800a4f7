"""`turnfeed install`, and the command line and report that `uninstall` shares."""

import argparse
from collections.abc import Callable

from ..install.change import Change, install
from ..install.command import is_temporary
from ..install.entries import differences
from ..install.hook_host import HookHost
from ..install.hosts import HOSTS
from ..model.errors import TurnfeedError
from ..model.text import printable, warn
from .arguments import command_parser


def main(argv: list[str]) -> int:
    status = edit_hosts("install", argv, install, done="hooks added to", idle="hooks already in")
    if is_temporary():
        print("This turnfeed is in a cache, and the hooks end with it: use `uv tool install` or pip.")
    if status == 0:
        print("Restart any open conversation; `turnfeed doctor` then checks the hooks.")
    return status


def add_host_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", choices=HOSTS, action="append", help="only this host (default: both)")


def chosen_hosts(options: argparse.Namespace) -> list[HookHost]:
    return [host for name, host in HOSTS.items() if name in (options.host or HOSTS)]


def edit_hosts(
    name: str, argv: list[str], edit: Callable[[HookHost, str, bool], Change], done: str, idle: str
) -> int:
    parser = command_parser(name)
    add_host_option(parser)
    parser.add_argument(
        "--scope",
        choices=("user", "project"),
        default="user",
        help="your settings (default), or those of the project in this folder",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the changes, and make none")
    options = parser.parse_args(argv)

    status = 0
    for host in chosen_hosts(options):
        try:
            change = edit(host, options.scope, options.dry_run)
        except TurnfeedError as error:
            # One host's broken settings need not keep the other waiting.
            warn(str(error))
            status = 1
            continue
        if change.changed and options.dry_run:
            lines = [
                f"{host.title}: would change {change.path}",
                *(f"  {line}" for line in differences(change.before, change.after, host)),
            ]
        else:
            lines = [f"{host.title}: {done if change.changed else idle} {change.path}"]
        if change.backup:
            lines.append(f"  backup: {change.backup}")
        print(printable("\n".join(lines + [f"  {note}" for note in change.notes])))
    return status
