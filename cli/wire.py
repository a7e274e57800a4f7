"""What observer-read and observer-wait share: strict options, and errors as JSON."""

import os
import sys

from ..feed import Feed
from ..model.errors import InputError, TurnfeedError
from ..model.text import json_line
from .options import OptionError, parse_options


def wire_options(argv: list[str], required: tuple[str, ...], optional: tuple[str, ...]) -> dict[str, str]:
    options = parse_options(argv, ("--project", *required, *optional), ("--json",))
    for name in ("--project", *required, "--json"):
        if name not in options:
            raise OptionError(f"{name} is required")
    return options


def number(options: dict[str, str], name: str, default: int, most: int) -> int:
    text = options.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= most):
        raise OptionError(f"{name} must be a whole number from 1 to {most}")
    return int(text)


def project_feed(options: dict[str, str]) -> Feed:
    if not os.path.isabs(options["--project"]):
        raise InputError("the project must be an absolute path")
    return Feed(options["--project"])


def report_failure(
    error: BaseException, schema: str, codes: dict[type[BaseException], str], prefix: str
) -> int:
    """The first of `codes` that fits names the error. The message holds no path, text or cursor."""
    codes = {OptionError: "ARGS", InputError: "INPUT", **codes, BaseException: "INTERNAL"}
    code = next(code for kind, code in codes.items() if isinstance(error, kind))
    if isinstance(error, TurnfeedError):
        message = error.cause
    elif isinstance(error, OSError):
        message = f"a file could not be used: {error.strerror}"
    else:
        message = (
            "interrupted" if isinstance(error, KeyboardInterrupt) else f"internal {type(error).__name__}"
        )
    failure = {"schema": schema, "status": "error", "code": prefix + code, "message": message}
    print(json_line(failure), file=sys.stderr)
    return 1
