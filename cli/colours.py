"""Colour for lines of text. rich would wrap them, expand their tabs, and double a command's running time."""

import os
import sys

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "cyan": 36}


def coloured(text: str, style: str | None) -> str:
    if not style or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
        return text
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"
