"""Transcripts as Claude Code 2.1.358 writes them."""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

from . import text
from .script import Call, Step, Tokens
from .thread import Row, Thread

VERSION = "2.1.358"


class Transcript(Thread):
    host = "claude"
    hook = "process-turn"
    models = ("claude-opus-5", "claude-opus-4-6", "claude-sonnet-4-5", "claude-haiku-4-5")
    leaf: str | None = None

    @property
    def agent_id(self) -> str:
        return "a" + self.id.replace("-", "")[:16]

    def locate(self) -> Path:
        if self.parent:
            return self.parent.path.with_suffix("") / "subagents" / f"agent-{self.agent_id}.jsonl"
        return self.root / ".claude/projects" / re.sub(r"\W|_", "-", str(self.project)) / f"{self.id}.jsonl"

    def write_prompt(self, prompt: str) -> None:
        if not self.parent:
            self._aside("queue-operation", operation="enqueue", timestamp=self.tick(), content=prompt)
            self._aside("queue-operation", operation="dequeue", timestamp=self.tick())
        self._user(prompt, permissionMode="default", rowSource="local")
        if not self.turns:
            for kind in ("environment", "deferred_tools_delta", "skill_listing", "prompt_snapshot"):
                self._link("attachment", attachment={"type": kind, "content": text.code(self.rng, 3000)})

    def write_step(self, step: Step) -> None:
        request, call_id = self.uuid(), f"toolu_{self.hex()}"
        self._aside(
            "api-request",
            id=request,
            timestamp=self.tick(),
            version=VERSION,
            params={"model": self.model},
            tail=[self.hex(64), self.hex(64)],
            requestDigest=self.hex(64),
        )
        blocks: list[Row] = []
        if step.thought:
            signature = b64encode(self.rng.randbytes(300)).decode()
            blocks.append({"type": "thinking", "thinking": step.thought, "signature": signature})
        if step.says:
            blocks.append({"type": "text", "text": step.says})
        if step.call:
            name, arguments, output, details = self._tool(step.call)
            blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
            self._aside("call-started", timestamp=self.tick(), toolUseId=call_id, name=name, input=arguments)
        message = {"id": f"msg_{self.hex()}", "type": "message", "role": "assistant", "model": self.model}
        ending = {"stop_reason": "tool_use" if step.call else "end_turn", "usage": self._usage(step.tokens)}
        ids = {"requestId": f"req_{self.hex()}", "requestRef": request, "requestedModel": self.model}
        for index, block in enumerate(blocks):
            self._link(
                "assistant", message=message | {"content": [block]} | ending, apiBlockIndex=index, **ids
            )
        if step.call:
            result = {
                "tool_use_id": call_id,
                "type": "tool_result",
                "content": output,
                "is_error": step.call.failed,
            }
            self._user([result], toolUseResult=details, sourceToolAssistantUUID=self.leaf)

    def write_closing(self) -> None:
        if not self.parent:
            self._link(
                "system",
                subtype="stop_hook_summary",
                hookCount=1,
                hookInfos=[{"command": "turnfeed process-turn", "durationMs": 30}],
                hookErrors=[],
                failedHookErrorIndexes=[],
                hookAdditionalContext=[],
                preventedContinuation=False,
            )
            self._link("system", subtype="turn_duration", durationMs=text.size(self.rng, 30_000))

    def _tool(self, call: Call) -> tuple[str, Row, str, Row]:
        """Name, input, the result that the model sees, and the host's own copy of it."""
        subject, body = call.subject, call.body
        if call.kind == "read":
            numbered = "\n".join([f"{number}\t{line}" for number, line in enumerate(body.splitlines(), 1)])
            file = {"filePath": subject, "content": body, "startLine": 1}
            return "Read", {"file_path": subject}, numbered, {"type": "text", "file": file}
        if call.kind == "edit":
            old = text.code(self.rng, 200)
            arguments = {"file_path": subject, "old_string": old, "new_string": body}
            details = {"filePath": subject, "newString": body, "originalFile": text.code(self.rng, 3000)}
            return "Edit", arguments, f"The file {subject} has been updated.", details
        if call.kind == "execute":
            return "Bash", {"command": subject}, body, {"stdout": body, "stderr": "", "interrupted": False}
        child = self.delegate(subject)
        assert isinstance(child, Transcript)
        arguments = {"description": text.name(self.rng), "prompt": subject}
        return "Agent", arguments, child.last_answer, {"status": "completed", "agentId": child.agent_id}

    def _usage(self, tokens: Tokens) -> Row:
        hourly = tokens.cache_write_tokens if self.rng.random() < 0.5 else 0
        return {
            "input_tokens": tokens.input_tokens,
            "cache_creation_input_tokens": tokens.cache_write_tokens,
            "cache_read_input_tokens": tokens.cache_read_tokens,
            "output_tokens": tokens.output_tokens,
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {
                "ephemeral_1h_input_tokens": hourly,
                "ephemeral_5m_input_tokens": tokens.cache_write_tokens - hourly,
            },
            "speed": "standard",
        }

    def _user(self, content: str | list[Row], **fields: Any) -> None:
        message = {"role": "user", "content": content}
        self._link("user", promptId=(self.parent or self).turn_id, message=message, **fields)

    def _aside(self, kind: str, **fields: Any) -> None:
        self.rows.append({"type": kind, "sessionId": (self.parent or self).id, **fields})

    def _link(self, kind: str, **fields: Any) -> None:
        previous, self.leaf = self.leaf, self.uuid()
        # The host's key order, which a parser's shortcuts must cope with: `type` follows a model's message.
        body = {**fields, "type": kind} if kind in ("assistant", "attachment") else {"type": kind, **fields}
        self.rows.append(
            {
                "parentUuid": previous,
                "isSidechain": bool(self.parent),
                **({"agentId": self.agent_id} if self.parent else {}),
                **({"promptId": fields["promptId"]} if kind == "user" else {}),
                **body,
                "uuid": self.leaf,
                "timestamp": self.tick(),
                "userType": "external",
                "entrypoint": "cli",
                "cwd": str(self.project),
                "sessionId": (self.parent or self).id,
                "version": VERSION,
                "gitBranch": self.branch,
            }
        )
