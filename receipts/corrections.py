"""Reads a thread's sources again with a better parser, and corrects its stored runs in place.

No reader notices: a run keeps its id and its receipt, and there is no event and no retraction. A run that is
found or ended here is history, and is not put on the wire. Each run is corrected within one transaction, so
the work can be killed at any point, and hooks go on storing meanwhile.
"""

lazy from collections.abc import Callable, Iterator

from .. import hosts
from ..model.clock import now
from ..model.draft import WIRE, Addendum, Change, Draft, Retraction, Revert
from ..model.paths import native
from ..model.redact import REVISION as REDACTION
from . import details, events, family, identity, window
from .checkpoints import KeptParser, checkpoint_of
from .erasure import erase
from .forgotten import Erasures
from .identity import Provenance
from .prepared import Prepared, Preparer
from .reading import BATCH_BYTES, feed
from .recorded import keep_recorded
from .sources import Source, reader_of, source_by_id
from .store import LISTED, Store, json_ids
from .stored_runs import FORGOTTEN, UNLISTED, VOID, StoredRun, find_run, insert_run, update_run
from .texts import error_of, keep_pieces, put_texts, whole_texts
from .threads import Thread, is_wanted, thread_by_id
from .writer import undone_by
lazy from ..hosts.parser import OpenTurn
lazy from ..hosts.protocol import Records
lazy from ..model.saved import Json


class Correction:
    """One source, from its start to its checkpoint."""

    def __init__(self, store: Store, source: Source, thread: Thread, *, is_copy: bool) -> None:
        self._store, self._source, self._thread = store, source, thread
        self._host = hosts.host_named(source.host)
        self._provenance = Provenance(
            thread.id, source.id, part=source.part, is_copy=is_copy, revision=self._host.revision
        )
        self._kept = KeptParser(store, source, thread)
        self._preparer = Preparer(store, thread)
        # The steps and requests of the turns that have not ended yet, by the draft's own identity.
        self._pending: dict[int, Prepared] = {}
        # When the source's runs began, and those of these times that some record of it still has.
        self._starts = set(store.column("SELECT started_at FROM runs WHERE source = ?", source.id))
        self._starts_found: set[int] = set()
        self._newest = store.value("SELECT coalesce(max(id), 0) FROM runs")
        retracted = "SELECT id FROM runs WHERE thread = ? AND status = 'retracted'"
        self.retracted_before = set(store.column(retracted, thread.id))
        # By run: how the source says that it ended.
        self.seen: dict[int, str] = {}
        # The runs that it undoes.
        self.undone: set[int] = set()
        self._erasures = Erasures(store, thread)

    def run(self, progress: Callable[[int], None]) -> bool:
        """False if the source has changed under its checkpoint, which a catch-up must see to first."""
        store, parser = self._store, self._kept.parser
        with reader_of(self._source.host).open(native(self._source.path)) as records:
            while checkpoint := checkpoint_of(store, self._source.id):
                before = records.offset
                feed(parser, self._noting_starts(records, checkpoint.offset))
                ready = self._prepare(parser.drain())
                with store.writing():
                    if source_by_id(store, self._source.id).size is None:
                        return False  # A hook has noted a Stop, and the turn that this ends is news.
                    self._apply(ready)
                    if records.offset >= checkpoint.offset or records.at_end:
                        latest = checkpoint_of(store, self._source.id)
                        if latest and (latest.offset, latest.probe) == (records.offset, records.probe()):
                            self._take_over(records)
                            return True
                        if latest is None or latest.offset == checkpoint.offset:
                            return False
                progress(records.offset - before)
        return False

    def _noting_starts(self, records: Records, stop: int) -> Iterator[Json]:
        time_of = self._kept.parser.time_of
        for record in records.read(BATCH_BYTES, stop):
            if (at := time_of(record)) and at in self._starts:
                self._starts_found.add(at)
            yield record

    def _prepare(self, changes: list[Change]) -> list[Prepared | Retraction | Revert]:
        ready: list[Prepared | Retraction | Revert] = []
        for change in changes:
            if not isinstance(change, Draft):
                ready.append(change)
            elif any(change is turn for turn in self._kept.parser.open.values()):
                self._preparer.take_details(change, self._pending.setdefault(id(change), Prepared(change)))
            else:
                ready.append(self._whole(change))
        return ready

    def _whole(self, draft: Draft) -> Prepared:
        return self._preparer.prepare(draft, self._pending.pop(id(draft), None))

    def _apply(self, ready: list[Prepared | Retraction | Revert]) -> None:
        store, provenance = self._store, self._provenance
        self._erasures = Erasures(store, self._thread)
        if not is_wanted(store, thread_by_id(store, self._thread.id)):
            return
        for change in ready:
            if isinstance(change, Retraction | Revert):
                self.undone.update(
                    run.id for run in undone_by(store, change, provenance) if not provenance.is_copy
                )
            elif not isinstance(change.draft, Addendum):
                self._correct(change)
            elif (run := find_run(store, change.draft.id)) and run.id in self.seen and not run.is_erased:
                details.add_details(store, run.id, change)

    def _correct(self, prepared: Prepared) -> None:
        store, draft, provenance = self._store, prepared.draft, self._provenance
        run = identity.recognise(store, draft, provenance, None)
        if run is None and not draft.origin and not (draft.follows_gap and not draft.prompt and self._starts):
            run = insert_run(store, draft, self._thread.id, provenance.source, provenance.revision)
            run.status = FORGOTTEN if self._erasures.cover(draft) else run.status
            update_run(store, run, draft, run.status, now())
        if run is None or not (provenance.speaks_for(run) or identity.may_change(run, draft, provenance)):
            return
        if draft.is_handed_over:
            self.seen[run.id] = run.status  # The file in which it goes on has all of it.
            return
        if run.imported and identity.is_behind(draft, run):
            return  # The file is an earlier copy than the one that the export was made from.
        parent = family.parent_of(store, draft, self._thread)
        if parent and parent.is_erased and not run.is_erased:
            erase(store, [run.digest])
        elif not run.is_erased:
            self._rewrite(run, prepared)
            family.link(store, run.id, draft, self._thread, parent)
        self.seen[run.id] = draft.status

    def _rewrite(self, run: StoredRun, prepared: Prepared) -> None:
        store, draft, provenance = self._store, prepared.draft, self._provenance
        was_open, run.source = run.status == "open", provenance.source
        heals = run.guessed and run.status == "interrupted" and draft.status == "completed"
        if run.launch and not run.imported:
            keep_recorded(store, run, prepared)
            store.run("INSERT OR IGNORE INTO unpriced (run) VALUES (?)", run.id)
        details.drop_details(store, [run.id], but_recorded=True)
        details.add_details(store, run.id, prepared)
        revised = "UPDATE runs SET revision = ?, redaction = ?, imported = NULL WHERE id = ?"
        store.run(revised, provenance.revision, REDACTION, run.id)
        if draft.status == "open" and not was_open:
            # Silence, a hook or the recorder has ended it, where the source has no record of an end.
            self._keep_ending(run, draft)
        update_run(store, run, draft, "retracted" if run.status == "retracted" else draft.status, now())
        if draft.status == "open":
            return
        texts = whole_texts(store, None, prepared)
        assert texts
        error = prepared.error or (error_of(store, run.id) if draft.status == "failed" else None)
        put_texts(store, run.id, texts, error)
        window.set_texts(store, run.id, texts)
        if was_open or heals:
            events.announce(store, run, draft.status, events.HISTORY)

    def _keep_ending(self, run: StoredRun, draft: Draft) -> None:
        stored = "SELECT stop_reason, completed_at FROM runs WHERE id = ?"
        [(draft.stop_reason, draft.completed_at)] = self._store.rows(stored, run.id)
        draft.status = "interrupted" if run.status in ("retracted", VOID) else run.status
        draft.guessed = bool(run.guessed or not run.launch)  # The recorder was told of the end.

    def _take_over(self, records: Records) -> None:
        """The checkpoint has been reached: the new parser goes on from here."""
        store, source, parser = self._store, self._source, self._kept.parser
        parser.reach_end()
        self._guess_again()
        self._apply(self._prepare(parser.drain()))
        for table in ("open_texts", "held"):
            store.run(f"DELETE FROM {table} WHERE source = ?", source.id)
        for turn in [turn for turn in parser.open.values() if turn.visible]:
            self._correct(prepared := self._whole(turn))
            if (run := find_run(store, turn.id)) and not run.is_erased:
                keep_pieces(store, source.id, prepared)
        self._void_phantoms()
        family.link_by_time(store, self._thread)
        self._kept.save(records.offset, records.probe(), self._erasures)
        due = source_by_id(store, source.id).due
        update = (
            "UPDATE sources SET due = ?, host_version = ?, exited = ?, commits = commits + 1 WHERE id = ?"
        )
        store.run(update, (due or 0) if parser.unfinished else None, parser.version, parser.exited, source.id)

    def _guess_again(self) -> None:
        """How silence or an exit ends a turn depends on its last words, which this parser knows better."""
        store, parser = self._store, self._kept.parser
        for turn in parser.unfinished:
            if turn.visible:
                run = identity.recognise(store, turn, self._provenance, None)
            else:
                # Such a turn may get its id only as it ends.
                same_start = "WHERE source = ? AND started_at = ? ORDER BY id DESC"
                run = store.first(StoredRun, same_start, self._source.id, turn.started_at)
            if run and run.source == self._source.id and self._may_end_anew(run, turn):
                reason = store.value("SELECT stop_reason FROM runs WHERE id = ?", run.id)
                parser.guess_again(turn, gone=reason == "host_exited")

    def _may_end_anew(self, run: StoredRun, turn: OpenTurn) -> bool:
        """An ending that the recorder was told of stands, and so does a completion that is on the wire."""
        if run.id in self.seen:
            return False
        if run.status != "completed":
            return bool(run.guessed) and run.status == "interrupted"
        return bool(run.guessed) if turn.has_final_answer else run.audience < WIRE and not run.launch

    def _void_phantoms(self) -> None:
        """A run whose first record is still there, but starts no turn, never was one."""
        store, still_open = self._store, {turn.id for turn in self._kept.parser.open.values()}
        for run in store.all(StoredRun, "WHERE source = ? AND id <= ?", self._source.id, self._newest):
            # A turn from the old parser's checkpoint may have been stored only as the new one ended it.
            is_inherited = run.guessed and run.status == "interrupted" and run.digest not in still_open
            is_old = run.id not in self.seen and (run.revision < self._provenance.revision or is_inherited)
            if is_old and run.started_at in self._starts_found and not run.is_erased:
                details.drop_details(store, [run.id])
                store.run("UPDATE runs SET status = ? WHERE id = ?", VOID, run.id)
                family.disown(store, run)
                store.run("DELETE FROM unpublished WHERE run = ?", run.id)
            elif run.status == "open" and run.digest not in still_open:
                store.run("UPDATE runs SET source = NULL WHERE id = ?", run.id)


def settle_retractions(store: Store, corrections: list[Correction], *, is_whole: bool) -> None:
    """Which of a thread's runs are undone, by all of its sources. Needs a transaction.

    `is_whole` says that none of those is missing, so that a retraction which none of them holds was a
    mistake.
    """
    undone = {run for correction in corrections for run in correction.undone}
    # What is on the wire stays there.
    store.run(
        f"""UPDATE runs SET status = 'retracted' WHERE id IN {LISTED} AND status NOT IN {UNLISTED}
        AND status != 'open' AND NOT EXISTS (SELECT 1 FROM receipts WHERE run = runs.id)""",
        json_ids(undone),
    )
    store.run(f"DELETE FROM unpublished WHERE run IN {LISTED}", json_ids(undone))
    if is_whole:
        store.run_many(
            "UPDATE runs SET status = ? WHERE id = ? AND status = 'retracted'",
            [
                (status, run)
                for correction in corrections
                for run, status in correction.seen.items()
                if run not in undone and run in correction.retracted_before
            ],
        )
