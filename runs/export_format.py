"""What `import` accepts as a run. What 0.9.0 did not write is optional. Unknown fields are ignored."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ..model.dates import from_iso


def _time(value: object) -> int:
    if (at := from_iso(value)) is None:
        raise ValueError("not a time in ISO 8601")
    return at


def _name(value: str) -> str:
    if "\0" in value or value.encode("utf-8", "replace").decode() != value:
        raise ValueError("has a character that no name can have")
    return value


Time = Annotated[int, BeforeValidator(_time)]
# It is stored as it is, where other text is put in its normal form.
Name = Annotated[str, AfterValidator(_name)]
RunId = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
# Small enough that no sum of them overflows SQLite's integers.
Count = Annotated[int, Field(ge=0, lt=2**40)]
Dollars = Annotated[float, Field(ge=0, lt=1e9)]
ChangeKind = Literal["add", "update", "delete", "move"]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True)


class Tokens(_Part):
    input_tokens: Count
    cache_read_tokens: Count
    cache_write_tokens: Count
    output_tokens: Count
    reasoning_tokens: Count


class Request(_Part):
    id: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    model: Name
    at: Time
    usage: Tokens
    cache_write_1h_tokens: Count = 0
    tier: Name | None = None
    cost_usd: Dollars | None = None


class Call(_Part):
    id: Name
    name: str
    kind: str
    status: str
    input: Any = None
    output: Any = None
    paths: list[str]
    truncated: bool
    command: str | None = None
    exit_code: int | None = None
    started_at: Time | None = None
    completed_at: Time | None = None


class Change(_Part):
    path: str
    kind: ChangeKind
    added: Count
    removed: Count
    diff: str
    old_path: str | None = None
    truncated: bool = False
    exact: bool = True


class Edit(Change):
    id: str
    call: Name
    at: int | None
    # The marks of hosts/edits.py and model/draft.py.
    asked: bool = False
    covers: bool = False
    unplaced: bool = False
    unsure: bool = False


class Commit(_Part):
    sha: Annotated[str, Field(pattern="^[0-9a-fA-F]{4,64}$")]
    branch: str | None


class PullRequest(_Part):
    url: str


class PlanEntry(_Part):
    content: str
    status: str


class Capture(_Part):
    worktree: Name | None
    family: Name | None
    alias: Name | None
    followed: bool
    guessed: bool
    active_at: Time
    revision: Count
    edits: list[Edit] | None = None


class ExportedRun(_Part):
    id: RunId
    host: Name
    thread: Name
    parent: RunId | None = None
    project: Name | None
    repo: Name | None
    branch: Name | None
    machine: Name | None = None
    remote: Name | None = None
    status: Literal["open", "completed", "interrupted", "failed", "retracted"]
    trigger: Name
    stop_reason: Name | None
    error: str | None
    started_at: Time | None
    completed_at: Time | None
    user: str
    assistant: str
    tool_calls: list[Call]
    thoughts: list[str]
    plan: list[PlanEntry] | None
    reads: list[str]
    run_id: Name | None
    usage: Tokens | None
    usage_partial: bool
    models: list[Name]
    cost_usd: Dollars | None
    title: str | None = None
    messages: list[str] = []
    requests: list[Request] | None = None
    changes: list[Change] = []
    commits: list[Commit] = []
    pull_requests: list[PullRequest] = []
    subagents: list[ExportedRun] = []
    capture: Capture | None = None
