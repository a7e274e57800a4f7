"""`turnfeed mcp-proxy`."""

import argparse
import os
from contextlib import closing

from ..recorder.child import Child, hearing_stop_signals
from ..recorder.proxy import ReadLog
from ..recorder.relay import Relay
from ..recorder.tap import Tap
from .arguments import command_parser


def main(argv: list[str]) -> int:
    parser = command_parser("mcp-proxy")
    parser.usage = "turnfeed mcp-proxy [--id-key KEY] -- SERVER..."
    add_id_key(parser)
    parser.add_argument("server", nargs="+", metavar="SERVER", help="the command that starts the server")
    options = parser.parse_args(argv)

    tap = Tap(ReadLog(options.id_key or ["id"]))
    relay = Relay(tap.see, patient=True)
    with hearing_stop_signals(relay.signal), closing(tap):
        # The server stays in our process group, where the agent expects to find it.
        return relay.run(Child(options.server, os.environ, own_group=False))


def add_id_key(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--id-key",
        action="append",
        default=[],
        metavar="KEY",
        help="the key that holds a row's id (default: id); if repeated, the first that a row has",
    )
