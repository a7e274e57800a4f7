"""Builds AgentRuns from the store's rows."""

from collections.abc import Callable, Iterable, Iterator

from ..model.clock import to_iso
from ..model.draft import PARTLY_METERED
from ..model.run import AgentRun, FileChange, ModelRequest, PlanEntry, Usage
from ..receipts.family import descendants
from ..receipts.reads import reads_of
from ..receipts.rows import Row
from ..receipts.steps import unpack
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import UNLISTED, StoredRun
from ..receipts.texts import error_of, texts_of
from ..receipts.threads import thread_by_id
from .changes import fold
from .costs import Costs
from .git_results import commits_in, distinct_commits, pull_requests_in
from .tool_calls import optional_time, tool_call
lazy from ..model.saved import Json


class _Facts(Row, computed={"parent": "(SELECT digest FROM runs WHERE id = r.parent)"}):
    """The columns of a run that are only ever shown."""

    TABLE = "runs r"

    parent: str | None
    branch: str | None
    trigger: str
    stop_reason: str | None
    completed_at: int | None
    metered: int
    machine: str | None


def load_runs(store: Store, rowids: Iterable[int], costs: Costs | None = None) -> Iterator[AgentRun]:
    """The runs with these row ids, leaving out any that has been forgotten since."""
    costs = costs or Costs(store)
    for rowid in rowids:
        with store.reading():
            stored = store.first(StoredRun, f"WHERE id = ? AND status NOT IN {UNLISTED}", rowid)
            run = stored and _run(store, costs, stored, [])
        if run:
            yield run


def steps_of(store: Store, run: int) -> list[Json]:
    return unpack(chunks_of(store, run))


def chunks_of(store: Store, run: int) -> tuple[bytes, ...]:
    return tuple(store.column("SELECT events FROM chunks WHERE run = ? ORDER BY id", run))


def changes_of(
    store: Store, rowid: int, revise: Callable[[list[Json]], None] = lambda edits: None
) -> tuple[FileChange, ...]:
    """A run's `changes` alone. `revise` may alter the edits before they are folded."""
    with store.reading():
        family = store.all(
            StoredRun,
            f"WHERE id IN {LISTED} ORDER BY id != ?, started_at, id",
            json_ids([rowid, *descendants(store, rowid)]),
            rowid,
        )
        steps = [steps_of(store, run.id) for run in family]
        thread = thread_by_id(store, family[0].thread)
    edits = [edit for run, own in zip(family, steps, strict=True) for edit in _edits(own, run)]
    edits.sort(key=lambda edit: edit["at"])
    revise(edits)
    return _changes(steps[0], edits, thread.worktree or thread.project)


def _run(store: Store, costs: Costs, run: StoredRun, parents_edits: list[Json]) -> AgentRun:
    """The edits of the run and of its sub-agents are added to `parents_edits`."""
    [facts], thread, texts = (
        store.all(_Facts, "WHERE id = ?", run.id),
        thread_by_id(store, run.thread),
        texts_of(store, run),
    )
    steps = steps_of(store, run.id)
    edits = _edits(steps, run)
    spawned = f"WHERE parent = ? AND status NOT IN {UNLISTED} ORDER BY started_at, id"
    children = store.all(StoredRun, spawned, run.id)
    # The recorder's run of this same turn is no sub-agent. It is there for the requests that no file has.
    stand_ins = [child.id for child in children if child.launch and child.source is None]
    subagents = tuple(_run(store, costs, child, edits) for child in children if child.id not in stand_ins)
    edits.sort(key=lambda edit: edit["at"])
    parents_edits += edits
    plan = next((step["entries"] for step in steps if step["type"] == "plan"), None)
    family = [run.id, *(descendants(store, run.id) if children else ())]
    spent = [cost for member in family for cost in costs.of(member)]
    # A model that answered without a word on its tokens did not answer for free.
    is_known = bool(spent) or (facts.metered and not steps)
    unpriced = tuple(sorted({cost.model for cost in spent if not cost.priced}))
    priced_usd = round(sum((cost.usd for cost in spent), 0.0), 10)
    partial = f"SELECT 1 FROM runs WHERE id IN {LISTED} AND metered = {PARTLY_METERED} AND (id = ? OR source)"
    return AgentRun(
        id=run.digest,
        host=thread.host,
        thread=thread.name,
        parent=facts.parent,
        project=thread.project,
        repo=thread.repo,
        branch=facts.branch,
        status=run.status,
        trigger=facts.trigger,
        stop_reason=facts.stop_reason,
        error=error_of(store, run.id),
        started_at=optional_time(run.started_at),
        completed_at=optional_time(facts.completed_at),
        user=texts.user,
        assistant=texts.assistant,
        # A result whose call the file lacks is no call.
        tool_calls=tuple(tool_call(step) for step in steps if step["type"] == "tool" and "name" in step),
        thoughts=tuple(step["text"] for step in steps if step["type"] == "thought"),
        plan=None
        if plan is None
        else tuple(PlanEntry(e.get("content", ""), e.get("status", "")) for e in plan),
        reads=tuple(dict.fromkeys(record for member in family for record in reads_of(store, member))),
        run_id=run.launch,
        usage=Usage.total(cost.usage for cost in spent) if is_known else None,
        usage_partial=bool(store.value(partial, json_ids(family), run.id)),
        models=tuple(
            store.column(
                f"SELECT DISTINCT model FROM requests WHERE run IN {LISTED} ORDER BY 1", json_ids(family)
            )
        ),
        cost_usd=priced_usd if is_known and not unpriced else None,
        priced_usd=priced_usd if is_known and (not unpriced or any(cost.priced for cost in spent)) else None,
        unpriced_models=unpriced,
        title=thread.title,
        messages=tuple(step["text"] for step in steps if step["type"] == "message"),
        requests=_requests(store, [run.id, *stand_ins]),
        changes=_changes(steps, edits, thread.worktree or thread.project),
        commits=distinct_commits([*commits_in(steps), *(c for each in subagents for c in each.commits)]),
        pull_requests=tuple(
            dict.fromkeys([*pull_requests_in(steps), *(p for each in subagents for p in each.pull_requests)])
        ),
        subagents=subagents,
        machine=facts.machine or store.config.machine,
        remote=thread.remote,
    )


def _edits(steps: list[Json], run: StoredRun) -> list[Json]:
    failed = {step["id"] for step in steps if step["type"] == "tool" and step.get("status") == "failed"}
    made = [step for step in steps if step["type"] == "edit" and step["call"] not in failed]
    # What a call only asked for counts once it has succeeded, and if the host has no record of what it did.
    completed = {step["id"] for step in steps if step["type"] == "tool" and step.get("status") == "completed"}
    unrecorded = completed - {edit["call"] for edit in made if "asked" not in edit}
    made = [edit for edit in made if "asked" not in edit or edit["call"] in unrecorded]
    # Rows' times are not always in order, but one agent's edits are.
    latest = run.started_at or 0
    for edit in made:
        edit["at"] = latest = max(latest, edit["at"] or 0)
    return made


def _uncovered(edits: list[Json], steps: list[Json]) -> list[Json]:
    """Where a host has compared a file before and after, its calls' own edits of that file add nothing.

    The run's own comparison also takes in those of its sub-agents.
    """
    own = {step["id"] for step in steps if step.get("covers")}

    def rank(edit: Json) -> int:
        return bool(edit.get("covers")) + (edit["id"] in own)

    best = {edit["path"]: rank(edit) for edit in sorted(edits, key=rank)}
    return [edit for edit in edits if rank(edit) == best[edit["path"]]]


def _changes(steps: list[Json], edits: list[Json], root: str | None) -> tuple[FileChange, ...]:
    for step in steps:
        if step["type"] == "changes":
            return tuple(FileChange(**change) for change in step["changes"])
    return fold(_uncovered(edits, steps), root)


def _requests(store: Store, runs: list[int]) -> tuple[ModelRequest, ...]:
    rows = store.rows(
        f"""SELECT key, model, at, tier, cache_write_1h, input, cache_read, cache_write, output, reasoning
        FROM requests WHERE run IN {LISTED} ORDER BY at, key""",
        json_ids(runs),
    )
    return tuple(
        ModelRequest(
            key.to_bytes(8, signed=True).hex(), model, to_iso(at), Usage(*tokens), hour, tier or None
        )
        for key, model, at, tier, hour, *tokens in rows
    )
