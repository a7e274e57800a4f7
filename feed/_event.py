"""What `follow` yields."""

from typing import Any, Literal, NamedTuple, Self

from ..model.run import AgentRun, ToolCall, plain

Kind = Literal["completed", "interrupted", "failed", "retracted", "started", "waiting"]
ENDINGS = ("completed", "interrupted", "failed", "retracted")
LIVE = ("started", "waiting")


class Event(NamedTuple):
    """A run that has ended or been undone, or if asked for, one that has started or come to wait.

    Following from `cursor` goes on with the next ending.
    """

    event: Kind
    cursor: str
    run: AgentRun

    @property
    def waiting_for(self) -> str | None:
        """Of a `waiting` event: permission, question or dialog."""
        return None

    @property
    def tool_call(self) -> ToolCall | None:
        """Of a `waiting` event: the call that waits, which may be a sub-agent's."""
        return None

    def to_json(self) -> dict[str, Any]:
        """The object that `follow --json` prints."""
        return {"event": self.event, "cursor": self.cursor, "run": self.run.to_json()}


class LiveEvent(Event):
    """Its further fields are outside the tuple, so that every event unpacks into three."""

    _waiting_for: str | None
    _tool_call: ToolCall | None

    def __new__(
        cls,
        event: Kind,
        cursor: str,
        run: AgentRun,
        waiting_for: str | None = None,
        call: ToolCall | None = None,
    ) -> Self:
        self = super().__new__(cls, event, cursor, run)
        self._waiting_for, self._tool_call = waiting_for, call
        return self

    @property
    def waiting_for(self) -> str | None:
        return self._waiting_for

    @property
    def tool_call(self) -> ToolCall | None:
        return self._tool_call

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"waiting_for": self.waiting_for, "tool_call": plain(self.tool_call)}
