"""What both hosts' hooks do: bind the thread, then catch it up for as long as the host can wait."""

import time
lazy from collections.abc import Callable

from ..model.clock import now
from ..model.errors import StoreError, TurnfeedError
from ..model.paths import storable
from ..receipts import discovery
from ..receipts.activity import log_failure, note_hook_ran
from ..receipts.catchup import CatchUp
from ..receipts.markers import apply_markers, write_marker
from ..receipts.opening import open_store
from ..receipts.sources import source_at, sources_of
from ..receipts.store import Store, StoreLocked
from ..receipts.threads import Thread, find_thread, is_wanted, thread_by_id

# A hook starts no more work after the first of these, and waits for no lock beyond the second.
_WORK_SECONDS = 0.45
_LOCK_SECONDS = 0.7
# The redaction of one text cannot be stopped midway, and a longer one could take more than a second.
_LONGEST_TEXT = 700_000


class _OutOfTime(TurnfeedError):
    """The rest is left to the next catch-up."""


def _check_length(characters: int) -> None:
    if characters > _LONGEST_TEXT:
        raise _OutOfTime("the text is too long for a hook")


class HookCall:
    """One call of a hook, for a thread whose file is at `path`. Leave its `with` block to close the store."""

    def __init__(
        self, home: str, config_path: str | None, host: str, thread: str, path: str, is_stop: bool
    ) -> None:
        self.home, self.host, self.thread, self.path, self.is_stop = home, host, thread, path, is_stop
        self._config_path = config_path
        self._store: Store | None = None
        self._store_error: StoreError | None = None
        self._began = time.monotonic()

    def __enter__(self) -> HookCall:
        return self

    def __exit__(self, *error: object) -> None:
        if self._store:
            self._store.close()

    def bind(self, project: str | None) -> None:
        """Write the marker, unless the store shows that it was written before.

        A store that fails loses none.
        """
        try:
            self._store = open_store(self.home, self._config_path, patience=_LOCK_SECONDS)
            source = source_at(self._store, self.path)
        except StoreError as error:
            self._store_error, source = error, None
        if not (source and source.hooked):
            path = storable(self.path)
            write_marker(self.home, "bind", host=self.host, thread=self.thread, path=path, project=project)
        if self.is_stop:
            # Not at SessionEnd: doctor takes a later run as a sign that a failed Stop is past.
            note_hook_ran(self.home, self.host)

    def pause(self, seconds: float) -> None:
        """Time spent waiting for the host is none of the hook's own."""
        self._began += seconds

    def catch_up(self, check: Callable[[Store, Thread], None]) -> None:
        """`check` is called if the thread is wanted and was read to its end."""
        may_be_open = True
        try:
            if self._store is None or self._store_error:
                raise self._store_error or StoreError("the thread is not bound")
            may_be_open = self._read_thread(self._store, check)
        except _OutOfTime, StoreLocked:
            pass  # Nothing is lost, and the host has done nothing wrong.
        finally:
            if may_be_open and not self.is_stop:
                write_marker(self.home, "exit", host=self.host, thread=self.thread, at=now())

    def report_no_turn(self) -> None:
        log_failure(self.home, self.host, "HOOK_NO_TURN", f"{self.path}: a Stop gave no turn")

    def _read_thread(self, store: Store, check: Callable[[Store, Thread], None]) -> bool:
        """Returns whether it has an open turn."""
        store.patience = max(self._began + _LOCK_SECONDS - time.monotonic(), 0.05)
        apply_markers(store)
        source = source_at(store, self.path)
        if source is None or source.thread is None or (source.part and source.revision is None):
            # The file was moved, or is a later part of a thread whose earlier ones must be read first.
            discovery.discover_around(store, self.host, self.path, self._check_time)
            source = source_at(store, self.path)
        thread = thread_by_id(store, source.thread) if source and source.thread else None
        thread = thread or find_thread(store, self.host, self.thread)
        if thread is None or not is_wanted(store, thread):
            return False
        catch_up = CatchUp(store, lambda _: self._check_time(), heard_at=now())
        catch_up.weigh = _check_length
        catch_up.thread(thread.id)
        if discovery.discover_beside(store, self.host, self.path, self._check_time):
            catch_up.thread(thread.id)
        if self.is_stop and not thread_by_id(store, thread.id).hidden:
            check(store, thread)
        return any(source.due is not None for source in sources_of(store, thread.id))

    def _check_time(self) -> None:
        spent = time.monotonic() - self._began
        if spent > _WORK_SECONDS:
            raise _OutOfTime("the hook's time is up")
        if self._store:
            self._store.patience = _LOCK_SECONDS - spent
