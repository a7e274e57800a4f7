"""Catch-up: the only way from the hosts' files into the store. Repeating it changes nothing."""

from functools import cached_property
lazy from collections.abc import Callable, Iterable

from .. import hosts
from ..hosts.protocol import UnknownFormat
from ..model.clock import now
from ..model.errors import TurnfeedError, describe
from .markers import apply_markers
from .sources import Source, source_by_id, sources_of
from .store import Store
from .threads import find_thread, is_wanted, thread_by_id
lazy from .activity import log_failure
lazy from .endings import Endings
lazy from .forgotten import correct_fast_clock
lazy from .kept_open import kept_open
lazy from .news import note_survey
lazy from .reading import Reading
lazy from .stranded import end_stranded_runs
lazy from .survey import Survey


class CatchUp:
    """Brings the store up to date with the hosts' files.

    `progress` is told the number of bytes after each batch, and may raise a TurnfeedError to stop the work.
    `heard_at` is for a hook that has fired in the thread: its host is at work, so no turn's end is guessed.
    """

    def __init__(
        self, store: Store, progress: Callable[[int], None] | None = None, *, heard_at: int = 0
    ) -> None:
        self._store, self._progress, self._heard_at = store, progress, heard_at
        self._under_way: set[int] = set()
        self._newest_known: int | None = None
        # Told the length of each batch's longest text before it is redacted. It may raise, like `progress`.
        self.weigh: Callable[[int], None] | None = None
        # Files that could not be read, with the reason. They are tried again next time.
        self.unreadable: dict[str, str] = {}

    # A hook needs neither of these two.

    @cached_property
    def _endings(self) -> Endings | None:
        if self._heard_at:
            return None
        return Endings(self._store)

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self._store, self._endings)

    def project(self, project: str, changed: set[str] | None = None) -> None:
        """The threads on a project's wire. `changed` narrows the look to these files and folders."""
        changed = None if apply_markers(self._store) else changed
        self.threads(self._survey.project(project, changed))

    def is_current(self, project: str) -> bool:
        """Whether `project` would find nothing to do."""
        return not (apply_markers(self._store) or self._survey.project(project, None))

    def machine(self, changed: set[str] | None = None) -> None:
        began_at = now()
        self.threads(self.survey(changed))
        self.finish(began_at if changed is None else None)

    def survey(self, changed: set[str] | None = None) -> dict[int, int]:
        """Every thread with something new, oldest first, and about how many bytes."""
        return self._survey.machine(None if apply_markers(self._store) else changed)

    def finish(self, surveyed_at: int | None) -> None:
        """Call it once the threads of a survey are read.

        `surveyed_at` is given if that covered everything.
        """
        end_stranded_runs(self._store)
        if surveyed_at and not self.unreadable:
            note_survey(self._store, surveyed_at)

    def threads(self, threads: Iterable[int]) -> None:
        with kept_open():
            for thread in threads:
                self.thread(thread)

    def thread(self, id: int) -> None:
        """Read what is new in a thread's sources, in their order."""
        if id in self._under_way or not is_wanted(self._store, thread_by_id(self._store, id)):
            return
        if self._newest_known is None:
            correct_fast_clock(self._store)
            self._newest_known = self._store.value("SELECT coalesce(max(id), 0) FROM runs")
        self._under_way.add(id)
        try:
            parts_read: set[str] = set()
            for source in sources_of(self._store, id):
                stamp, is_copy = source.stamp(), source.repeats(parts_read)
                parts_read |= {source.part} if stamp else set()
                if source.needs_reading(stamp, self._endings) and not self._read(source, is_copy):
                    # A later part may undo turns of this one, which must be stored first.
                    if not is_copy and hosts.host_named(source.host).feeds_wire(source.part):
                        break
        finally:
            self._under_way.remove(id)

    def _read(self, source: Source, is_copy: bool) -> bool:
        """Returns False if the source cannot be opened now, but may be later.

        No fault of its stops another.
        """
        stamp = source.stamp()
        try:
            self._read_or_start_over(source, is_copy)
        except TurnfeedError:
            raise
        except OSError as error:
            self.unreadable[source.path] = problem = error.strerror or str(error)
            self._set_aside(source, problem, None)
            return False
        except Exception as error:
            problem = str(error) if isinstance(error, UnknownFormat) else describe(error)
            self._set_aside(source, problem, (stamp.size, stamp.changed) if stamp else None)
        return True

    def _read_or_start_over(self, source: Source, is_copy: bool) -> None:
        try:
            self._read_to_end(source, is_copy, afresh=False)
        except TurnfeedError, OSError, UnknownFormat:
            raise
        except Exception as error:
            # The fault may be the checkpoint's.
            if not source.commits:
                raise
            self._read_to_end(source, is_copy, afresh=True)
            self._log("CHECKPOINT_DROPPED", source, f"read again from its start, after {describe(error)}")

    def _read_to_end(self, source: Source, is_copy: bool, *, afresh: bool) -> None:
        store = self._store
        while True:
            reading = Reading(store, source.id, self._endings, is_copy=is_copy, afresh=afresh)
            reading.heard_at = 0 if source.part and not source.hooked else self._heard_at
            try:
                if self._commit_batches(reading):
                    return
            finally:
                reading.close()
            # Most often someone else has moved the checkpoint, and to the very end.
            source, afresh = source_by_id(store, source.id), False
            is_still_wanted = source.thread and is_wanted(store, thread_by_id(store, source.thread))
            if not (is_still_wanted and source.needs_reading(source.stamp(), self._endings)):
                return

    def _commit_batches(self, reading: Reading) -> bool:
        while not reading.at_end:
            before = reading.offset
            reading.advance()
            self._read_base(reading)
            if not reading.commit(self._newest_known or 0, self.weigh):
                return False
            if self._progress:
                self._progress(max(reading.offset - before, 0))
        return True

    def _read_base(self, reading: Reading) -> None:
        """A fork's origin gets the turns that the fork copied, and a sub-agent's parent must be there."""
        store, source, base = self._store, reading.source, reading.parser.base
        if base:
            reading.parser.base = None
            thread = find_thread(store, source.host, base)
            if thread is None or not sources_of(store, thread.id):
                self._survey.look_around(source)
                thread = find_thread(store, source.host, base)
            if thread:
                self.thread(thread.id)

    def _set_aside(self, source: Source, problem: str, seen: tuple[int, int] | None) -> None:
        """Doctor names it. With the stamp that was `seen`, it is tried again only once it has changed."""
        if seen or problem != source.problem:
            with self._store.writing():
                update = """UPDATE sources SET problem = ?, size = ?, mtime = coalesce(?, mtime), due = NULL
                    WHERE id = ?"""
                self._store.run(update, problem, *(seen or (None, None)), source.id)

    def _log(self, code: str, source: Source, message: str) -> None:
        if self._store.on_disk:
            log_failure(self._store.home, source.host, code, f"{source.path}: {message}")
