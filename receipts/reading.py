"""One pass over one source: parse from its checkpoint, outside any lock, then commit."""

lazy from collections.abc import Callable, Iterable

from .. import hosts
from ..model.clock import now
from ..model.draft import Change, Draft
from ..model.paths import native
from . import rewrites
from .checkpoints import KeptParser, checkpoint_of
from .forgotten import Erasures
from .identity import Provenance
from .sources import MISSING, reader_of, source_by_id
from .store import Store
from .texts import drop_other_pieces
from .threads import is_wanted, thread_by_id
from .writer import Batch
lazy from ..hosts.parser import Parser
lazy from ..hosts.protocol import Records, Stamp
lazy from ..model.saved import Json
lazy from .endings import Endings
lazy from .erasure import hide

BATCH_BYTES = 4 * 2**20


class Reading:
    """`endings` may end open turns at the end of the source. `afresh` passes over the checkpoint."""

    def __init__(
        self,
        store: Store,
        source: int,
        endings: Endings | None,
        *,
        is_copy: bool = False,
        afresh: bool = False,
    ) -> None:
        self._store, self._endings = store, endings
        with store.reading():
            self.source = source_by_id(store, source)
            assert self.source.thread is not None
            self._thread = thread_by_id(store, self.source.thread)
            self._host = hosts.host_named(self.source.host)
            self._start()
            if not afresh:
                self._resume()
        self._provenance = Provenance(
            self._thread.id, source, part=self.source.part, is_copy=is_copy, revision=self._host.revision
        )
        self._records: Records | None = None
        self._stamp: Stamp | None = None
        self._due: int | None = None
        self.at_end = False
        # When a hook said that the host is at work on this source.
        self.heard_at = 0

    @property
    def parser(self) -> Parser:
        return self._kept.parser

    def _start(self) -> None:
        self._kept = KeptParser(self._store, self.source, self._thread)
        self.offset, self._probe, self._skipped = 0, "", 0
        self._is_resumed = self._is_inherited = False
        self._starts_over = True
        self._open_until: dict[str, int] = {}

    def _resume(self) -> None:
        checkpoint = checkpoint_of(self._store, self.source.id)
        if checkpoint is None:
            return
        self._kept.load(checkpoint)
        due = max(self.source.due or 0, self.parser.due(now()) or 0)
        self.offset, self._probe, self._skipped = checkpoint.offset, checkpoint.probe, self.source.skipped
        self._is_resumed, self._starts_over = True, False
        self._is_inherited = checkpoint.revision < self._host.revision
        self._open_until = {turn.id: min(due, now()) for turn in self.parser.unfinished}
        if self._is_inherited:
            self.parser.report_open_turns()

    def advance(self) -> None:
        """Parse the next batch. A source that is gone is at its end."""
        try:
            records = self._records or self._open()
        except FileNotFoundError, NotADirectoryError:
            self.at_end = True
        else:
            before = self.offset
            self._skipped += feed(self.parser, records.read(BATCH_BYTES), is_resumed=self._is_resumed)
            self.offset, self._probe, self.at_end = records.offset, records.probe(), records.at_end
            self._skipped, records.lost = self._skipped + records.lost, 0
            # What only a better parser ends is history. A new record, or a hook's word of a Stop, is news.
            is_stopped = any(turn.last_reply in self.parser.stops for turn in self.parser.unfinished)
            self._is_inherited &= self.offset == before and not is_stopped
        if self.at_end:
            self._reach_end()

    def _open(self) -> Records:
        records = self._records = reader_of(self.source.host).open(native(self.source.path))
        self._stamp = records.stamp
        if not records.resume(self.offset, self._probe) and self._is_resumed:
            self._start()
        return records

    def _reach_end(self) -> None:
        parser, source, stamp = self.parser, self.source, self._stamp
        if self.heard_at:
            parser.hear_of_open_turns(self.heard_at)
        parser.reach_end()
        if self._endings and parser.unfinished:
            self._due = self._endings.conclude(source, parser, stamp, self.offset)
        else:
            self._due = parser.due(source.written_at(stamp))

    def close(self) -> None:
        if self._records:
            self._records.close()
            self._records = None

    def commit(self, newest_known: int, weigh: Callable[[int], None] | None = None) -> bool:
        """Store the runs with the new checkpoint. False if the source must be taken up anew.

        That is so when someone else has moved the checkpoint, or when a run needs records from before it.
        `weigh` is first told the length of the longest text to be stored.
        """
        store, parser, source = self._store, self.parser, self.source
        changes = parser.drain()
        if weigh:
            weigh(max(_longest_text(changes), self._kept.longest_new_text()))
        batch = Batch(store, self._provenance, changes)
        batch.may_go_on, batch.open_until = list(parser.open.values()), self._open_until
        batch.newest_known, batch.is_history = newest_known, self._is_inherited
        with store.writing():
            if not self._claim():
                return False
            if parser.hidden:
                hide(store, source.host, self._thread.name)
                return True
            if self._starts_over and self._stamp:
                rewrites.begin(store, source.id)
            batch.apply(at_end=self.at_end)
            thread = thread_by_id(store, self._thread.id)
            if batch.needs_rereading or not is_wanted(store, thread):
                store.run("DELETE FROM checkpoints WHERE source = ?", source.id)
                store.run("UPDATE sources SET size = NULL, due = NULL WHERE id = ?", source.id)
            elif self._stamp or self._is_resumed:
                drop_other_pieces(store, source.id, {turn.id for turn in parser.open.values()})
                self._kept.save(self.offset, self._probe, Erasures(store, thread))
        source.commits += 1
        self._starts_over = False
        if batch.announced:
            store.ring()
        return not batch.needs_rereading and is_wanted(store, thread)

    def _claim(self) -> bool:
        source, parser, stamp = self.source, self.parser, self._stamp
        size, mtime = (stamp.size, stamp.changed) if stamp else (MISSING, source.mtime)
        return bool(
            self._store.run(
                """UPDATE sources SET size = ?, mtime = ?, due = ?, host_version = ?, exited = ?, skipped = ?,
                problem = NULL, revision = coalesce(revision, ?), commits = commits + 1
                WHERE id = ? AND commits = ?""",
                *(
                    size if self.at_end else None,
                    mtime,
                    self._due,
                    parser.version,
                    parser.exited,
                    self._skipped,
                ),
                *(self._host.revision, source.id, source.commits),
            )
        )


def _longest_text(changes: list[Change]) -> int:
    drafts = (change for change in changes if isinstance(change, Draft))
    return max((sum(map(len, draft.prompt.new + draft.answer.new)) for draft in drafts), default=0)


def feed(parser: Parser, records: Iterable[Json], *, is_resumed: bool = False) -> int:
    """Returns how many records made the parser fail. Each is passed over, like a damaged line.

    A parser that was resumed may be failing on its saved state, so its first failure is raised.
    """
    failures, take = 0, parser.feed
    for record in records:
        try:
            take(record)
        except Exception:
            if is_resumed:
                raise
            failures += 1
    return failures
