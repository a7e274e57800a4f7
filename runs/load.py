"""Builds AgentRuns from the store's rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..model.clock import to_iso
from ..model.run import AgentRun, PlanEntry, ToolCall, Usage
from ..model.turn import PARTLY_METERED
from ..receipts.chunks import unpack
from ..receipts.erasure import GONE
from ..receipts.reads import reads_of
from ..receipts.store import Row, Store
from .costs import Costs

_RUN = """SELECT r.*, t.host, t.name, t.project, t.repo, x.user, x.assistant, x.error,
    (SELECT digest FROM runs WHERE alias = r.spawner ORDER BY id) AS parent
    FROM runs r JOIN threads t ON t.id = r.thread JOIN texts x ON x.run = r.id WHERE r.id = ?"""


def load_runs(store: Store, rowids: Iterable[int], costs: Costs | None = None) -> Iterator[AgentRun]:
    """The runs with these row ids, leaving out any that has been forgotten since."""
    costs = costs or Costs(store)
    for rowid in rowids:
        with store.reading():
            row = store.row(_RUN, rowid)
            run = row and _run(store, costs, row)
        if run:
            yield run


def children(store: Store, rowid: int) -> list[int]:
    """The runs of the sub-agents that a run spawned, and of theirs."""
    family = store.rows(
        f"""WITH RECURSIVE family (id, alias) AS (
            SELECT id, alias FROM runs r
            WHERE id = ?1 AND id = (SELECT min(id) FROM runs WHERE alias = r.alias)
            UNION SELECT r.id, r.alias FROM runs r JOIN family ON r.spawner = family.alias
            WHERE r.status NOT IN {GONE})
        SELECT id FROM family WHERE id != ?1""",
        rowid,
    )
    return [row["id"] for row in family]


def _run(store: Store, costs: Costs, row: Row) -> AgentRun:
    chunks = store.rows("SELECT events FROM chunks WHERE run = ? ORDER BY id", row["id"])
    events = unpack(chunk[0] for chunk in chunks)
    plan = next((event["entries"] for event in events if event["type"] == "plan"), None)
    family = [row["id"], *children(store, row["id"])]
    spent = [cost for run in family for cost in costs.of(run)]
    models = "SELECT DISTINCT model FROM requests WHERE run IN (SELECT value FROM json_each(?)) ORDER BY 1"
    # A model that answered without a word on its tokens did not answer for free.
    known = bool(spent) or (row["metered"] and not events)
    return AgentRun(
        id=row["digest"],
        host=row["host"],
        thread=row["name"],
        parent=row["parent"],
        project=row["project"],
        repo=row["repo"],
        branch=row["branch"],
        status=row["status"],
        trigger=row["trigger"],
        stop_reason=row["stop_reason"],
        error=row["error"],
        started_at=None if row["started_at"] is None else to_iso(row["started_at"]),
        completed_at=None if row["completed_at"] is None else to_iso(row["completed_at"]),
        user=row["user"],
        assistant=row["assistant"],
        tool_calls=tuple(
            ToolCall(
                event["id"],
                event.get("name", ""),
                event.get("kind", "other"),
                event.get("status", "pending"),
                event.get("input"),
                event.get("output"),
                paths=tuple(event.get("paths", ())),
                truncated="input_cut" in event or "output_cut" in event,
            )
            for event in events
            if event["type"] == "tool"
        ),
        thoughts=tuple(event["text"] for event in events if event["type"] == "thought"),
        plan=None
        if plan is None
        else tuple(PlanEntry(e.get("content", ""), e.get("status", "")) for e in plan),
        reads=tuple(dict.fromkeys(record for run in family for record in reads_of(store, run))),
        run_id=row["launch"],
        usage=Usage(*(sum(cost[n] for cost in spent) for n in range(4, 9))) if known else None,
        usage_partial=row["metered"] == PARTLY_METERED,
        models=tuple(model for (model,) in store.rows(models, str(family))),
        cost_usd=round(sum(cost[9] for cost in spent), 10) if known and all(c[3] for c in spent) else None,
    )
