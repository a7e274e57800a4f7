"""turnfeed completion"""

import argparse
import re

import shtab

from .arguments import DESCRIBE, Described, command_parser, some_of
from .main import COMMANDS, module_of

# By the name that `--help` gives a value.
_PATHS = {"DIR": shtab.DIRECTORY, "FILE": shtab.FILE, "PATH": shtab.FILE, "PATH[:LINE]": shtab.FILE}


def main(argv: list[str]) -> int:
    parser = command_parser("completion")
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS, help="the shell to print a script for")
    shell = parser.parse_args(argv).shell
    print(shtab.complete(_whole_parser(), shell))
    return 0


def _whole_parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser(prog="turnfeed", color=False)
    whole.add_argument("--version", action="store_true", help="print the version")
    commands = whole.add_subparsers()
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, parents=[parser_of(name)], add_help=False
        )
        for action in command._actions:
            if action.metavar in _PATHS:
                action.complete = _PATHS[action.metavar]  # type: ignore[attr-defined]
            elif isinstance(action.type, some_of):
                action.choices = list(action.type.choices)
    return whole


def parser_of(name: str) -> argparse.ArgumentParser:
    module = module_of(name)
    usage = module.__doc__ or ""
    if usage.startswith("usage:"):
        return _parser_from(usage.partition("\n\n")[0])
    try:
        module.main([DESCRIBE])
    except Described as described:
        return described.parser
    raise AssertionError(f"{name} does not parse its arguments")


def _parser_from(usage: str) -> argparse.ArgumentParser:
    """The hooks and the wire do without argparse."""
    parser = argparse.ArgumentParser()
    for option, value in re.findall(r"(--[a-z-]+)(?: ([A-Z0-9]+))?", usage):
        if value:
            parser.add_argument(option, metavar="DIR" if value in ("ABS", "STORE") else value)
        else:
            parser.add_argument(option, action="store_true")
    return parser
