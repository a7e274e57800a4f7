"""Brings what is stored up to the current parsers and redactor. Hooks and the wire never wait for it."""

from collections.abc import Callable

from .. import hosts
from ..model.errors import TurnfeedError, describe
from ..model.paths import native
from ..model.redact import REVISION as REDACTION
from .activity import log_failure
from .catchup import CatchUp
from .corrections import Correction, settle_retractions
from .erasure import reset_index
from .redaction import redact_again
from .revisions import current_revisions
from .sources import Finding, Source, sources_of
from .store import LISTED, Store, json_ids
from .threads import Thread, ensure_thread, is_wanted, thread_by_id

# What one run's redaction counts for, beside the bytes of the sources.
_RUN_BYTES = 20_000
_ATTEMPTS = 3

type Progress = Callable[[int], None]


class Upgrade:
    """What is left of it. Each thread and batch of runs is marked once done, so it can be resumed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sources: list[Source] = []
        for host in hosts.NAMES:
            older = "WHERE host = ? AND revision < ? ORDER BY mtime"
            self._sources += store.all(Source, older, host, hosts.host_named(host).revision)

    def size(self) -> int:
        """In the unit that `run` reports its progress in."""
        runs = self._store.value("SELECT count(*) FROM runs WHERE redaction < ?", REDACTION)
        return sum(max(source.size or 0, 0) for source in self._sources) + int(runs) * _RUN_BYTES

    def identify_again(self) -> None:
        """Call it before the catch-up. An earlier revision may have taken a copy for a thread or a part."""
        findings = [(source, Finding(source.host, native(source.path)).identity) for source in self._sources]
        if not findings:
            return
        store = self._store
        with store.writing():
            for source, found in findings:
                if found and not (source.hooked and hosts.host_named(source.host).needs_hook):
                    thread = ensure_thread(
                        store, source.host, found.thread, found.folder, found.family, found.remote
                    )
                    is_bound = store.value("SELECT bound FROM threads WHERE id = ?", source.thread)
                    if thread == source.thread or not is_bound:
                        place = "UPDATE sources SET thread = ?, part = ?, is_copy = ? WHERE id = ?"
                        store.run(place, thread, found.part, found.is_copy, source.id)
                        store.run(
                            "UPDATE runs SET thread = ? WHERE source = ? AND thread = ?",
                            thread,
                            source.id,
                            source.thread,
                        )
                        source.thread = thread

    def run(self, progress: Progress) -> None:
        """Call it after a catch-up."""
        store = self._store
        is_needed = bool(
            self._sources or store.value("SELECT 1 FROM runs WHERE redaction < ? LIMIT 1", REDACTION)
        )
        if is_needed:
            with store.writing():
                store.set_meta("revisions", "begun")
        threads = [
            thread_by_id(store, id) for id in dict.fromkeys(s.thread for s in self._sources if s.thread)
        ]
        # A sub-agent's run is linked to its parent's as that will be.
        for thread in sorted(threads, key=lambda thread: thread.family not in (None, thread.name)):
            self._correct(thread, progress)
        redact_again(store, lambda runs: progress(runs * _RUN_BYTES))
        if store.meta("revisions") == "begun" and not self._leave_no_old_bytes():
            return
        with store.writing():
            store.set_meta("revisions", current_revisions())

    def _correct(self, thread: Thread, progress: Progress) -> None:
        store = self._store
        sources = sources_of(store, thread.id)
        corrections = []
        parts_read: set[str] = set()
        for source in sources if is_wanted(store, thread) else ():
            is_copy = source.repeats(parts_read)
            if source.stamp() and (correction := self._read_again(source, thread, is_copy, progress)):
                corrections.append(correction)
                parts_read.add(source.part)
        with store.writing():
            settle_retractions(store, corrections, is_whole=parts_read == {source.part for source in sources})
            done = f"UPDATE sources SET revision = ? WHERE id IN {LISTED} AND revision IS NOT NULL"
            store.run(done, hosts.host_named(thread.host).revision, json_ids(source.id for source in sources))

    def _read_again(
        self, source: Source, thread: Thread, is_copy: bool, progress: Progress
    ) -> Correction | None:
        """None if the source cannot be read.

        Its runs then stay as they are, like those of one that is gone.
        """
        store = self._store
        try:
            for _ in range(_ATTEMPTS):
                if (correction := Correction(store, source, thread, is_copy=is_copy)).run(progress):
                    return correction
                CatchUp(store).thread(thread.id)
        except TurnfeedError:
            raise
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else describe(error)
            log_failure(store.home, source.host, "UPGRADE_SKIPPED", f"{source.path}: {cause}")
        return None

    def _leave_no_old_bytes(self) -> bool:
        store = self._store
        with store.writing():
            # Format 1 kept the text of open turns in its checkpoints. These are of files that are not read.
            store.run('DELETE FROM checkpoints WHERE revision = 1 AND state LIKE \'{"open":{"%\'')
            reset_index(store)
        return store.scrub()
