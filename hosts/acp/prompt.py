"""One ACP prompt, and what the agent does about it."""

import re
from itertools import takewhile

from ...model.draft import FOLLOW, Draft
from ..fields import label, mapping, mappings, plan_step, string
from ..opencode.tools import REFUSALS
from .tools import Call
from .usage import Meter
lazy from ...model.saved import Json

_SPEECH = {
    "agent_message": "message",
    "agent_message_chunk": "message",
    "agent_thought": "thought",
    "agent_thought_chunk": "thought",
}
_STATUSES = {"cancelled": "interrupted", "error": "failed", "refusal": "failed"}
_REQUEST_CANCELLED = -32800
# goose reports a model's failure only as a last message, which ends in a set phrase.
_GOOSE_ERROR = re.compile(
    r"(Please retry if you think this is a transient or recoverable error"
    r"|(Please|then) resend your message to (try again|continue))\.\s*\Z"
)


class Prompt:
    def __init__(self, id: str, host: str, session: str, folder: str, blocks: object, at: int) -> None:
        self.id, self.host, self.session, self.folder = id, host, session, folder
        # A prompt that is sent during another starts when that one ends.
        self.sent_at = self.started_at = at
        self.ended_at: int | None = None
        self.inputs = ["\n".join(filter(None, map(_block_text, mappings(blocks))))]
        self.status = "open"
        self.stop_reason: str | None = None
        self.error: str | None = None
        self.error_code: object = None
        self.accepted = self.running = self.cancelled = False
        self.meter = Meter(id, host)
        # Each piece of the agent's messages as it came, with its message's id.
        self.spoken: list[tuple[str, str]] = []
        self.plan: Json | None = None
        self.title = ""
        self._tools: dict[str, Call] = {}
        self._steps: dict[tuple[str, str], list[str] | Call] = {}
        self._broken_at: int | None = None

    def update(self, update: Json, at: int) -> None:
        kind = label(update.get("sessionUpdate"))
        if kind in _SPEECH:
            self._speech(kind, update)
        elif kind in ("tool_call", "tool_call_update"):
            (call := self._tool(update)).update(update)
            call.note_time(at)
        elif kind == "tool_call_content_chunk":
            self._tool(update).add_content(update.get("content"))
        elif kind in ("terminal_update", "terminal_output_chunk"):
            for tool in self._tools.values():
                tool.terminal_update(update)
        elif kind in ("plan", "plan_update"):
            plan = mapping(update.get("plan")) or update
            self.plan = plan_step(
                [plan] if plan.get("type") == "markdown" else plan.get("entries"), "content"
            )
        elif kind == "plan_removed":
            self.plan = None
        elif kind == "message_usage":
            self.meter.add_message(update)
        elif kind == "session_info_update":
            self.title = string(update.get("title")) or self.title
            thread = mapping(mapping(mapping(update.get("_meta")).get("codex")).get("threadStatus"))
            if thread.get("type") == "systemError":
                # Codex goes on to send the error as a message, and then says `end_turn`.
                self._broken_at = len(self.spoken)

    def permission_for(self, request: Json) -> Call:
        """The call that a permission request is about, with what the request adds to it."""
        subject = mapping(request.get("subject"))
        fields = mapping(request.get("toolCall") or subject.get("toolCall"))
        if subject.get("type") == "command":
            fields = {**subject, "kind": "execute", "title": subject.get("command")}
        tool = self._tool(fields)
        tool.update({"title": request.get("title"), **fields, "status": None})
        return tool

    def left_running(self, update: Json) -> bool:
        """Whether the update is of a call that outlived this prompt."""
        tool = self._tools.get(label(update.get("toolCallId")))
        return tool is not None and tool.status not in ("completed", "failed")

    def end(self, ending: Json, at: int) -> None:
        """`ending` is the response in v1, and the idle update in v2."""
        self.ended_at, self.stop_reason = at, label(ending.get("stopReason")) or None
        self.status = _STATUSES.get(self.stop_reason or "", "completed")
        error, last = mapping(ending.get("error")), self.answer.strip()
        self.error_code = error.get("code")
        # The agent may answer a slash command by itself.
        command = self.inputs[0].startswith("/")
        if self.stop_reason == "error" and (self.cancelled or self.error_code == _REQUEST_CANCELLED):
            self.status, self.stop_reason = "interrupted", "cancelled"
        elif self.stop_reason == "error":
            self._fail(error_text(error))
        elif self.stop_reason == "refusal":
            self._fail("the model refused to go on")
        elif self._broken_at is not None:
            self._fail("".join(text for _, text in self.spoken[self._broken_at :]) or "the model failed")
        elif self.host == "goose" and self.status == "completed" and _GOOSE_ERROR.search(last[-200:]):
            self._fail(last)
        elif self.host in ("goose", "gemini") and self.status == "completed" and not (self._steps or command):
            # As when the context is full, or every retry came back empty.
            self._fail("the model gave no answer")
        elif self.host == "opencode" and self.status == "completed" and self._was_refused_last():
            self.status = "interrupted"
        self.meter.worked = (self.status == "completed" and not command) or bool(self._tools)
        self.meter.delegated = self.delegates

    def _was_refused_last(self) -> bool:
        """OpenCode stops at a refusal, and says `end_turn`. Any other failure goes to the model."""
        last_calls = takewhile(lambda step: isinstance(step, Call), reversed(self._steps.values()))
        return any(isinstance(call, Call) and call.failed_with(REFUSALS) for call in last_calls)

    def abandon(self, cause: str | None, at: int) -> None:
        """The agent is gone, and has not ended the prompt."""
        told_to = cause is None or self.cancelled
        self.end(
            {"stopReason": "cancelled"} if told_to else {"stopReason": "error", "error": {"message": cause}},
            at,
        )
        self.meter.cut_short = True

    @property
    def answer(self) -> str:
        return next(("".join(parts) for _, parts in reversed(self._messages())), "")

    @property
    def unfinished_call(self) -> Call | None:
        return next(
            (tool for tool in self._tools.values() if tool.status in ("pending", "in_progress")), None
        )

    @property
    def has_unique_session(self) -> bool:
        """Two goose homes give their sessions the same ids."""
        return self.host != "goose"

    @property
    def delegates(self) -> bool:
        """Whether goose has started a sub-agent."""
        return any(tool.name == "delegate" for tool in self._tools.values())

    def turn(self) -> Draft:
        """The run as it stands."""
        turn = Draft(self.id, self.started_at)
        turn.audience, turn.status, turn.completed_at = FOLLOW, self.status, self.ended_at
        turn.active_at = self.ended_at or self.started_at
        turn.stop_reason, turn.error = self.stop_reason, self.error
        for text in self.inputs:
            turn.ask(text)
        turn.say(self.answer)
        for (kind, id), step in self._steps.items():
            if isinstance(step, Call):
                turn.steps += step.steps(self.folder)
            else:
                turn.steps.append({"type": kind, "id": id, "text": "".join(step)})
        turn.steps += [self.plan] if self.plan else []
        turn.requests, turn.metered = self.meter.reading()
        return turn

    def _speech(self, kind: str, update: Json) -> None:
        if mapping(mapping(update.get("_meta")).get("claudeCode")).get("parentToolUseId"):
            return  # A sub-agent is speaking.
        # Gemini gives its messages no ids. Only a tool call parts them.
        id = label(update.get("messageId")) or f"#{len(self._tools)}"
        parts = self._steps.setdefault((_SPEECH[kind], id), [])
        assert isinstance(parts, list)
        if kind.endswith("_chunk"):
            new = _block_text(mapping(update.get("content")))
            parts.append(new)
        elif "content" in update:
            whole = "".join(map(_block_text, mappings(update["content"])))
            new, parts[:] = whole.removeprefix("".join(parts)), [whole]
        else:
            return
        if _SPEECH[kind] == "message" and new:
            self.spoken.append((id, new))

    def _tool(self, fields: Json) -> Call:
        id = label(fields.get("toolCallId")) or f"#{len(self._tools)}"
        if id not in self._tools:
            self._tools[id] = self._steps["tool", id] = Call(id, self.host)
        return self._tools[id]

    def _messages(self) -> list[tuple[tuple[str, str], list[str]]]:
        return [
            (key, step)
            for key, step in self._steps.items()
            if key[0] == "message" and isinstance(step, list) and any(map(str.strip, step))
        ]

    def _fail(self, error: str) -> None:
        self.status, self.error = "failed", error
        # Three of the agents also send the error as if the model had said it.
        for key, parts in self._messages()[-1:]:
            if error.strip().endswith("".join(parts).strip()):
                del self._steps[key]


def error_text(error: Json) -> str:
    """A JSON-RPC error's message. "Internal error" has its cause in `data`."""
    message, data = string(error.get("message")), error.get("data")
    detail = string(data) or string(mapping(data).get("details") or mapping(data).get("message"))
    return ": ".join(filter(None, (message, "" if detail in message else detail))) or "the agent failed"


def _block_text(block: Json) -> str:
    """What a person typed or the agent said. An attachment is only named."""
    kind = block.get("type")
    if kind in ("image", "audio"):
        return f"[{kind}]"
    if kind in ("resource", "resource_link"):
        uri = label(mapping(block.get("resource")).get("uri") or block.get("uri"))
        return f"[{uri if uri and not uri.startswith('data:') else 'resource'}]"
    return string(block.get("text"))
