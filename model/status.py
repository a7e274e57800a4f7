"""ThreadStatus: what one thread is doing right now, whatever the host."""

from typing import Any, Literal, NamedTuple

from .run import ToolCall, plain

State = Literal["waiting", "working", "idle", "exited"]
# In the order in which they are listed.
STATES: tuple[State, ...] = ("waiting", "working", "idle", "exited")


class NewestRun(NamedTuple):
    """`user` is the start of its prompt. `resets_at` is when the usage limit that failed it is lifted."""

    id: str
    status: str
    stop_reason: str | None
    error: str | None
    resets_at: str | None
    user: str


class ThreadStatus(NamedTuple):
    """`since` is when it came into this state, in ISO 8601. Whatever is not known is None.

    `waiting_for` is permission, question or dialog. `tool_call` is the one that is pending or running, also
    a sub-agent's. The costs are the whole thread's, and mean what they do in an AgentRun.
    """

    host: str
    thread: str
    state: State
    waiting_for: str | None
    since: str | None
    title: str | None
    project: str | None
    repo: str | None
    branch: str | None
    pid: int | None
    pane: str | None
    tool_call: ToolCall | None
    run: NewestRun | None
    cost_usd: float | None
    priced_usd: float | None

    def to_json(self) -> dict[str, Any]:
        """The object that `status --json` prints."""
        return {name: plain(value) for name, value in self._asdict().items()}
