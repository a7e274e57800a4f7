"""One record of the type `message`: a prompt, or one request to the model."""

import json
import re

from ...model.draft import Request
from ..fields import count, epoch_ms, label, mapping, mappings, string
from . import tools
lazy from ...model.saved import Json

_SHELL_PROMPT = "The following tool was executed by the user"
# Over ACP, an attachment becomes a text part of its own, under its path or URI.
_ATTACHMENT = r"\[(?:/|\w+:)[^\n]*\](?=\n)"
_STOP_REASONS = {"length": "max_tokens", "content-filter": "refusal"}


class Message:
    def __init__(self, record: Json) -> None:
        self.id, self.created_at = label(record.get("id")), epoch_ms(record.get("created_at"))
        self.info, self.parts = mapping(record.get("info")), mappings(record.get("parts"))
        self.is_undone = bool(record.get("is_undone"))
        self.is_prompt = self.info.get("role") == "user"
        self.completed_at = epoch_ms(mapping(self.info.get("time")).get("completed"))
        # The model's summary of the thread, at a compaction. On a prompt the field is something else.
        self.is_summary = self.info.get("summary") is True
        self.finish = label(self.info.get("finish"))
        place = mapping(self.info.get("path"))
        self.folder, self.root = label(place.get("cwd")), label(place.get("root"))

    def of_type(self, kind: str) -> list[Json]:
        return [part for part in self.parts if part.get("type") == kind]

    def typed_text(self, part: Json) -> str:
        """What the person put into a prompt with this part. OpenCode adds synthetic ones, as for `@file`."""
        if part.get("type") == "text":
            text = "" if part.get("synthetic") or part.get("ignored") else string(part.get("text"))
            is_one_of_several = text.startswith("[") and len(self.of_type("text")) > 1
            return name[0] if is_one_of_several and (name := re.match(_ATTACHMENT, text)) else text
        if part.get("type") == "subtask":
            return string(part.get("prompt"))
        is_image = part.get("type") == "file" and string(part.get("mime")).startswith("image/")
        return "[image]" if is_image else ""

    @property
    def active_at(self) -> int:
        spans = [mapping(mapping(part.get("state") or part).get("time")) for part in self.parts]
        times = [epoch_ms(span.get(end)) for span in spans for end in ("start", "end")]
        return self.completed_at or max([self.created_at, *times])

    @property
    def trigger(self) -> str:
        """Of a prompt that begins a turn."""
        if any(map(self.typed_text, self.parts)):
            return "user"
        if self.of_type("compaction"):
            return "continuation" if self.of_type("compaction")[0].get("auto") else "compaction"
        return "shell" if self.parts[0].get("text") == _SHELL_PROMPT else "notification"

    @property
    def structured_answer(self) -> str:
        """What a client that gave a schema is answered, by way of a tool call."""
        for part in self.of_type("tool"):
            state = mapping(part.get("state"))
            if part.get("tool") == "StructuredOutput" and state.get("status") == "completed":
                return json.dumps(state.get("input"), ensure_ascii=False)
        return ""

    @property
    def answer(self) -> str:
        texts = [string(part.get("text")).strip() for part in self.of_type("text")]
        return "" if self.is_summary else self.structured_answer or "\n\n".join(filter(None, texts))

    @property
    def is_last(self) -> bool:
        """OpenCode's own test of whether the model has finished. Some models say `stop` beside a call."""
        goes_on = any(map(tools.is_answered_by_a_request, self.of_type("tool")))
        is_finished = self.finish not in ("", "tool-calls", "unknown") and not goes_on
        return not self.is_summary and (is_finished or bool(self.structured_answer))

    @property
    def error(self) -> str | None:
        """An API error also holds the response's headers, which are left out."""
        error = mapping(self.info.get("error"))
        return string(mapping(error.get("data")).get("message")) or string(error.get("name")) or None

    @property
    def ending(self) -> tuple[str, str | None] | None:
        """The status and the stop reason, if the turn ends with this message."""
        if not self.completed_at:
            return None
        if mapping(self.info.get("error")).get("name") == "MessageAbortedError":
            return "interrupted", None
        # The filter's error is written after the completion.
        if self.error or self.finish == "content-filter":
            return "failed", _STOP_REASONS.get(self.finish)
        if self.is_last:
            return "completed", _STOP_REASONS.get(self.finish)
        return ("interrupted", None) if any(map(tools.was_refused, self.of_type("tool"))) else None

    def request(self, key: str, tokens: Json) -> Request:
        cache = mapping(tokens.get("cache"))
        input, output, reasoning = (count(tokens.get(name)) for name in ("input", "output", "reasoning"))
        read, write = count(cache.get("read")), count(cache.get("write"))
        # The counts are disjoint, but older versions left the reasoning in `output`. The total tells.
        is_included = reasoning <= output and count(tokens.get("total")) == input + output + read + write
        return Request(
            f"opencode:{key}",
            label(self.info.get("modelID")),
            self.created_at,
            input=input,
            output=output if is_included else output + reasoning,
            cache_read=read,
            cache_write=write,
            reasoning=reasoning,
        )
