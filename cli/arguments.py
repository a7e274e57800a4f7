"""Command lines that people type."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Collection

from .main import COMMANDS


def command_parser(name: str) -> argparse.ArgumentParser:
    summary = COMMANDS[name]
    return argparse.ArgumentParser(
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


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    """For an option that takes several of `choices`, with commas."""

    def parse(value: str) -> list[str]:
        chosen = list(dict.fromkeys(word.strip() for word in value.split(",")))
        for word in chosen:
            if word not in choices:
                raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(choices)}")
        return chosen

    return parse
