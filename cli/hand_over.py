"""`follow --exec`: gives an event to a shell command, which never outlives the follower."""

import os
import subprocess
import time
from contextlib import suppress

lazy import psutil

from .. import hosts
from ..hosts.processes import is_running
from ..hosts.protocol import HIDDEN_MARK
from ..receipts.paths import make_private, store_home
from .stopping import stoppable

_DISABLE = "TURNFEED_DISABLE=1"
_TERM_SECONDS = 2
# A longer timeout overflows poll(), which counts milliseconds in 32 bits.
_LONGEST_TIMEOUT = 24 * 86_400


def hand_over(line: str, command: str, deadline: float) -> int:
    """Returns the command's exit status. Raises TimeoutError at the monotonic `deadline`, or Stopped."""
    process = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=_environment(command))
    try:
        with stoppable():
            left = max(deadline - time.monotonic(), 0)
            process.communicate(f"{line}\n".encode(), left if left < _LONGEST_TIMEOUT else None)
    except subprocess.TimeoutExpired:
        raise TimeoutError("the time ran out") from None
    finally:
        if process.returncode is None:
            _end_with_descendants(process)
    return process.returncode


def _environment(command: str) -> dict[str, str]:
    """Only a hook sees TURNFEED_DISABLE, so with it go the variables that make the hosts mark their files."""
    env, unquoted = dict(os.environ), command.replace("'", "").replace('"', "")
    if _DISABLE not in unquoted and env.get("TURNFEED_DISABLE") != "1":
        return env
    folder = os.path.join(store_home(), HIDDEN_MARK)
    # A read-only follower may be unable to make it. Most hosts' marks do without.
    with suppress(OSError):
        make_private(folder)
    for host in hosts.NAMES:
        env |= hosts.host_named(host).marking(env, folder)
    return env


def _end_with_descendants(process: subprocess.Popen[bytes]) -> None:
    """The command has no process group of its own, since it could then not use the terminal."""
    shell = psutil.Process(process.pid)
    family = [shell, *shell.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.Error):
                end(member)
        # psutil's own wait lasts until an orphan is reaped, which a container's first process may never do.
        deadline = time.monotonic() + _TERM_SECONDS
        while family and time.monotonic() < deadline:
            time.sleep(0.01)
            family = [member for member in family if is_running(member.pid, "", 0)]
    process.wait()
