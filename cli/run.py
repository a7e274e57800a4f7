"""`turnfeed run`."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress

from ..hosts.acp.prompt import Prompt
from ..install.command import launcher
from ..model.errors import TIMED_OUT, StoreError, TurnfeedError, UsageError
from ..model.run import AgentRun
from ..model.text import warn
from ..receipts.config import Config, load_config
from ..receipts.launches import scratch_store
from ..receipts.opening import open_unchanged
from ..receipts.paths import config_file, store_home
from ..receipts.store import Store
from ..receipts.stored_runs import find_run
from ..receipts.titles import refresh_titles
from ..recorder.child import hearing_stop_signals
from ..recorder.client import Client, Task, explain
from ..recorder.launch import Launch
from ..recorder.opencode_rules import asking_variables
from ..recorder.permissions import ALLOWABLE
from ..recorder.runtimes import NAMES, find_runtime
from ..runs.load import load_runs
from .arguments import command_parser, seconds, some_of
from .json_output import print_json
from .mcp_proxy import add_id_key
lazy from ..model.saved import Json

_INTERRUPTED = 3


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    config = load_config(config_file())
    runtime = find_runtime(options.runtime, config)
    text = sys.stdin.buffer.read().decode("utf-8", "replace") if options.prompt == "-" else options.prompt
    if not text.strip():
        raise UsageError("the prompt is empty")
    if len(dict(options.mcp)) < len(options.mcp):
        raise UsageError("two --mcp servers have the same name")

    launch = Launch(runtime)
    deadline = None if options.timeout is None else time.monotonic() + options.timeout
    try:
        launch.env |= asking_variables(runtime, launch.env, options.allow, dict(options.mcp), options.timeout)
    except subprocess.TimeoutExpired:
        return _timed_out(options.timeout)
    client = Client(launch, options.allow, stream=not options.json, ask=os.isatty(0) and os.isatty(2))
    servers = [_proxied(name, command, options.id_key, launch) for name, command in options.mcp]
    with hearing_stop_signals(client.signal), launch:
        client.run(Task(text, servers, options.mode, deadline), verbose=options.verbose)

    prompt = launch.recording.last
    if prompt and options.json:
        print_json(_run_of(prompt, launch.id, config).to_json())
    if client.stopped == TIMED_OUT:
        return _timed_out(options.timeout)
    if client.stopped or prompt is None:
        return client.stopped or 1
    if prompt.status == "failed":
        raise TurnfeedError(explain(prompt.host, (prompt.error or "").strip()[:2000], prompt.error_code))
    if prompt.status == "interrupted":
        warn(f"{prompt.host} stopped before it had finished")
        return _INTERRUPTED
    return 0


def _timed_out(seconds: float) -> int:
    warn(f"timed out after {seconds:g} s")
    return TIMED_OUT


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("run")
    add = parser.add_argument
    add("runtime", metavar="RUNTIME", help=f"{', '.join(NAMES)}, or one in the config")
    add("prompt", metavar="PROMPT", help="the prompt, or - to read it from stdin")
    add("--json", action="store_true", help="print the AgentRun instead of streaming the answer")
    add(
        "--allow",
        metavar="KIND,...",
        type=some_of(ALLOWABLE),
        action="extend",
        default=[],
        help=f"grant permission for tool calls of these kinds: {', '.join(ALLOWABLE)}",
    )
    add(
        "--timeout",
        metavar="S",
        type=seconds,
        help=f"cancel after S seconds, and exit with status {TIMED_OUT}",
    )
    add(
        "--mcp",
        metavar="NAME=COMMAND",
        type=_server,
        action="append",
        default=[],
        help="give the agent this MCP server, and record which rows it returns",
    )
    add_id_key(parser)
    add("--mode", help="the agent's session mode, which decides what it asks permission for")
    add("--verbose", action="store_true", help="show the agent's own stderr")
    return parser


def _server(value: str) -> tuple[str, list[str]]:
    name, _, line = value.partition("=")
    try:
        command = shlex.split(line)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"the command does not parse: {error}") from None
    if not command or not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise argparse.ArgumentTypeError("write NAME=COMMAND, with only letters, digits, _ and - in the name")
    # An agent passes over a server that does not start, and answers without it.
    if not shutil.which(command[0]):
        raise argparse.ArgumentTypeError(f"cannot find the program {command[0]!r}")
    return name, command


def _proxied(name: str, command: list[str], id_keys: list[str], launch: Launch) -> Json:
    program, *arguments = launcher()
    arguments += ["mcp-proxy", *(f"--id-key={key}" for key in id_keys), "--", *command]
    # Codex does not pass its environment on to a server.
    env = {name: launch.env.get(name, "") for name in ("TURNFEED_RUN_ID", "TURNFEED_DISABLE")}
    env |= {"TURNFEED_HOME": store_home(), "TURNFEED_CONFIG": config_file()}
    return {
        "name": name,
        "command": program,
        "args": arguments,
        "env": [{"name": name, "value": value} for name, value in env.items() if value],
    }


def _run_of(prompt: Prompt, launch: str, config: Config) -> AgentRun:
    """The stored run. One that was not stored, or not to its end, is told from ACP alone."""
    # The recorder has already reported a store that cannot be used.
    with suppress(StoreError):
        if store := open_unchanged(store_home()):
            with store:
                if run := _ended(store, prompt.id):
                    return run
    with scratch_store(prompt, launch, config) as store:
        run = _ended(store, prompt.id)
        assert run
        return run


def _ended(store: Store, id: str) -> AgentRun | None:
    run = find_run(store, id)
    if not run or run.status == "open":
        return None
    with suppress(StoreError):
        refresh_titles(store)
    return next(load_runs(store, [run.id]), None)
