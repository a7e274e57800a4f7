"""Expected failures. Any other exception that reaches a command is a bug."""

import os

# The exit status after a --timeout, as that of timeout(1).
TIMED_OUT = 124


class TurnfeedError(Exception):
    """A failure whose message names its cause.

    `cause` holds no path, captured text or cursor, so the wire may repeat it; `where` may.
    """

    def __init__(self, cause: str, where: str | None = None) -> None:
        super().__init__(cause, where)
        self.cause = cause
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}" if self.where else self.cause


class InputError(TurnfeedError):
    """An argument, payload or file that cannot be used."""


class UsageError(InputError):
    """A command line that does not parse."""


class ConfigError(InputError):
    """A mistake in config.toml."""


class CursorError(InputError):
    """A follow cursor that this store cannot resume from."""


class CursorFileInUse(CursorError):
    """Another follower has the cursor file."""


class StoreError(TurnfeedError):
    """The store cannot be used."""


class StoreUnwritable(StoreError):
    """The store is locked, full or read-only. What it holds can still be read."""


class StoreDamaged(StoreError):
    """The database file is corrupt."""


class StoreTooNew(StoreError):
    """A later turnfeed wrote the store."""


class Cancelled(TurnfeedError):
    """A wait was called off."""


def describe(error: BaseException | None) -> str:
    """Where a bug was raised. Its own message could quote captured text."""
    trace = error.__traceback__ if error else None
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" at {os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno}" if trace else ""
    return f"internal error: {type(error).__name__}{place}"
