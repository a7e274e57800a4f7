"""`follow --exec`: gives an event to a shell command, which never outlives the follower."""

from __future__ import annotations

import os
import subprocess
import time
from contextlib import suppress

from .. import hosts
from ..hosts.protocol import HIDDEN_MARK
from ..receipts.paths import make_private, store_home
from ..recorder.child import on_stop_signals

_DISABLE = "TURNFEED_DISABLE=1"
_TERM_SECONDS = 2


class Stopped(BaseException):
    """A signal asked the follower to stop."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def hand_over(line: str, command: str, deadline: float | None) -> int:
    """Returns the command's exit status. Raises TimeoutError at the monotonic `deadline`, or Stopped."""

    def stop(signal: int) -> None:
        raise Stopped(signal)

    process = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=_environment(command))
    try:
        with on_stop_signals(stop):
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            process.communicate(f"{line}\n".encode(), left)
    except subprocess.TimeoutExpired:
        raise TimeoutError("the time ran out") from None
    finally:
        if process.returncode is None:
            _end_with_descendants(process)
    return process.returncode


def _environment(command: str) -> dict[str, str]:
    """Only a hook can see TURNFEED_DISABLE.

    The hosts write these variables into their files, with no hook.
    """
    if (
        _DISABLE not in command.replace("'", "").replace('"', "")
        and os.environ.get("TURNFEED_DISABLE") != "1"
    ):
        return dict(os.environ)
    env, folder = dict(os.environ), os.path.join(store_home(), HIDDEN_MARK)
    # A read-only follower may be unable to make it. Most hosts' marks do without.
    with suppress(OSError):
        make_private(folder)
    for host in hosts.NAMES:
        env |= hosts.host_named(host).marking(env, folder)
    return env


def _end_with_descendants(process: subprocess.Popen[bytes]) -> None:
    """The command has no process group of its own, since it could then not use the terminal."""
    import psutil

    shell = psutil.Process(process.pid)
    family = [shell, *shell.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.Error):
                end(member)
        _, family = psutil.wait_procs(family, _TERM_SECONDS)
    process.wait()
