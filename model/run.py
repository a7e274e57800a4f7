"""AgentRun: one record per turn, whatever the host."""

from collections.abc import Iterable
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
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        return cls._make(map(sum, zip(cls(), *usages, strict=True)))


class ToolCall(NamedTuple):
    """`input` and `output` are capped; `truncated` says that either was cut."""

    id: str
    name: str
    kind: str
    status: str
    input: Any
    output: Any
    paths: tuple[str, ...]
    truncated: bool


class PlanEntry(NamedTuple):
    content: str
    status: str


class AgentRun(NamedTuple):
    """Times are ISO 8601 in UTC. Usage, models and cost include the run's sub-agents.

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

    def to_json(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in self._asdict().items()}


def _plain(value: object) -> object:
    if isinstance(value, Usage | ToolCall | PlanEntry):
        return {name: _plain(field) for name, field in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
