"""Rollouts as Codex 0.177 writes them, in both history modes."""

import json
import time
from base64 import b64encode
from collections import Counter
from pathlib import Path
from typing import Any

from . import text
from .script import Call, Step
from .thread import Row, Thread


class Rollout(Thread):
    host = "codex"
    hook = "codex-hook"
    models = ("gpt-6-sol", "gpt-5.5", "gpt-5.4", "gpt-5.3-codex")
    mode = "paginated"
    ordinal = 0

    def locate(self) -> Path:
        stem = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.gmtime(self.clock))
        return self.root / ".codex/sessions" / f"{stem}-{self.id}.jsonl"

    def write_prompt(self, prompt: str) -> None:
        cwd = str(self.project)
        if not self.turns:
            self._write_meta()
        self.turn_usage: Counter[str] = Counter()
        self.started = int(self.clock)
        self._event("task_started", **self._ids(), started_at=self.started, model_context_window=475_000)
        if not self.turns:
            self._message("developer", text.code(self.rng, 4000))
            self._message("user", f"<environment_context>\n  <cwd>{cwd}</cwd>\n</environment_context>")
        self._line(
            "turn_context", self._ids() | {"cwd": cwd, "approval_policy": "never", "model": self.model}
        )
        self._message("user", prompt)
        self._item("UserMessage", content=[{"type": "text", "text": prompt, "text_elements": []}])
        self._legacy("user_message", message=prompt, images=[], local_images=[], text_elements=[])

    def write_step(self, step: Step) -> None:
        if step.thought:
            self._item("Reasoning", summary_text=[step.thought], raw_content=[])
            summary = [{"type": "summary_text", "text": step.thought}]
            sealed = b64encode(self.rng.randbytes(700)).decode()
            self._response("reasoning", summary=summary, content=None, encrypted_content=sealed)
        if step.says:
            phase = "commentary" if step.call else "final_answer"
            self._item("AgentMessage", content=[{"type": "Text", "text": step.says}], phase=phase)
            self._legacy("agent_message", message=step.says, phase=phase)
            self._message("assistant", step.says, phase=phase)
        if step.call:
            self._write_call(step.call)
        self._write_usage(step)

    def write_closing(self) -> None:
        times = {"started_at": self.started, "completed_at": int(self.clock)}
        self._event("task_complete", **self._ids(), last_agent_message=self.last_answer, **times)

    def _write_meta(self) -> None:
        self.thread_usage: Counter[str] = Counter()
        meta: Row = {
            "session_id": (self.parent or self).id,
            "id": self.id,
            "timestamp": self.tick(),
            "cwd": str(self.project),
            "originator": "codex-tui",
            "cli_version": "0.177.4",
            "source": "vscode",
            "thread_source": "user",
            "model_provider": "openai",
            "base_instructions": {"text": text.code(self.rng, 10_000)},
            "history_mode": self.mode,
            "git": {"branch": self.branch, "commit_hash": self.hex(40)},
        }
        if self.parent:
            origin = {"parent_thread_id": self.parent.id}
            source = {"subagent": {"thread_spawn": origin | {"depth": 1}}}
            meta |= {**origin, "source": source, "thread_source": "subagent"}
        self._line("session_meta", meta)

    def _write_call(self, call: Call) -> None:
        call_id, body = f"call_{self.hex()}", call.body
        if call.kind == "edit":
            patch = f"*** Begin Patch\n*** Add File: {call.subject}\n+" + body.replace("\n", "\n+")
            self._response(
                "custom_tool_call", call_id=call_id, name="apply_patch", input=f"{patch}\n*** End Patch"
            )
            done = f"Success. Updated the following files:\nA {call.subject}\n"
            change = {"changes": {call.subject: {"type": "add", "content": body}}, "status": "completed"}
            self._item("FileChange", id=call_id, **change, stdout=done, stderr="")
            self._legacy("patch_apply_end", call_id=call_id, turn_id=self.turn_id, success=True, **change)
            self._response(
                "custom_tool_call_output", call_id=call_id, output=f"Exit code: 0\nOutput:\n{done}"
            )
        elif call.kind == "delegate":
            arguments = json.dumps({"message": call.subject})
            self._response("function_call", name="spawn_agent", arguments=arguments, call_id=call_id)
            child = self.delegate(call.subject)
            self._item("SubAgentActivity", id=call_id, kind="started", agent_thread_id=child.id)
            self._response("function_call_output", call_id=call_id, output=json.dumps({"agent_id": child.id}))
        else:
            self._write_command(call_id, f"cat {call.subject}" if call.kind == "read" else call.subject, call)

    def _write_command(self, call_id: str, command: str, call: Call) -> None:
        arguments, status = json.dumps({"cmd": command}), int(call.failed)
        output: str | list[Row] = f"Process exited with code {status}\nOutput:\n{call.body}"
        # Newer models call tools only from JavaScript.
        if self.model.startswith("gpt-6") and self.mode == "paginated":
            kind, item_id = "custom_tool_call", f"exec-{self.uuid()}"
            self._response(
                kind, call_id=call_id, name="exec", input=f"text(await tools.exec_command({arguments}))"
            )
            output = [{"type": "input_text", "text": json.dumps({"exit_code": status, "output": call.body})}]
        else:
            kind, item_id = "function_call", call_id
            self._response(kind, name="exec_command", arguments=arguments, call_id=call_id)
        self._item(
            "CommandExecution",
            id=item_id,
            command=["/bin/bash", "-lc", command],
            cwd=f"file://{self.project}",
            parsed_cmd=[{"type": "unknown", "cmd": command}],
            status="failed" if call.failed else "completed",
            aggregated_output=call.body,
            exit_code=status,
        )
        self._response(f"{kind}_output", call_id=call_id, output=output)

    def _write_usage(self, step: Step) -> None:
        tokens = step.tokens
        usage = {
            "input_tokens": sum(tokens) - tokens.output_tokens,
            "cached_input_tokens": tokens.cache_read_tokens,
            "cache_write_input_tokens": tokens.cache_write_tokens,
            "output_tokens": tokens.output_tokens,
            "reasoning_output_tokens": tokens.output_tokens // 3,
            "total_tokens": sum(tokens),
        }
        self.turn_usage.update(usage)
        self.thread_usage.update(usage)
        total = dict(self.thread_usage)
        record = {
            "thread_id": self.id,
            **self._ids(),
            "response_id": f"resp_{self.hex()}",
            "model": self.model,
        }
        sums = {"usage": usage, "turn_token_usage": dict(self.turn_usage), "thread_token_usage": total}
        self._line("token_usage_record", record | sums)
        info = {"total_token_usage": total, "last_token_usage": usage, "model_context_window": 475_000}
        self._event("token_count", info=info, rate_limits={"limit_id": "codex", "primary": None})

    def _ids(self) -> Row:
        return {"turn_id": self.turn_id, "root_turn_id": (self.parent or self).turn_id}

    def _message(self, role: str, words: str, **fields: Any) -> None:
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": words}]
        self._response("message", role=role, content=content, **fields)

    def _response(self, kind: str, **fields: Any) -> None:
        passthrough = {"internal_chat_message_metadata_passthrough": {"turn_id": self.turn_id}}
        self._line("response_item", {"type": kind, "id": self.uuid(), **fields, **passthrough})
        self.rows[-1]["metadata"] = {"history_sequence": self.ordinal, "client_authored": False}

    def _item(self, kind: str, /, **fields: Any) -> None:
        if self.mode == "paginated":
            item, now = {"type": kind, "id": self.uuid(), **fields}, int(self.clock * 1000)
            times = {"started_at_ms": now, "completed_at_ms": now}
            self._event("item_completed", thread_id=self.id, turn_id=self.turn_id, item=item, **times)

    def _legacy(self, kind: str, **fields: Any) -> None:
        if self.mode == "legacy":
            self._event(kind, **fields)

    def _event(self, kind: str, **fields: Any) -> None:
        self._line("event_msg", {"type": kind, **fields})

    def _line(self, kind: str, payload: Row) -> None:
        position = {"ordinal": self.ordinal} if self.mode == "paginated" else {}
        self.rows.append({"timestamp": self.tick(), **position, "type": kind, "payload": payload})
        self.ordinal += 1


class LegacyRollout(Rollout):
    mode = "legacy"
