"""Records on a thread of its own, so that neither parsing nor a locked store delays the stream."""

import queue
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from ..model.clock import now
from ..model.errors import StoreUnwritable, TurnfeedError
from ..model.text import printable
from ..receipts.activity import log_failure
from ..receipts.opening import open_store
from ..receipts.paths import store_home
from ..receipts.store import Store
from .pipes import MAX_MESSAGE, Messages, in_background, write_all
lazy from ..model.saved import Json

_LOCK_SECONDS = 0.25
_RETRY_MS = 500
_QUIET_MS = 5000
_LAST_CHANCE_SECONDS = 5
# How long a stream that never pauses can put off a write.
_STARVED_MS = 1000


class Listener(Protocol):
    """Called only on the tap's thread."""

    @property
    def name(self) -> str:
        """Whose failures these are, in the log."""

    @property
    def due(self) -> int | None:
        """When there will next be something to save."""

    def hear(self, from_child: bool, message: Json, at: int) -> None: ...

    def save(self, store: Store, final: bool) -> None:
        """It is called again after a TurnfeedError. `final` says that nothing more will be heard."""


class Tap:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._messages = {False: Messages(), True: Messages()}
        self._not_before = 0
        self._reported: set[str] = set()
        # By default a busy thread keeps the others waiting for 5 ms at a time.
        sys.setswitchinterval(0.0002)
        self._thread = in_background(self._run)

    def see(self, from_child: bool, chunk: bytes) -> None:
        """Call it before passing the chunk on, so that no response is seen before its request."""
        self._tasks.put(partial(self._feed, from_child, chunk, now()))

    def call(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def close(self) -> None:
        """Save what is left."""
        self._tasks.put(None)
        self._thread.join()

    def _report(self, error: Exception) -> None:
        # Any other exception's message could hold captured text.
        known = isinstance(error, TurnfeedError | OSError)
        self._log(str(error) if known else f"internal error: {type(error).__name__}")

    def _log(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            log_failure(store_home(), self._listener.name, "RECORDER_FAILED", message)
            write_all(2, f"turnfeed: recording: {printable(message)}\n".encode())

    def _run(self) -> None:
        while True:
            due = self._listener.due
            wait = None if due is None else max(due, self._not_before) - now()
            if wait is not None and wait <= (0 if self._tasks.empty() else -_STARVED_MS):
                error = self._save(final=False)
                self._not_before = now() + (_RETRY_MS if error else 0)
                # A lock is soon let go as a rule, and nothing is lost by it.
                if error and (not isinstance(error, StoreUnwritable) or now() - (due or 0) > _QUIET_MS):
                    self._report(error)
                continue
            try:
                task = self._tasks.get(timeout=None if wait is None else max(wait, 0) / 1000)
            except queue.Empty:
                continue
            if task is None:
                break
            if error := _attempt(task):
                self._report(error)
        self._finish()

    def _finish(self) -> None:
        deadline = time.monotonic() + _LAST_CHANCE_SECONDS
        while self._listener.due is not None:
            error = self._save(final=True)
            lasting = isinstance(error, TurnfeedError) and not isinstance(error, StoreUnwritable)
            if error and (lasting or time.monotonic() > deadline):
                self._report(error)
                self._log("gave up, so the newest activity is not stored")
                return
            if error and not isinstance(error, TurnfeedError):
                self._report(error)
            time.sleep(0.05 if error else 0)

    def _feed(self, from_child: bool, chunk: bytes, at: int) -> None:
        messages = self._messages[from_child]
        for message in messages.feed(chunk):
            if error := _attempt(partial(self._listener.hear, from_child, message, at)):
                self._report(error)
        if messages.dropped:
            self._log(f"a message over {MAX_MESSAGE // 2**20} MiB was passed on unread")

    def _save(self, *, final: bool) -> Exception | None:
        def save() -> None:
            # Opened each time, since the config may be mended or the database rebuilt meanwhile.
            with open_store(store_home(), patience=_LOCK_SECONDS) as store:
                self._listener.save(store, final)

        return _attempt(save)


def _attempt(task: Callable[[], None]) -> Exception | None:
    try:
        task()
    except Exception as error:
        return error
    return None
