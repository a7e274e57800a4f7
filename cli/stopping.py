"""Lets a command that has something to clean up do so when a signal stops it."""

from contextlib import AbstractContextManager

from ..recorder.child import on_stop_signals


class Stopped(BaseException):
    """`status` is the exit status that a shell would give."""

    def __init__(self, signal: int) -> None:
        self.status = 128 + signal


def stoppable() -> AbstractContextManager[None]:
    """Within it, SIGINT, SIGTERM and SIGHUP raise Stopped."""
    return on_stop_signals(_stop)


def _stop(signal: int) -> None:
    raise Stopped(signal)
