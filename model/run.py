"""AgentRun: one record per turn, whatever the host."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Usage(NamedTuple):
    """`input_tokens` excludes cached ones, and `reasoning_tokens` is a part of `output_tokens`."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return sum(self) - self.reasoning_tokens

    @classmethod
    def total(cls, usages: Iterable[Usage]) -> Usage:
        return cls._make(map(sum, zip(cls(), *usages, strict=True)))


class ToolCall(NamedTuple):
    """`input` keeps its start, `output` and `command` their start and end; `truncated` tells of a cut."""

    id: str
    name: str
    kind: str
    status: str
    input: Any
    output: Any
    paths: tuple[str, ...]
    truncated: bool
    command: str | None = None
    exit_code: int | None = None
    started_at: str | None = None
    completed_at: str | None = None


class FileChange(NamedTuple):
    """All that a run did to one file. `kind` is add, update, delete or move, and a move has an `old_path`.

    `diff` is in git's format, with names from the top of the repository. It is not `exact` if it was redacted
    or `truncated`, or if the host's record is not enough to rebuild the file.
    """

    path: str
    kind: str
    added: int
    removed: int
    diff: str
    old_path: str | None = None
    truncated: bool = False
    exact: bool = True


class Commit(NamedTuple):
    """`sha` is as git printed it, so usually abbreviated."""

    sha: str
    branch: str | None


class PullRequest(NamedTuple):
    url: str
    number: int | None


class ModelRequest(NamedTuple):
    """`cache_write_1h_tokens` is a part of the cache writes. `tier` names what has a price of its own."""

    id: str
    model: str
    at: str
    usage: Usage
    cache_write_1h_tokens: int = 0
    tier: str | None = None


class PlanEntry(NamedTuple):
    content: str
    status: str


class AgentRun(NamedTuple):
    """One turn of an agent. Times are ISO 8601 in UTC.

    Usage, models, cost, changes, commits and pull requests include those of the run's sub-agents.
    Tool calls, messages and requests are its own.

    `usage` and `cost_usd` are None, never 0, where they are unknown. `priced_usd` is the cost of all
    requests but those to `unpriced_models`.
    """

    id: str
    host: str
    thread: str
    parent: str | None
    project: str | None
    repo: str | None
    branch: str | None
    status: str
    trigger: str
    stop_reason: str | None
    error: str | None
    started_at: str | None
    completed_at: str | None
    user: str
    assistant: str
    tool_calls: tuple[ToolCall, ...]
    thoughts: tuple[str, ...]
    plan: tuple[PlanEntry, ...] | None
    reads: tuple[str, ...]
    run_id: str | None
    usage: Usage | None
    usage_partial: bool
    models: tuple[str, ...]
    cost_usd: float | None
    priced_usd: float | None = None
    unpriced_models: tuple[str, ...] = ()
    title: str | None = None
    messages: tuple[str, ...] = ()
    requests: tuple[ModelRequest, ...] = ()
    changes: tuple[FileChange, ...] = ()
    commits: tuple[Commit, ...] = ()
    pull_requests: tuple[PullRequest, ...] = ()
    subagents: tuple[AgentRun, ...] = ()
    machine: str | None = None
    remote: str | None = None

    def family(self) -> Iterator[AgentRun]:
        """This run, and then its sub-agents' at every depth."""
        yield self
        for subagent in self.subagents:
            yield from subagent.family()

    def to_json(self) -> dict[str, Any]:
        return {name: plain(value) for name, value in self._asdict().items()}


def plain(value: object) -> object:
    if not isinstance(value, tuple):
        return value
    if names := getattr(value, "_fields", None):
        return {name: plain(field) for name, field in zip(names, value, strict=True)}
    return [plain(item) for item in value]
