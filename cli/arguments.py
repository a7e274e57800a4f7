"""Command lines that people type."""

import argparse
import math
from collections.abc import Collection, Iterable
from typing import Any

from ..model.suggestions import did_you_mean
from .examples import EXAMPLES
from .main import COMMANDS

# As a command's one argument, this makes it raise `Described`. No command line can hold it.
DESCRIBE = "\0"


class Described(Exception):
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.parser = parser


class _Parser(argparse.ArgumentParser):
    def parse_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        if args == [DESCRIBE]:
            raise Described(self)
        arguments, unknown = self.parse_known_args(args, namespace)
        if unknown:
            options = self._option_string_actions if unknown[0].startswith("-") else ()
            advice = did_you_mean(unknown[0].partition("=")[0], options, 0.7)
            self.error(f"unrecognized arguments: {' '.join(unknown)}{advice}")
        return arguments

    def format_help(self, formatter: argparse.HelpFormatter | None = None) -> str:
        # An epilog would be wrapped, and could not be pasted.
        examples = EXAMPLES.get(self.prog.removeprefix("turnfeed "), ())
        heading = f"example{'s' * (len(examples) > 1)}:"
        return "\n  ".join([f"{super().format_help(formatter)}\n{heading}", *examples]) + "\n"


def command_parser(name: str) -> argparse.ArgumentParser:
    summary = COMMANDS[name]
    return _Parser(
        prog=f"turnfeed {name}", description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
    )


def positive_int(value: str) -> int:
    if not (value.isascii() and value.isdigit() and 0 < int(value) < 2**62):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number above 0")
    return int(value)


def seconds(value: str) -> float:
    if not 0 <= float(value) < math.inf:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number of seconds")
    return float(value)


class some_of:
    """For an option that takes several of `choices`, with commas."""

    def __init__(self, choices: Collection[str]) -> None:
        self.choices = choices

    def __call__(self, value: str) -> list[str]:
        chosen = list(dict.fromkeys(word.strip() for word in value.split(",")))
        for word in chosen:
            if word not in self.choices:
                advice = did_you_mean(word, self.choices)
                raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(self.choices)}{advice}")
        return chosen
