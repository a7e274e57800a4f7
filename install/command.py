"""The shell command in a hook entry: how it is written, and how it is recognised."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from ..model.errors import TurnfeedError
from ..receipts.paths import config_file, store_home
from .hosts import Host

# Python exits 2 when its script is gone, and to a host 2 means "block the Stop".
_NEVER_BLOCK = " || exit 1"


class Command(NamedTuple):
    launcher: list[str]
    home: str | None = None
    config: str | None = None


def launcher() -> list[str]:
    """The words that start this turnfeed from any folder and PATH. An upgrade keeps both paths.

    Run as a script, Python leaves the working folder off its path; -E keeps a project's
    PYTHONPATH from putting it back.
    """
    folders = [os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts")]
    script = shutil.which("turnfeed", path=os.pathsep.join(folders))
    if not script:
        raise TurnfeedError("cannot find the turnfeed executable; install the package with pip or uv")
    # Resolving sys.executable's link would leave the virtual environment.
    return [sys.executable, "-E", script]


def is_temporary() -> bool:
    """Whether this turnfeed lives in a cache, as under `uvx` and `pipx run`."""
    return any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents)


def hook_command(host: Host) -> str:
    # A host may give its hooks another environment than the user's shell, so the paths are spelled out.
    words = [*launcher(), host.hook_command, "--home", store_home(), "--config", config_file()]
    for word in words:
        if re.search("[\ud800-\udfff]", word):
            raise TurnfeedError("this path is not UTF-8, so no settings file can hold it", word)
    return shlex.join(words) + _NEVER_BLOCK


def parse(text: str, host: Host) -> Command | None:
    """The parts of a command that runs the hook and does nothing else. Only such a one is ours to edit."""
    lexer = shlex.shlex(text.removesuffix(_NEVER_BLOCK), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
        at = words.index(host.hook_command)
        options = dict(zip(words[at + 1 :: 2], words[at + 2 :: 2], strict=True))
    except ValueError:
        return None
    match words[:at]:
        case [script] | [_, "-E", script] if Path(script).name in ("turnfeed", "turnfeed.exe"):
            if options.keys() <= {"--home", "--config"}:
                return Command(words[:at], options.get("--home"), options.get("--config"))
    return None


def mentions(text: str, host: Host) -> bool:
    """Whether a command runs the hook at all, perhaps inside a line of the user's own."""
    return bool(re.search(rf"""\bturnfeed(\.exe)?['"]?\s+{host.hook_command}\b""", text))
