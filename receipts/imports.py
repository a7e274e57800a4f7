"""Stores the runs of an export. They are history: news to no follower, and never on the wire.

Of two accounts of a run, the one that has come further stands, whatever their order. What a host's file gave
on this machine gives way only if it lacks the run's end.
"""

import json
from typing import NamedTuple

from ..model.clock import now
from ..model.draft import Draft, Request
from ..model.redact import REVISION as REDACTION
from . import details, events, family, window
from .forgotten import Erasures
from .prepared import Prepared, Preparer
from .reads import add_reads, erase_reads
from .store import Store
from .stored_runs import FORGOTTEN, FORGOTTEN_OPEN, VOID, StoredRun, find_run, insert_run, update_run
from .texts import Texts, drop_pieces, put_texts, texts_of
from .threads import Thread, ensure_thread, find_thread, thread_by_id
from .titles import set_title

NEW, UPDATED, KNOWN, KEPT_OUT = OUTCOMES = ("new", "updated", "known", "kept_out")


class Origin(NamedTuple):
    """A run's thread, as the machine that it ran on knew it."""

    host: str
    thread: str
    family: str | None
    project: str | None
    repo: str | None
    worktree: str | None
    remote: str | None
    machine: str


class Arrival(NamedTuple):
    """An exported run. Its text has yet to pass this machine's redactor."""

    draft: Draft
    origin: Origin
    parent: str | None
    user: str
    assistant: str
    title: str | None
    launch: str | None
    reads: list[str]
    # Each with its key in the store, and its price at the source.
    requests: list[tuple[int, Request, float | None]]
    revision: int
    # It grows as the run or its sub-agents do more.
    extent: int
    checksum: int
    subagents: list[Arrival]

    @property
    def progress(self) -> list[int]:
        draft = self.draft
        is_over = _is_over(draft.status, draft.guessed)
        return [
            is_over,
            self.revision,
            draft.status == "retracted",
            draft.active_at,
            draft.status != "open",
            self.extent,
        ]


class _Ready(NamedTuple):
    """What takes long to make, and so is made outside the lock."""

    texts: Texts
    prepared: Prepared


class Arrivals:
    """Stores one batch."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._threads: dict[Origin, Thread] = {}
        self._erasures: dict[Origin, Erasures] = {}
        self._ready: dict[int, _Ready] = {}

    def store(self, batch: list[Arrival]) -> list[str]:
        """Returns each run's outcome."""
        store = self._store
        with store.reading():
            self._get_ready(batch)
        # A run may have been forgotten, or a thread hidden, since.
        self._threads, self._erasures = {}, {}
        with store.writing():
            outcomes = [self._store_family(each, find_run(store, each.parent or "")) for each in batch]
        store.ring()
        return outcomes

    def _get_ready(self, arrivals: list[Arrival]) -> None:
        for arrival in arrivals:
            if self._outcome(arrival, find_run(self._store, arrival.draft.id)) in (NEW, UPDATED):
                self._ready[id(arrival)] = self._prepare(arrival)
            self._get_ready(arrival.subagents)

    def _prepare(self, arrival: Arrival) -> _Ready:
        redact = self._store.config.redactor.whole
        prepared = Preparer(self._store, self._thread(arrival.origin)).prepare_stored(arrival.draft)
        prepared.requests = {key: request for key, request, _ in arrival.requests}
        return _Ready(Texts(redact(arrival.user), redact(arrival.assistant)), prepared)

    def _store_family(self, arrival: Arrival, parent: StoredRun | None) -> str:
        store = self._store
        run = find_run(store, arrival.draft.id) or self._twin(arrival)
        outcome = KEPT_OUT if parent and parent.is_erased else self._outcome(arrival, run)
        if outcome in (NEW, UPDATED):
            run = self._write(arrival, run)
        if outcome == KEPT_OUT or run is None or run.status == VOID:
            return outcome
        if parent and run.parent is None:
            family.adopt(store, run.id, parent.id)
        inner = {self._store_family(subagent, run) for subagent in arrival.subagents}
        return UPDATED if outcome == KNOWN and inner & {NEW, UPDATED} else outcome

    def _twin(self, arrival: Arrival) -> StoredRun | None:
        """The same turn under another id, which an earlier parser gave it here or at the source."""
        draft, thread = arrival.draft, self._thread(arrival.origin)
        same = """WHERE thread = ? AND at = ? AND started_at = ? AND parent IS NULL
            AND (revision != ? OR imported IS NULL)"""
        values = (thread.id, draft.completed_at, draft.started_at, arrival.revision)
        for run in () if arrival.parent else self._store.all(StoredRun, same, *values):
            if texts_of(self._store, run).user == self._store.config.redactor.whole(arrival.user):
                return run
        return None

    def _outcome(self, arrival: Arrival, run: StoredRun | None) -> str:
        if self._is_kept_out(arrival) or (run and run.status == FORGOTTEN):
            return KEPT_OUT
        if run is None or run.status == FORGOTTEN_OPEN:
            return NEW
        if run.status == VOID:
            return KNOWN
        if self._lacks_a_part(run, arrival):
            return UPDATED
        if run.imported is None:
            has_the_end = _is_over(arrival.draft.status, arrival.draft.guessed)
            return UPDATED if has_the_end and not _is_over(run.status, run.guessed) else KNOWN
        *progress, checksum = json.loads(run.imported)
        is_further = arrival.progress > progress
        return (
            UPDATED
            if is_further or (arrival.progress == progress and checksum != arrival.checksum)
            else KNOWN
        )

    def _lacks_a_part(self, run: StoredRun, arrival: Arrival) -> bool:
        """Whether a repair could not save what this export, as a backup, still has."""
        if run.status == "open" or run.status != arrival.draft.status:
            return False
        tables = ("texts", "chunks") if arrival.draft.steps else ("texts",)
        return not all(
            self._store.value(f"SELECT 1 FROM {table} WHERE run = ? LIMIT 1", run.id) for table in tables
        )

    def _is_kept_out(self, arrival: Arrival) -> bool:
        store, origin = self._store, arrival.origin
        thread = self._thread(origin)
        if origin not in self._erasures:
            self._erasures[origin] = Erasures(store, thread)
        if thread.hidden or store.config.excludes(thread.project, thread.repo, thread.remote, thread.machine):
            return True
        return self._erasures[origin].cover(arrival.draft)

    def _thread(self, origin: Origin) -> Thread:
        """The thread as it would be stored. One that is not stored yet has no row id."""
        if origin not in self._threads:
            store = self._store
            stored = find_thread(store, origin.host, origin.thread)
            thread = stored or Thread.blank()
            if thread.project is None or thread.machine:
                thread.name, thread.family = origin.thread, origin.family
                thread.project, thread.repo, thread.worktree = origin.project, origin.repo, origin.worktree
                thread.remote = origin.remote
                thread.machine = None if origin.machine == store.config.machine else origin.machine
            self._threads[origin] = thread
        return self._threads[origin]

    def _write(self, arrival: Arrival, run: StoredRun | None) -> StoredRun:
        store, draft = self._store, arrival.draft
        ready = self._ready.get(id(arrival))
        texts, prepared = ready or self._prepare(arrival)
        thread = self._store_thread(arrival)
        if run is None:
            run = insert_run(store, draft, thread, None, arrival.revision)
            for orphan in store.column("SELECT run FROM unlinked WHERE alias = ?", draft.alias):
                family.adopt(store, orphan, run.id)
        else:
            erase_reads(store, [run.id])
            details.drop_details(store, [run.id])
            drop_pieces(store, run.source, run.digest)
            window.set_texts(store, run.id, texts)
        run.thread, run.source, run.status = thread, None, "open"
        run.imported = json.dumps([*map(int, arrival.progress), arrival.checksum])
        draft.branch = draft.branch and store.config.redactor.whole(draft.branch)
        update_run(store, run, draft, draft.status, draft.active_at or now())
        store.run(
            """UPDATE runs SET imported = ?, machine = ?, launch = ?, revision = ?, redaction = ?,
            fingerprint = NULL WHERE id = ?""",
            *(run.imported, arrival.origin.machine, arrival.launch, arrival.revision, REDACTION, run.id),
        )
        put_texts(store, run.id, texts, prepared.error)
        self._add_details(run, arrival, prepared)
        if draft.status != "open":
            events.announce(store, run, draft.status, events.HISTORY)
        return run

    def _add_details(self, run: StoredRun, arrival: Arrival, prepared: Prepared) -> None:
        store = self._store
        details.add_details(store, run.id, prepared)
        prices = [(usd, key, run.id) for key, _, usd in arrival.requests if usd is not None]
        store.run_many("UPDATE requests SET usd = ? WHERE key = ? AND run = ?", prices)
        if arrival.reads:
            # A read belongs to the run that has its call, and an export does not say which call that was.
            store.run("INSERT INTO tags (run, kind, value) VALUES (?, 'call', ?)", run.id, run.digest)
            add_reads(store, arrival.reads, run.digest, None, arrival.origin.project or "", run.at)

    def _store_thread(self, arrival: Arrival) -> int:
        """A thread's folder and title are those of its newest run."""
        store, origin, draft = self._store, arrival.origin, arrival.draft
        thread = self._thread(origin)
        thread.id = thread.id or ensure_thread(store, origin.host, origin.thread, None, origin.family)
        stored = thread_by_id(store, thread.id)
        newer = "SELECT 1 FROM runs WHERE thread = ? AND at > ? AND digest != ? LIMIT 1"
        is_newest = not store.value(newer, thread.id, draft.completed_at or draft.active_at, draft.id)
        if stored.project is None or (stored.machine and is_newest):
            store.run(
                "UPDATE threads SET (project, repo, worktree, remote, machine) = (?,?,?,?,?) WHERE id = ?",
                *(thread.project, thread.repo, thread.worktree, thread.remote, thread.machine, thread.id),
            )
        if arrival.title and arrival.title != stored.title and (is_newest or not stored.title):
            set_title(store, thread.id, arrival.title)
        return thread.id


def _is_over(status: str, guessed: bool) -> bool:
    """A run that was only taken to be interrupted may go on."""
    return status != "open" and not (status == "interrupted" and guessed)
