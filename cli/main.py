"""Finds the command, and is the one place where an exception becomes a message and an exit status.

A command is a module with `main(argv) -> int`. One whose failures have a fixed format also has
`report(error) -> int`.
"""

import gc
import os
import sys
from types import ModuleType

from ..model.errors import TurnfeedError, UsageError
lazy from ..model.suggestions import did_you_mean
lazy from ..model.text import warn
lazy from ..model.version import VERSION

COMMANDS = {
    "install": "add the hooks to Claude Code and Codex",
    "uninstall": "remove the hooks, and keep the data",
    "doctor": "check that capture works, and say how to fix it",
    "demo": "play a short conversation in a temporary home",
    "status": "show who is working, and who is waiting for you",
    "log": "list runs, newest first",
    "threads": "list threads by title, the last active first",
    "show": "print one run in full, or a thread as a conversation",
    "diff": "print what a run changed, as a patch",
    "usage": "sum tokens and estimated cost",
    "search": "find runs by their words, commands, file names and errors",
    "export": "write runs as JSON lines, Markdown, CSV or OpenTelemetry traces",
    "import": "read exported runs, and catch up with the hosts' history",
    "forget": "erase a project, a thread or a run",
    "prune": "erase runs older than a date",
    "follow": "stream every run as it ends",
    "observer-read": "read a project's completed turns by cursor",
    "observer-wait": "block until a project has a turn past a cursor",
    "run": "give one prompt to an ACP agent, and record it",
    "acp": "record an ACP agent for an editor",
    "mcp-proxy": "record which rows an MCP server returns",
    "completion": "print a script that completes commands in your shell",
    "process-turn": "Claude Code's hook for SessionStart, Stop and SessionEnd",
    "codex-hook": "Codex's hook for SessionStart, Stop and SessionEnd",
}
# Someone waits for these to exit, and they leave nothing open. Python's clean-up is a tenth of their time.
_HURRIED = {
    "process-turn",
    "codex-hook",
    "observer-read",
    "observer-wait",
    "status",
    "log",
    "threads",
    "show",
    "diff",
    "usage",
    "search",
}


def main() -> None:
    for name in ("stdout", "stderr"):
        # A closed stream is None, and `print` would send stderr's words to stdout.
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    # Imports make many objects and no garbage, and collecting among them costs milliseconds.
    gc.set_threshold(50_000)
    status = run(sys.argv[1:])
    if not _HURRIED.isdisjoint(sys.argv[1:2]):
        os._exit(status)
    sys.exit(status)


def run(argv: list[str]) -> int:
    name = argv[0] if argv else "--help"
    if name in ("--version", "--help", "-h"):
        print(VERSION if name == "--version" else _overview())
        return 0
    if name not in COMMANDS:
        advice = did_you_mean(name, [*COMMANDS, "--help", "--version"]) or "; `turnfeed --help` lists them"
        # Not 2: a hook entry that outlived its command must not read as "block".
        return _report(TurnfeedError(f"no command {name!r}{advice}"))
    command: ModuleType | None = None
    try:
        command = module_of(name)
        status: int = command.main(argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        _give_up_stdout()
        return 141
    except (Exception, KeyboardInterrupt) as error:
        status = getattr(command, "report", _report)(error)
        try:
            sys.stdout.flush()
        except OSError:
            _give_up_stdout()
    return status


def _give_up_stdout() -> None:
    """Python flushes it once more as it exits, and would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def module_of(command: str) -> ModuleType:
    module = "import_" if command == "import" else command.replace("-", "_")
    return __import__(f"turnfeed.cli.{module}", fromlist=["main"])


def _report(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return 130
    if isinstance(error, TurnfeedError | OSError):
        message = str(error)
    elif os.environ.get("TURNFEED_DEBUG") == "1":
        raise error
    else:
        message = f"internal error: {error!r}; TURNFEED_DEBUG=1 prints the traceback"
    warn(message)
    return 2 if isinstance(error, UsageError) else 1


def _overview() -> str:
    lines = [f"  {name:15}{summary}" for name, summary in COMMANDS.items()]
    example = "example:\n  turnfeed log --since today"
    return "\n".join(
        ["usage: turnfeed COMMAND [--help]", "       turnfeed --version", "", *lines, "", example]
    )
