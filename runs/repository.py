"""Asks git about a repository on this machine. It only reads, and fetches nothing."""

import os
import subprocess

from ..model.paths import native

_PATIENCE = 10


def ask_git(folder: str, *arguments: str) -> str | None:
    """None if there is no git, no repository, or no answer."""
    try:
        done = subprocess.run(
            ["git", "-C", native(folder), "--literal-pathspecs", *map(native, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            env={**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"},
        )
    except OSError, ValueError, subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout.decode("utf-8", "replace")
