"""Turns exported runs back into what the store keeps, and stores them a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from zlib import crc32

from ..model.draft import FOLLOW, METERED, PARTLY_METERED, REPORTS, UNMETERED, Draft, Request
from ..model.text import digest
from ..receipts.folders import is_url, plain_remote
from ..receipts.imports import Arrival, Arrivals, Origin
from ..receipts.store import Store
from . import export_format
from .export_format import ExportedRun
lazy from ..model.saved import Json

# Hooks wait while a batch is committed.
_RUNS_A_BATCH, _BYTES_A_BATCH = 200, 2**22


class Importer:
    """`machine` is for the runs that name none. Call `finish` after the last."""

    def __init__(self, store: Store, machine: str) -> None:
        self._store, self._machine = store, machine
        self._batch: list[Arrival] = []
        self._bytes = 0
        # How many runs had each outcome of imports.py. Sub-agents' count with their parents.
        self.outcomes: Counter[str] = Counter()

    def add(self, run: ExportedRun, size: int) -> None:
        self._batch.append(self._arrival(run, is_subagent=bool(run.parent)))
        self._bytes += size
        if len(self._batch) >= _RUNS_A_BATCH or self._bytes >= _BYTES_A_BATCH:
            self.finish()

    def finish(self) -> None:
        batch, self._batch, self._bytes = self._batch, [], 0
        if batch:
            self.outcomes.update(Arrivals(self._store).store(batch))

    def _arrival(self, run: ExportedRun, *, is_subagent: bool) -> Arrival:
        capture, remote = run.capture, run.remote
        origin = Origin(
            host=run.host,
            thread=run.thread,
            family=capture.family if capture else None,
            project=run.project,
            repo=run.repo,
            worktree=capture.worktree if capture else None,
            remote=plain_remote(remote) if remote and (is_url(remote) or "@" in remote) else remote,
            machine=run.machine or self._machine,
        )
        # Without requests, a run's usage is one sum, in which its sub-agents' is counted already.
        parts = run.subagents if run.requests is not None else []
        subagents = [self._arrival(subagent, is_subagent=True) for subagent in parts]
        theirs = {record for subagent in parts for record in subagent.reads}
        requests = [_request(each) for each in _requests(run)]
        draft = _draft(run, is_subagent)
        return Arrival(
            draft=draft,
            origin=origin,
            parent=run.parent,
            user=run.user,
            assistant=run.assistant,
            title=run.title,
            launch=run.run_id,
            reads=[record for record in run.reads if record not in theirs],
            requests=requests,
            revision=capture.revision if capture else int(run.requests is not None),
            extent=len(draft.steps)
            + sum(r.output for _, r, _ in requests)
            + sum(s.extent for s in subagents),
            checksum=crc32(
                ascii((draft.steps, run.user, run.assistant, run.title, run.cost_usd, origin)).encode()
            ),
            subagents=subagents,
        )


def _draft(run: ExportedRun, is_subagent: bool) -> Draft:
    draft = Draft(run.id, run.started_at)
    draft.status, draft.trigger, draft.stop_reason = run.status, run.trigger, run.stop_reason
    draft.branch, draft.error, draft.completed_at = run.branch, run.error, run.completed_at
    draft.metered = PARTLY_METERED if run.usage_partial else METERED if run.usage else UNMETERED
    draft.steps = list(_steps(run))
    if capture := run.capture:
        draft.alias, draft.guessed, draft.active_at = (
            capture.alias or run.id,
            capture.guessed,
            capture.active_at,
        )
        draft.audience = FOLLOW if capture.followed else REPORTS
    else:
        draft.guessed, draft.active_at = run.status == "interrupted", run.completed_at or run.started_at or 0
        draft.audience = REPORTS if is_subagent or run.trigger == "subagent" else FOLLOW
    return draft


def _steps(run: ExportedRun) -> Iterator[Json]:
    for kind, texts in (("message", run.messages), ("thought", run.thoughts)):
        yield from ({"type": kind, "id": str(number), "text": text} for number, text in enumerate(texts))
    for call in run.tool_calls:
        step = {name: value for name, value in call if value is not None and name != "truncated"}
        yield {"type": "tool", **step} | ({"output_cut": True} if call.truncated else {})
    if run.plan is not None:
        yield {"type": "plan", "id": "", "entries": [dict(entry) for entry in run.plan]}
    if run.capture and run.capture.edits is not None:
        yield from ({"type": "edit", **edit.model_dump(exclude_unset=True)} for edit in run.capture.edits)
    elif run.changes:
        yield {"type": "changes", "id": "", "changes": [dict(change) for change in run.changes]}
    # A run lists its sub-agents' commits and pull requests too.
    for commit in run.commits:
        if not any(commit in subagent.commits for subagent in run.subagents):
            yield {"type": "commit", "id": commit.sha, "branch": commit.branch}
    for pull_request in run.pull_requests:
        if not any(pull_request in subagent.pull_requests for subagent in run.subagents):
            yield {"type": "pull_request", "id": pull_request.url}


def _requests(run: ExportedRun) -> list[export_format.Request]:
    """0.9.0 wrote only the sum for a run with its sub-agents, which becomes one request."""
    if run.requests is not None or not (run.usage and any(dict(run.usage).values())):
        return run.requests or []
    summed = export_format.Request.model_construct(
        id=digest(f"sum:{run.id}")[:16],
        model=" + ".join(run.models),
        at=run.completed_at or run.started_at or 0,
        usage=run.usage,
        cost_usd=run.cost_usd,
    )
    return [summed]


def _request(request: export_format.Request) -> tuple[int, Request, float | None]:
    tokens = request.usage
    stored = Request(
        request.id,
        request.model,
        request.at,
        input=tokens.input_tokens,
        output=tokens.output_tokens,
        cache_read=tokens.cache_read_tokens,
        cache_write=tokens.cache_write_tokens,
        cache_write_1h=request.cache_write_1h_tokens,
        reasoning=tokens.reasoning_tokens,
        tier=request.tier or "",
    )
    return int.from_bytes(bytes.fromhex(request.id), signed=True), stored, request.cost_usd
