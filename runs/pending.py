"""The tool call that an open turn is at."""

from .. import hosts
from ..model.run import ToolCall
from ..receipts.steps import pack, unpack
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import StoredRun
from .tool_calls import tool_call
lazy from ..model.saved import Json

_UNFINISHED = ("pending", "in_progress")


class PendingCalls:
    """Reads each open run's steps once, however often it is asked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # By run: the last chunk that was read, and the calls that were unfinished then.
        self._read: dict[int, tuple[int, dict[str, Json]]] = {}

    def of(self, host: str, threads: list[int]) -> list[ToolCall]:
        """The likeliest to hold the thread up is first: a sub-agent's, and one that has yet to run."""
        store = self._store
        newest_first = "ORDER BY parent IS NULL, active_at DESC"
        runs = store.all(
            StoredRun, f"WHERE status = 'open' AND +thread IN {LISTED} {newest_first}", json_ids(threads)
        )
        calls = [tool_call(step) for run in runs for step in (*self._stored(run), *self._held(host, run))]
        return sorted(calls, key=lambda call: call.status != "pending")

    def drop_ended(self) -> None:
        still_open = self._store.column("SELECT id FROM runs WHERE status = 'open'")
        self._read = {run: self._read[run] for run in still_open if run in self._read}

    def _stored(self, run: StoredRun) -> list[Json]:
        last, calls = self._read.get(run.id, (0, {}))
        chunks = self._store.rows(
            "SELECT id, events FROM chunks WHERE run = ? AND id > ? ORDER BY id", run.id, last
        )
        for step in unpack(events for _, events in chunks):
            if step["type"] == "tool":
                calls[step["id"]] = calls.get(step["id"], {}) | step
        calls = {id: step for id, step in calls.items() if step.get("status", "pending") in _UNFINISHED}
        self._read[run.id] = (chunks[-1][0] if chunks else last, calls)
        return [step for step in calls.values() if "name" in step]

    def _held(self, host: str, run: StoredRun) -> list[Json]:
        store = self._store
        held = dict(store.rows("SELECT key, text FROM held WHERE source = ? ORDER BY at", run.source))
        steps = hosts.host_named(host).held_calls(held) if held else []
        return unpack([pack(steps, store.config.redactor)]) if steps else []
