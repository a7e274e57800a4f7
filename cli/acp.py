"""`turnfeed acp`."""

import os

from ..model.errors import ConfigError
from ..model.paths import storable
from ..model.text import warn
from ..receipts.config import Config, load_config
from ..receipts.paths import config_file
from ..recorder.child import hearing_stop_signals
from ..recorder.launch import Launch, exit_cause
from ..recorder.relay import Relay
from ..recorder.runtimes import NAMES, Runtime, find_runtime
from .arguments import command_parser


def main(argv: list[str]) -> int:
    parser = command_parser("acp")
    parser.usage = "turnfeed acp RUNTIME [-- ARGUMENT...]\n       turnfeed acp [--host HOST] -- COMMAND..."
    parser.add_argument(
        "runtime", nargs="?", metavar="RUNTIME", help=f"{', '.join(NAMES)}, or one in the config"
    )
    parser.add_argument("--host", default="", help="which agent COMMAND is, if its name does not show it")
    split = argv.index("--") if "--" in argv else len(argv)
    options, words = parser.parse_args(argv[:split]), argv[split + 1 :]
    if options.runtime:
        named = _named(options.runtime)
        runtime = named._replace(command=named.command + words, host=options.host or named.host)
    elif words:
        runtime = Runtime(storable(os.path.basename(words[0])) or "agent", words, {}, options.host)
    else:
        parser.error("name a runtime, or give a command after --")

    launch = Launch(runtime)
    relay = Relay(launch.tap.see)
    with hearing_stop_signals(relay.signal), launch:
        status = relay.run(launch.start())
        launch.cause = None if relay.dismissed(status) else exit_cause(status)
    return status


def _named(name: str) -> Runtime:
    try:
        return find_runtime(name, load_config(config_file()))
    except ConfigError as error:
        if name not in NAMES:
            raise
        # A mistake in the config stops the recording, but must not take the editor's agent away.
        warn(f"{error}; starting {name} as built in")
        return find_runtime(name, Config({}))
