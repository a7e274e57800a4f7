"""The command in a hook entry: how it is written, and how it is recognised."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ..model.errors import TurnfeedError
from ..receipts.paths import config_file, store_home
from . import powershell
from .hook_host import HookHost
from .settings import Settings

WINDOWS = sys.platform == "win32"

# Python exits 2 when its script is gone, and to a host 2 means "block the Stop".
_NEVER_BLOCK = " || exit 1"
# Windows has no one shell in which to say that, but Python exits 1 when a module is gone.
_AS_MODULE = ["-E", "-P", "-m", "turnfeed.cli"]


class Command(NamedTuple):
    launcher: list[str]
    home: str | None = None
    config: str | None = None

    @property
    def programs(self) -> list[str]:
        """The files that the launcher needs. The last one holds turnfeed."""
        return self.launcher[:1] if self.launcher[1:] == _AS_MODULE else [self.launcher[0], self.launcher[-1]]


def launcher() -> list[str]:
    """The words that start this turnfeed from any folder and PATH. An upgrade keeps both paths.

    Run as a script or with -P, Python leaves the working folder off its path; -E keeps a project's
    PYTHONPATH from putting it back.
    """
    if WINDOWS:
        return [sys.executable, *_AS_MODULE]
    folders = [os.path.dirname(os.path.realpath(sys.argv[0])), sysconfig.get_path("scripts")]
    script = shutil.which("turnfeed", path=os.pathsep.join(folders))
    if not script:
        raise TurnfeedError("cannot find the turnfeed executable; install the package with pip or uv")
    # Resolving sys.executable's link would leave the virtual environment.
    return [sys.executable, "-E", script]


def is_temporary() -> bool:
    """Whether this turnfeed lives in a cache, as under `uvx` and `pipx run`."""
    return any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents)


def hook_fields(host: HookHost) -> Settings:
    """The fields of an entry that say what it runs."""
    # A host may give its hooks another environment than the user's shell, so the paths are spelled out.
    words = [*launcher(), host.hook_command, "--home", store_home(), "--config", config_file()]
    for word in words:
        if re.search("[\ud800-\udfff]", word):
            raise TurnfeedError("this path is not UTF-8, so no settings file can hold it", word)
    return host.windows_fields(words) if WINDOWS else {"command": shlex.join(words) + _NEVER_BLOCK}


def parse(text: str, hook_command: str) -> Command | None:
    """The parts of a command that runs the hook and does nothing else. Only such a one is ours to edit."""
    try:
        words = _windows_words(text) or _posix_words(text)
        at = words.index(hook_command)
        options = dict(zip(words[at + 1 :: 2], words[at + 2 :: 2], strict=True))
    except ValueError:
        return None
    if _starts_turnfeed(words[:at]) and options.keys() <= {"--home", "--config"}:
        return Command(words[:at], options.get("--home"), options.get("--config"))
    return None


def mentions(text: str, hook_command: str) -> bool:
    """Whether a command runs the hook at all, perhaps inside a line of the user's own."""
    return bool(re.search(rf"""\bturnfeed(\.exe|\.EXE|\.cli)?['"]?\s+{hook_command}\b""", text))


def _windows_words(text: str) -> list[str]:
    """Only of a line that we write, since a POSIX shell reads a backslash differently."""
    words = powershell.split(text) or []
    return words if words[1 : len(_AS_MODULE) + 1] == _AS_MODULE else []


def _posix_words(text: str) -> list[str]:
    lexer = shlex.shlex(text.removesuffix(_NEVER_BLOCK), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def _starts_turnfeed(words: list[str]) -> bool:
    match words:
        case [script] | [_, "-E", script]:
            # A Windows path has either kind of slash, and its suffix has the case that PATHEXT gives it.
            return PureWindowsPath(script).name.lower() in ("turnfeed", "turnfeed.exe")
    return words[1:] == _AS_MODULE
