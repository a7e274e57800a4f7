"""One pass over one host file: parse from its checkpoint, outside any lock, then commit."""

from __future__ import annotations

import json

from ..model.clock import now
from .erasure import is_forgotten
from .files import HostFile
from .paths import file_stamp
from .prepared import redact_in_place
from .store import Store
from .threads import thread_by_id
from .writer import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json
    from ..transcripts.parser import Parser

BATCH_BYTES = 4 * 2**20


class Reading:
    parser: Parser
    offset: int
    _probe: str

    def __init__(self, store: Store, source: int, *, first_look: bool = False) -> None:
        """`first_look` says that the thread is new to the store, so that its turns may be old history."""
        self._store = store
        with store.reading():
            self.source = store.rows("SELECT * FROM sources WHERE id = ?", source)[0]
            self._thread = thread_by_id(store, self.source["thread"])
            checkpoint = store.row("SELECT * FROM checkpoints WHERE source = ?", source)
            self._stops = {
                row[0] for row in store.rows("SELECT row FROM stops WHERE thread = ?", self._thread["id"])
            }
        self._version, self._skipped = self.source["version"], self.source["skipped"]
        self.offset, self._probe = (checkpoint["offset"], checkpoint["probe"]) if checkpoint else (0, "")
        saved = json.loads(checkpoint["state"]) if checkpoint else None
        self._start(saved)
        self._history = (first_look or bool(saved and saved["arriving"])) and not self._thread["hooked"]
        self._file: HostFile | None = None
        self.at_end = False

    def _start(self, saved: Json | None) -> None:
        name, rank = self._thread["name"], self.source["rank"]
        if self.source["host"] == "codex":
            from ..transcripts.codex import CodexParser

            self.parser = CodexParser(name, saved, successor=bool(rank))
        else:
            from ..transcripts.claude import ClaudeParser

            bound = bool(self._thread["hooked"])
            self.parser = ClaudeParser(name, saved, subagent=bool(rank), bound=bound, stops=self._stops)
        if saved is None:
            self._skipped = 0

    def advance(self) -> None:
        """Parse the next batch. At the end of the file, the next call looks at the file afresh."""
        file = self._file
        if file is None:
            file = self._file = HostFile(self.source["path"])
            if not file.resume(self.offset, self._probe):
                self._start(None)
        feed = self.parser.feed
        for record in file.records(BATCH_BYTES):
            feed(record)
        self.offset, self._probe, self.at_end = file.offset, file.probe(), file.at_end
        self._skipped, file.lost = self._skipped + file.lost, 0
        self._status = file.status
        if self.at_end:
            self.parser.settle(now())
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.__exit__()
            self._file = None

    def commit(self) -> bool:
        """Store the runs with the new checkpoint. False if someone else moved the checkpoint first."""
        store, parser, id = self._store, self.parser, self.source["id"]
        batch = Batch(
            store, self._thread["id"], parser.drain(), rank=self.source["rank"], history=self._history
        )
        for turn in parser.open.values():
            redact_in_place(store, turn)
        seen = file_stamp(self._status) if self.at_end else (None, self.source["mtime"])
        with store.writing():
            if not store.run(
                """UPDATE sources SET size = ?, mtime = ?, due = ?, skipped = ?, version = version + 1
                WHERE id = ? AND version = ?""",
                *seen,
                parser.due,
                self._skipped,
                id,
                self._version,
            ).rowcount:
                return False
            batch.apply()
            stops = [(self._thread["id"], row) for row in parser.presumed_stops]
            store.run_many("INSERT OR IGNORE INTO stops VALUES (?, ?)", stops)
            for turn in parser.open.values():
                if is_forgotten(store, turn.id, self._thread, turn):
                    turn.inputs, turn.answer, turn.error, turn.events = [""], [""], None, []
            # A file that ends in mid-line at first sight is most likely still being copied.
            arriving = self._history and self.offset < self._status.st_size
            state = json.dumps(parser.save() | {"arriving": arriving}, separators=(",", ":"))
            store.run(
                "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", id, self.offset, self._probe, state
            )
        self._version += 1
        parser.presumed_stops.clear()
        if batch.announced:
            store.ring()
        return True
