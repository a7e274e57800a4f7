"""A stored step as a ToolCall."""

from ..model.clock import to_iso
from ..model.run import ToolCall
lazy from ..model.saved import Json


def optional_time(at: int | None) -> str | None:
    return None if at is None else to_iso(at)


def tool_call(step: Json) -> ToolCall:
    return ToolCall(
        id=step["id"],
        name=step["name"],
        kind=step.get("kind", "other"),
        status=step.get("status", "pending"),
        input=step.get("input"),
        output=step.get("output"),
        paths=tuple(step.get("paths", ())),
        truncated="input_cut" in step or "output_cut" in step or "command_cut" in step,
        command=step.get("command") or None,
        exit_code=step.get("exit_code"),
        started_at=optional_time(step.get("started_at")),
        completed_at=optional_time(step.get("completed_at")),
    )
