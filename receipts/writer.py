"""Puts a thread's drafts into the store, and tells the wire and the followers of those that have ended."""

from ..model.clock import now
from ..model.draft import WIRE, Addendum, Change, Draft, Retraction, Revert
from . import details, events, family, identity, window
from .forgotten import Erasures
from .identity import Provenance
from .markers import write_marker
from .prepared import Prepared, Preparer
from .rewrites import Rewrite
from .stand_ins import absorb_stand_in, stand_in_for
from .store import Store
from .stored_runs import FORGOTTEN, FORGOTTEN_OPEN, VOID, StoredRun, find_run, insert_run, update_run
from .texts import Texts, drop_pieces, keep_pieces, put_texts, texts_of, whole_texts
from .threads import Thread, ensure_thread, follow_move, may_be_stored, thread_by_id
lazy from .titles import drop_titles


class Batch:
    """Changes from one source, made ready outside the lock and then applied within a transaction."""

    def __init__(self, store: Store, provenance: Provenance, changes: list[Change]) -> None:
        self._store, self._provenance = store, provenance
        self._thread = thread_by_id(store, provenance.thread)
        preparer = Preparer(store, self._thread)
        self._changes = [
            preparer.prepare(change) if isinstance(change, Draft) else change for change in changes
        ]
        # The drafts that their parser still holds, and that may therefore come again.
        self.may_go_on: list[Draft] = []
        # By run id: a time at which the store took it to be open. It did not end earlier, for a follower.
        self.open_until: dict[str, int] = {}
        # The newest run from before this catch-up. Whoever has had it must hear if it is undone.
        self.newest_known = 0
        # Whether these are endings that only an upgrade has brought about.
        self.is_history = False
        # Results: whether followers have news, and whether the source must be read again from its start.
        self.announced = self.needs_rereading = False
        self._rewrite: Rewrite | None = None
        self._erasures: dict[int, Erasures] = {}
        self._completed_in: set[int] = set()

    def apply(self, *, at_end: bool = False) -> None:
        """`at_end` says that the source has no more to give for now."""
        store, provenance = self._store, self._provenance
        self._thread = thread_by_id(store, provenance.thread)
        if self._thread.hidden:
            return
        if provenance.source:
            self._rewrite = Rewrite.under_way(store, provenance.source, provenance.revision)
        for change in self._changes:
            if isinstance(change, Retraction | Revert):
                self._undo(change)
            elif isinstance(change.draft, Addendum):
                self._add_late(change)
            else:
                self._store_draft(change)
            if self.needs_rereading:
                break
        if at_end and not self.needs_rereading:
            self._reach_end()
        for thread in self._completed_in:
            window.publish(store, thread)

    def _store_draft(self, prepared: Prepared) -> None:
        store, draft, provenance = self._store, prepared.draft, self._provenance
        is_over = draft.status != "open" or draft.is_handed_over
        # Before the draft takes another id, since its pieces are under the one that it has had.
        texts = whole_texts(store, provenance.source, prepared) if is_over else None
        run = identity.recognise(store, draft, provenance, self._rewrite)
        if run and identity.has_other_words(run, draft, provenance):
            self._retract([run], now())
            draft.id, run = identity.id_for_other_words(draft), None
        if self._rewrite and not self._compare_with_old_file(self._rewrite, run, draft):
            return
        thread = self._thread_of(draft)
        if not may_be_stored(store, thread):
            return
        if run is None:
            run = self._insert(draft, thread)
        if run.status == FORGOTTEN_OPEN and not self._is_forgotten(draft, thread, self._parent(run)):
            self._revive(run)
            return
        if not run.is_erased and any(draft is other for other in self.may_go_on):
            keep_pieces(store, provenance.source, prepared)
        if run.imported and not run.is_erased:
            self._meet_imported(run, draft)
        elif identity.may_change(run, draft, provenance):
            self._update(run, prepared, thread, texts)
        elif run.guessed and run.source == provenance.source and not run.is_erased:
            details.add_details(store, run.id, prepared)  # Rows are not always written in order of time.
        elif run.source != provenance.source and provenance.speaks_for(run) and run.status != "open":
            store.run("UPDATE runs SET source = ? WHERE id = ?", provenance.source, run.id)

    def _meet_imported(self, run: StoredRun, draft: Draft) -> None:
        """A file is a better witness than an export, once it has as much of the run."""
        store, provenance = self._store, self._provenance
        if identity.is_behind(draft, run) or not provenance.source:
            return
        if identity.may_change(run, draft, provenance):
            details.drop_details(store, [run.id])
            store.run(
                "UPDATE runs SET imported = NULL, revision = ? WHERE id = ?", provenance.revision, run.id
            )
            self._revive(run)
        elif provenance.speaks_for(run):
            # It has ended, so the upgrade corrects it in place, and no reader hears of it.
            store.run("UPDATE sources SET revision = 0 WHERE id = ?", provenance.source)
            store.run("UPDATE meta SET value = '' WHERE key = 'revisions' AND value != 'begun'")

    def _compare_with_old_file(self, rewrite: Rewrite, run: StoredRun | None, draft: Draft) -> bool:
        """False for the stump of a turn whose start the file has lost."""
        if run:
            self._give_up(rewrite.saw(run))
            return True
        rewrite.found_new(draft)
        return bool(draft.prompt) or not draft.follows_gap

    def _thread_of(self, draft: Draft) -> Thread:
        """A copied turn belongs to the thread that it came from."""
        store, own = self._store, self._thread
        if draft.origin:
            return thread_by_id(store, ensure_thread(store, own.host, draft.origin, own.project))
        if draft.folder and not family.is_subagent(draft) and follow_move(store, own, draft.folder):
            self._thread = thread_by_id(store, own.id)
        return self._thread

    def _insert(self, draft: Draft, thread: Thread) -> StoredRun:
        store, provenance = self._store, self._provenance
        parent = family.parent_of(store, draft, thread)
        run = insert_run(store, draft, thread.id, provenance.source, provenance.revision)
        family.link(store, run.id, draft, thread, parent)
        run.parent = parent.id if parent else None
        if self._is_forgotten(draft, thread, parent):
            run.status = FORGOTTEN_OPEN
            drop_titles(store, {thread.id})
            if store.on_disk and not (parent and parent.is_erased or self._erasures[thread.id].cover(draft)):
                # The markers name only its stand-in, which a rebuilt database does not have.
                write_marker(store.home, "forget", runs=[run.digest])
        return run

    def _parent(self, run: StoredRun) -> StoredRun | None:
        return self._store.first(StoredRun, "WHERE id = ?", run.parent)

    def _is_forgotten(self, draft: Draft, thread: Thread, parent: StoredRun | None) -> bool:
        if thread.id not in self._erasures:
            self._erasures[thread.id] = Erasures(self._store, thread)
        stand_in = stand_in_for(self._store, thread.id, draft) if self._provenance.source else None
        return any(run and run.is_erased for run in (parent, stand_in)) or self._erasures[thread.id].cover(
            draft
        )

    def _revive(self, run: StoredRun) -> None:
        """A turn that was pruned for its age has gone on. All of it is in its source still."""
        self._store.run(
            "UPDATE runs SET status = 'open', guessed = 0, announced = NULL, source = ? WHERE id = ?",
            *(self._provenance.source, run.id),
        )
        self.needs_rereading = True

    def _update(self, run: StoredRun, prepared: Prepared, thread: Thread, texts: Texts | None) -> None:
        store, draft = self._store, prepared.draft
        if run.status == "completed":
            window.withdraw(store, run.thread, {run.id})
            store.run("UPDATE runs SET announced = NULL WHERE id = ?", run.id)
            run.announced = None
        run.thread, run.source = thread.id, None if draft.is_handed_over else self._provenance.source
        if run.is_erased:
            may_go_on = draft.status == "open" or (draft.guessed and draft.status == "interrupted")
            update_run(store, run, draft, FORGOTTEN_OPEN if may_go_on else FORGOTTEN, now())
            self._line_up(run, draft, None)
            return
        if texts is None and draft.status != "open":
            self._revive(run)
            return
        update_run(store, run, draft, draft.status, now())
        details.add_details(store, run.id, prepared)
        if texts:
            put_texts(store, run.id, texts, prepared.error)
        if draft.status != "open":
            self._line_up(run, draft, texts)
            if not (run.source and absorb_stand_in(store, run, draft)):
                ended_at = max(draft.active_at, run.at, self.open_until.get(run.digest, 0))
                self._announce(run, draft.status, ended_at)

    def _line_up(self, run: StoredRun, draft: Draft, texts: Texts | None) -> None:
        if draft.status == "completed" and draft.audience == WIRE and not self.is_history:
            window.enqueue(self._store, run.thread, run.id, texts)
            self._completed_in.add(run.thread)

    def _add_late(self, prepared: Prepared) -> None:
        run, provenance = find_run(self._store, prepared.draft.id), self._provenance
        if run and not run.is_erased and not run.imported and provenance.speaks_for(run):
            details.add_details(self._store, run.id, prepared)

    def _undo(self, change: Retraction | Revert) -> None:
        """A copy undoes only what it gave itself, and a fork nothing that it copied."""
        provenance = self._provenance
        runs = undone_by(self._store, change, provenance)
        own = [run for run in runs if run.source == provenance.source or not provenance.is_copy]
        self._retract(own, change.at or now())

    def _retract(self, runs: list[StoredRun], at: int) -> None:
        runs = [run for run in runs if run.status != "retracted"]
        for run in runs:
            if not run.is_erased and run.status != VOID:
                if run.status == "open":
                    put_texts(self._store, run.id, texts_of(self._store, run), None)
                self._store.run("UPDATE runs SET status = 'retracted', guessed = 0 WHERE id = ?", run.id)
                self._announce(run, "retracted", now() if run.id <= self.newest_known else at)
        for thread in {run.thread for run in runs}:
            window.withdraw(self._store, thread, {run.id for run in runs})

    def _give_up(self, displaced: list[StoredRun]) -> None:
        """New turns have taken these runs' places in a rewritten file."""
        if self._provenance.is_copy:
            return
        for run in displaced:
            if run.status == "open":
                self.announced |= interrupt(self._store, run, None, now())
        self._retract(
            [run for run in displaced if run.status != "open" and run.thread == self._thread.id], now()
        )

    def _reach_end(self) -> None:
        if self._rewrite:
            displaced, stranded = self._rewrite.reach_end()
            self._give_up(displaced)
            for run in stranded:
                self._store.run("UPDATE runs SET source = NULL WHERE id = ?", run.id)
        family.link_by_time(self._store, self._thread)

    def _announce(self, run: StoredRun, kind: str, at: int) -> None:
        self.announced |= events.announce(self._store, run, kind, events.HISTORY if self.is_history else at)


def undone_by(store: Store, change: Retraction | Revert, provenance: Provenance) -> list[StoredRun]:
    """The thread's own runs that a rewind, a rollback or a revert undoes."""
    if isinstance(change, Retraction):
        named = (find_run(store, id) for id in change.ids)
        return [run for run in named if run and run.thread == provenance.thread]
    earlier = "JOIN sources s ON s.id = r.source WHERE r.thread = ? AND s.part < ? AND r.ordinal >= ?"
    return store.all(
        StoredRun, f"{earlier} ORDER BY r.ordinal", provenance.thread, provenance.part, change.ordinal
    )


def interrupt(store: Store, run: StoredRun, stop_reason: str | None, ended_at: int) -> bool:
    """End an open run that no parser holds. Returns whether followers have news. Needs a transaction."""
    put_texts(store, run.id, texts_of(store, run), None)
    drop_pieces(store, run.source, run.digest)
    store.run(
        """UPDATE runs SET status = 'interrupted', guessed = 1, stop_reason = ?, completed_at = active_at,
        at = active_at WHERE id = ?""",
        *(stop_reason, run.id),
    )
    return events.announce(store, run, "interrupted", ended_at)
