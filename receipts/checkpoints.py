"""Where a source was read to, and its parser as it stood there."""

import json

from .. import hosts
from ..hosts.parser import Held, Parser
from ..model.clock import now
from .rows import Row
from .sources import Source
from .store import Store
from .threads import Thread
lazy from .forgotten import Erasures
lazy from .titles import set_title


class Checkpoint(Row):
    TABLE = "checkpoints k"

    offset: int
    probe: str
    state: str
    # That of the parser which saved the state.
    revision: int


def checkpoint_of(store: Store, source: int) -> Checkpoint | None:
    return store.first(Checkpoint, "WHERE source = ?", source)


class KeptParser:
    """A parser, and what the store has of it."""

    def __init__(self, store: Store, source: Source, thread: Thread) -> None:
        self._store, self._source, self._host = store, source, hosts.host_named(source.host)
        self.parser: Parser = self._host.parser(thread.name, source.part)
        self._stops = set(
            store.column("SELECT row FROM stops WHERE thread = ? AND part = ?", thread.id, source.part)
        )
        self.parser.stops = set(self._stops)
        self._held: dict[str, Held] = {}

    def load(self, checkpoint: Checkpoint) -> None:
        """Raises whatever the parser does on a state that it cannot use."""
        for key, at, text in self._store.rows(
            "SELECT key, at, text FROM held WHERE source = ?", self._source.id
        ):
            self._held[key] = self.parser.held[key] = Held(text, at)
        if checkpoint.revision == self._host.revision:
            self.parser.load(json.loads(checkpoint.state))
        else:
            self.parser.load_older(json.loads(checkpoint.state), checkpoint.revision)

    def longest_new_text(self) -> int:
        new = (held for key, held in self.parser.held.items() if self._held.get(key) is not held)
        return max((len(held.text) for held in new), default=0)

    def save(self, offset: int, probe: str, erasures: Erasures) -> None:
        """Needs a transaction."""
        store, source, parser = self._store, self._source, self.parser
        store.run(
            """INSERT OR REPLACE INTO checkpoints (source, offset, probe, state, revision)
            VALUES (?, ?, ?, ?, ?)""",
            *(
                source.id,
                offset,
                probe,
                json.dumps(parser.save(), separators=(",", ":")),
                self._host.revision,
            ),
        )
        if parser.title and source.thread and not source.is_copy:
            set_title(store, source.thread, parser.title)
        parser.title = None
        added, removed = parser.stops - self._stops, self._stops - parser.stops
        store.run_many(
            "INSERT OR IGNORE INTO stops (thread, part, row) VALUES (?, ?, ?)",
            [(source.thread, source.part, r) for r in added],
        )
        store.run_many(
            "DELETE FROM stops WHERE thread = ? AND row = ?", [(source.thread, r) for r in removed]
        )
        let_go = [(source.id, key) for key in self._held if key not in parser.held]
        store.run_many("DELETE FROM held WHERE source = ? AND key = ?", let_go)
        store.run_many(
            "INSERT OR REPLACE INTO held (source, key, at, text) VALUES (?, ?, ?, ?)",
            [
                (source.id, key, held.at or now(), store.config.redactor.whole(held.text))
                for key, held in parser.held.items()
                if self._held.get(key) is not held and not erasures.cover_held(source.id, held.at or now())
            ],
        )
        self._stops, self._held = set(parser.stops), dict(parser.held)
