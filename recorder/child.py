"""An agent or a server as a child process, and how it is ended."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from ..model.errors import InputError
from .pipes import chunks, in_background

_KEPT_BYTES = 2000
_TERM_SECONDS = 2.0
# Claude Code is still writing its transcript for a moment after its adapter has exited.
_STRAGGLER_SECONDS = 0.5
# An editor may kill us outright. The pipe then closes with no line, and the agent's group goes too.
_WATCHDOG = 'read -r line || { kill -TERM "-$0" && sleep 2 && kill -KILL "-$0"; }'


class Child:
    """With `own_group`, whatever the child starts is ended with it. `fix` says how to get the program.

    Its stderr is ours, unless `keep_stderr` keeps the end of it for `last_words`.
    """

    def __init__(
        self,
        command: list[str],
        env: Mapping[str, str],
        *,
        own_group: bool,
        keep_stderr: bool = False,
        fix: str = "",
    ) -> None:
        self._grouped = own_group and os.name == "posix"
        program, pipe = shutil.which(command[0], path=env.get("PATH")) or command[0], subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                [program, *command[1:]],
                0,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe if keep_stderr else None,
                env=env,
                start_new_session=self._grouped,
            )
        except FileNotFoundError:
            raise InputError(
                f"cannot find the program {command[0]!r}; {fix or 'check its name and your PATH'}"
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot start {command[0]!r}: {getattr(error, 'strerror', error)}") from None
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout
        self._watchdog = _watch(self._process.pid) if self._grouped else None
        self._stderr = b""
        self._listener = in_background(self._keep_stderr)

    def last_words(self) -> str:
        self._listener.join(_STRAGGLER_SECONDS)
        return "".join(f"{line}\n" for line in self._stderr.decode("utf-8", "replace").splitlines())

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has exited within that time."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def send_signal(self, number: int) -> bool:
        """Whether anyone was left to receive it."""
        try:
            if self._grouped:
                os.killpg(self._process.pid, number)
                return True
            if number:
                self._process.send_signal(number)
        except ProcessLookupError, PermissionError:
            return False
        return self._process.poll() is None

    def end(self, grace: float) -> int:
        """Give it `grace` seconds to exit, then end it. Returns its exit status as a shell would."""
        if not (self.wait(grace) and self._is_gone(_STRAGGLER_SECONDS)):
            self.send_signal(signal.SIGTERM)
            if not self._is_gone(_TERM_SECONDS):
                self.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
        status = self._process.wait()
        if self._watchdog:
            self._watchdog.communicate(b"\n")
        return 128 - status if status < 0 else status

    def _keep_stderr(self) -> None:
        for chunk in chunks(self._process.stderr.fileno()) if self._process.stderr else ():
            self._stderr = (self._stderr + chunk)[-_KEPT_BYTES:]

    def _is_gone(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.wait(0) or self.send_signal(0):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True


def working_folder() -> str:
    """An editor may start us in a folder that has been deleted. That must not take its agent away."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.sep


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so.
    before = {
        number: signal.signal(number, lambda number, _: handle(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def hearing_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """For a main thread that waits with no time limit: `handle` is called on another thread.

    Python runs a handler only on the main thread, and a signal that comes just before a wait begins does
    not end it. On Windows none does.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)

    def listen() -> None:
        with receiver:
            while number := receiver.recv(1):
                handle(number[0])

    in_background(listen)
    before = signal.set_wakeup_fd(sender.fileno())
    try:
        with on_stop_signals(lambda _: None):
            yield
    finally:
        signal.set_wakeup_fd(before)
        sender.close()


def _watch(group: int) -> subprocess.Popen[bytes] | None:
    quiet = subprocess.DEVNULL
    with suppress(OSError):
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(group)],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
    return None
