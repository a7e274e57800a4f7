"""What `follow` yields."""

from typing import Any, Literal, NamedTuple

from ..model.run import AgentRun


class Event(NamedTuple):
    """A run that has ended, or been undone. Following from `cursor` goes on with the next event."""

    event: Literal["completed", "interrupted", "failed", "retracted"]
    cursor: str
    run: AgentRun

    def to_json(self) -> dict[str, Any]:
        """The object that `follow --json` prints."""
        return {"event": self.event, "cursor": self.cursor, "run": self.run.to_json()}
