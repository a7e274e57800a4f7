"""Puts turns into the store."""

from __future__ import annotations

from functools import cache

from ..model.clock import now
from ..model.turn import FOLLOW, WIRE, Addendum, Change, Retraction, Revert, Turn, run_id
from . import window
from .erasure import FORGOTTEN, is_forgotten
from .prepared import Prepared
from .store import Row, Store
from .threads import ensure_thread, repo_folder, thread_by_id

_RUN = "SELECT id, thread, writer, status, audience, fingerprint, at FROM runs"
_STAND_IN = """SELECT id, launch FROM runs WHERE thread = ?1 AND at >= ?2 AND started_at <= ?2
    AND audience = ?3 AND launch IS NOT NULL AND ordinal IS NULL AND spawner IS NULL"""
_UPSERT = """
    INSERT INTO runs (digest, thread, writer, status, audience, trigger, stop_reason, branch, started_at,
        completed_at, at, alias, spawner, root, rank, ordinal, fingerprint, metered)
    VALUES (:digest, :thread, :writer, :status, :audience, :trigger, :stop_reason, :branch, :started_at,
        :completed_at, :at, :alias, :spawner, :root, :rank, :ordinal, :fingerprint, :metered)
    ON CONFLICT (digest) DO UPDATE SET
        (status, audience, trigger, stop_reason, completed_at, at, fingerprint, metered) =
        (:status, :audience, :trigger, :stop_reason, :completed_at, :at, :fingerprint, :metered)
    RETURNING id"""


class Batch:
    """Changes to one thread, made ready outside the lock and then applied within a transaction.

    `rank` names the file that they come from. `history` says that they were found, not seen to happen.
    """

    def __init__(
        self, store: Store, thread: int, changes: list[Change], *, rank: str = "", history: bool = False
    ) -> None:
        self._store, self._thread, self._rank, self._history = (
            store,
            thread_by_id(store, thread),
            rank,
            history,
        )
        in_repo = cache(lambda folder: repo_folder(folder, self._thread["repo"], self._thread["worktree"]))
        self._changes = [Prepared(store, c, in_repo) if isinstance(c, Turn) else c for c in changes]
        self._now = now()
        self.announced = False

    def apply(self) -> None:
        self._thread = thread_by_id(self._store, self._thread["id"])
        if self._thread["hidden"]:
            return
        owners = {self._thread["id"]}
        for change in self._changes:
            if isinstance(change, Retraction):
                own = f"{_RUN} WHERE digest = ? AND +thread = ?"
                self._retract([r for id in change.ids for r in self._store.rows(own, id, self._thread["id"])])
            elif isinstance(change, Revert):
                undone = f"{_RUN} WHERE thread = ? AND rank < ? AND ordinal >= ? ORDER BY ordinal"
                self._retract(self._store.rows(undone, self._thread["id"], self._rank, change.ordinal))
            else:
                owners.add(self._turn(change, change.turn.id))
        for owner in owners:
            window.publish(self._store, owner)

    def _turn(self, prepared: Prepared, id: str) -> int:
        """Returns the thread that the run belongs to."""
        turn, own = prepared.turn, int(self._thread["id"])
        stored = self._store.row(f"{_RUN} WHERE digest = ?", id)
        if isinstance(turn, Addendum):
            if stored and stored["status"] not in FORGOTTEN:
                self._add(stored["id"], prepared, events=stored["writer"] == own)
            return own
        if stored is None or (stored["status"] in ("open", "forgotten_open") and stored["writer"] == own):
            return self._write(prepared, id, stored)
        if stored["status"] in FORGOTTEN:
            return own
        unfinished = (
            stored["status"] in ("open", "interrupted") and stored["writer"] != own and not turn.origin
        )
        if unfinished and turn.status == "completed":
            # A fork taken in mid-turn holds a stump of the turn, which only the original goes on with.
            if stored["status"] == "interrupted":
                self._store.run("UPDATE runs SET thread = ?1, writer = ?1 WHERE id = ?2", own, stored["id"])
            return self._write(prepared, id, self._store.row(f"{_RUN} WHERE digest = ?", id))
        rewritten = (
            stored["writer"] == own
            and turn.status == "completed"
            and stored["fingerprint"] not in (None, prepared.fingerprint)
        )
        if rewritten and id == turn.id:
            # Published text never changes, so other words under the same id are another turn.
            self._retract([stored])
            return self._turn(prepared, run_id(id, str(prepared.fingerprint)))
        self._add(stored["id"], prepared, events=unfinished)
        return own

    def _write(self, prepared: Prepared, id: str, stored: Row | None) -> int:
        store, turn, thread = self._store, prepared.turn, self._thread
        if stored:
            thread = thread_by_id(store, stored["thread"]) if stored["thread"] != thread["id"] else thread
        elif turn.origin:
            thread = thread_by_id(store, ensure_thread(store, thread["host"], turn.origin, thread["project"]))
        if store.config.excludes(thread["project"], thread["repo"]):
            return int(self._thread["id"])
        ended = turn.status != "open"
        completed_at = (turn.completed_at or self._now) if ended else None
        at = completed_at or turn.started_at or self._now
        if turn.spawner == "":
            # Old Claude sub-agents do not name their prompt: it is the last one to have started.
            spawners = "SELECT alias FROM runs WHERE thread = ? AND spawner IS NULL AND started_at <= ?"
            found = store.value(f"{spawners} ORDER BY at DESC LIMIT 1", thread["id"], turn.started_at)
            turn.spawner = turn.root = found or ""
        forgotten = (stored and stored["status"] in FORGOTTEN) or is_forgotten(store, id, thread, turn)
        status = turn.status if not forgotten else "forgotten" if ended else "forgotten_open"
        fingerprint = prepared.fingerprint if turn.status == "completed" else None
        placed = {"digest": id, "thread": thread["id"], "writer": self._thread["id"], "rank": self._rank}
        state = {"status": status, "completed_at": completed_at, "at": at, "fingerprint": fingerprint}
        run = store.db.execute(_UPSERT, vars(turn) | placed | state).fetchall()[0]["id"]
        if turn.status == "completed":
            window.enqueue(store, thread["id"], run, turn.audience, None if forgotten else prepared.texts)
        if not forgotten and not thread["hidden"] and store.on_disk:
            store.run("INSERT OR REPLACE INTO texts VALUES (?, ?, ?, ?)", run, turn.error, *prepared.texts)
            self._add(run, prepared, events=True)
            if ended:
                store.run("INSERT OR IGNORE INTO unindexed VALUES (?)", run)
                if not (turn.audience == WIRE and self._absorb_stand_in(run, turn)):
                    self._announce(run, turn.audience, turn.status, at)
        return int(thread["id"])

    def _absorb_stand_in(self, run: int, turn: Turn) -> bool:
        """The ACP recorder stores a run of its own where it cannot find the host's file.

        Once the file turns up, that run goes under the file's, without its tokens. Followers have had it.
        """
        stand_in = self._store.row(_STAND_IN, self._thread["id"], turn.started_at, FOLLOW)
        if stand_in:
            self._store.run(
                "UPDATE runs SET spawner = ?1, root = ?1 WHERE id = ?2", turn.alias, stand_in["id"]
            )
            self._store.run("UPDATE runs SET launch = ? WHERE id = ?", stand_in["launch"], run)
            self._store.run("DELETE FROM requests WHERE run = ?", stand_in["id"])
            self._store.run("INSERT OR IGNORE INTO unpriced VALUES (?)", stand_in["id"])
        return stand_in is not None

    def _add(self, run: int, prepared: Prepared, *, events: bool) -> None:
        store = self._store
        if not store.on_disk:
            return
        if events and prepared.chunk:
            store.run("INSERT INTO chunks (run, events) VALUES (?, ?)", run, prepared.chunk)
            store.run_many("INSERT OR IGNORE INTO tags VALUES (?, ?, ?)", [(run, *t) for t in prepared.tags])
        if prepared.requests:
            # A message's early rows may hold provisional counts, so the largest wins.
            store.run_many(
                """INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                (input, cache_read, cache_write, cache_write_1h, output, reasoning) =
                (?6, ?7, ?8, ?9, ?10, ?11) WHERE run = ?2 AND ?10 >= output""",
                [(key, run, *values) for key, values in prepared.requests.items()],
            )
            store.run("INSERT OR IGNORE INTO unpriced VALUES (?)", run)

    def _retract(self, runs: list[Row]) -> None:
        runs = [run for run in runs if run["status"] != "retracted"]
        for run in runs:
            if run["status"] not in FORGOTTEN:
                self._store.run("UPDATE runs SET status = 'retracted' WHERE id = ?", run["id"])
                self._announce(run["id"], run["audience"], "retracted", run["at"])
        if runs:
            window.withdraw(self._store, self._thread["id"], {run["id"] for run in runs})

    def _announce(self, run: int, audience: int, kind: str, at: int) -> None:
        if audience >= FOLLOW:
            self.announced = True
            self._store.run(
                "INSERT INTO events (run, kind, stored_at, old_at) VALUES (?, ?, ?, ?)",
                run,
                kind,
                self._now,
                at if self._history else None,
            )
