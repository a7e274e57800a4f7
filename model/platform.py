"""Chooses between Linux's own means and those that work everywhere."""

import os
import sys


def is_linux() -> bool:
    """False under TURNFEED_PORTABLE=1, so that what macOS would run can be tried on Linux."""
    return sys.platform == "linux" and os.environ.get("TURNFEED_PORTABLE") != "1"
