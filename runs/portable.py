"""The lines of a lossless export: each is an AgentRun, with what else `import` needs to store it again."""

from collections.abc import Iterable, Iterator

from ..model.clock import to_iso
from ..model.draft import FOLLOW
from ..model.run import AgentRun
from ..receipts.rows import Row
from ..receipts.store import Store
from .costs import Costs
from .load import load_runs, steps_of
lazy from ..model.saved import Json

SCHEMA = "turnfeed.export.v1"


class _Capture(Row, computed={"id": "r.id", "worktree": "t.worktree", "family": "t.family"}):
    TABLE = "runs r JOIN threads t ON t.id = r.thread"

    id: int
    worktree: str | None
    family: str | None
    alias: str | None
    audience: int
    guessed: bool
    active_at: int
    revision: int


def export_lines(store: Store, rowids: Iterable[int]) -> Iterator[Json]:
    costs = Costs(store)
    for run in load_runs(store, rowids, costs):
        # One diff for the whole family could not give up the part of a sub-agent that is forgotten later.
        with_edits = any(subagent.changes for subagent in run.subagents)
        with store.reading():
            _add_capture(store, costs, run, line := run.to_json(), with_edits)
        yield {"schema": SCHEMA, **line}


def _add_capture(store: Store, costs: Costs, run: AgentRun, line: Json, with_edits: bool) -> None:
    [stored] = store.all(_Capture, "WHERE r.digest = ?", run.id)
    prices = costs.by_request(stored.id)
    for request in line["requests"]:
        request["cost_usd"] = prices.get(int.from_bytes(bytes.fromhex(request["id"]), signed=True))
    line["capture"] = {
        "worktree": stored.worktree,
        "family": stored.family,
        "alias": stored.alias,
        "followed": stored.audience >= FOLLOW,
        "guessed": bool(stored.guessed),
        "active_at": to_iso(stored.active_at),
        "revision": stored.revision,
    }
    steps = steps_of(store, stored.id) if with_edits else None
    if steps is not None and not any(step["type"] == "changes" for step in steps):
        line["capture"]["edits"] = [step for step in steps if step["type"] == "edit"]
    for subagent, inner in zip(run.subagents, line["subagents"], strict=True):
        _add_capture(store, costs, subagent, inner, with_edits)
