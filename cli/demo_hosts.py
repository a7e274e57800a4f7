"""Stand-ins for the hosts in the demo. They write the rows that the real ones do, in the same order."""

import json
import os
from pathlib import Path
from uuid import uuid4

from ..model.clock import now, to_iso


class Actor:
    hook: str

    def __init__(self, path: Path, thread: str, project: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._thread, self._project = path, thread, str(project)
        self._turn = ""

    def answer(self, prompt: str, answer: str) -> dict[str, object]:
        """Write a turn up to its answer, and return the Stop hook's payload."""
        self._turn = str(uuid4())
        self._write_turn(prompt, answer)
        named = {"session_id": self._thread, "transcript_path": str(self._path), "cwd": self._project}
        turn = {"prompt_id": self._turn, "turn_id": self._turn, "last_assistant_message": answer}
        return {"hook_event_name": "Stop", **named, **turn}

    def close_turn(self) -> None:
        """Write the closing record, which follows the Stop hooks."""
        raise NotImplementedError

    def _write_turn(self, prompt: str, answer: str) -> None:
        raise NotImplementedError

    def _append(self, **row: object) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"timestamp": to_iso(now()), **row}) + "\n")


class ClaudeActor(Actor):
    hook = "process-turn"

    def __init__(self, home: Path, project: Path) -> None:
        thread = str(uuid4())
        super().__init__(home / ".claude" / "projects" / project.name / f"{thread}.jsonl", thread, project)
        self._tip: str | None = None
        self._status_file = home / ".claude" / "sessions" / f"{thread}.json"

    def wait(self, prompt: str, reason: str, tool: str, **arguments: object) -> None:
        """Begin a turn, and stop at a call that needs the person."""
        self._row(type="user", promptId=str(uuid4()), message={"content": prompt})
        call = {"type": "tool_use", "id": str(uuid4()), "name": tool, "input": arguments}
        usage = {"input_tokens": 4000, "output_tokens": 200}
        message = {"id": call["id"], "model": "claude-sonnet-4-5", "usage": usage, "content": [call]}
        self._row(type="assistant", message=message)
        self.announce("waiting", reason)

    def announce(self, status: str, reason: str | None = None) -> None:
        """The demo's own process stands in for the host's."""
        state = {"status": status, "waitingFor": reason, "statusUpdatedAt": now()}
        self._status_file.parent.mkdir(exist_ok=True)
        self._status_file.write_text(json.dumps({"pid": os.getpid(), "sessionId": self._thread, **state}))

    def _write_turn(self, prompt: str, answer: str) -> None:
        self._row(type="user", promptId=self._turn, message={"content": prompt})
        usage = {
            "input_tokens": 20 * len(prompt),
            "cache_read_input_tokens": 18_000,
            "output_tokens": len(answer),
        }
        message = {"id": self._turn, "model": "claude-sonnet-4-5", "stop_reason": "end_turn", "usage": usage}
        self._row(type="assistant", message={**message, "content": [{"type": "text", "text": answer}]})

    def close_turn(self) -> None:
        self._row(type="system", subtype="stop_hook_summary")

    def _row(self, **row: object) -> None:
        parent, self._tip = self._tip, str(uuid4())
        self._append(parentUuid=parent, uuid=self._tip, cwd=self._project, version="2.1.358", **row)


class CodexActor(Actor):
    hook = "codex-hook"

    def __init__(self, home: Path, project: Path) -> None:
        thread = str(uuid4())
        super().__init__(home / ".codex" / "sessions" / f"rollout-{thread}.jsonl", thread, project)
        self._append(type="session_meta", payload={"id": thread, "cwd": self._project})

    def work(self, prompt: str, command: str) -> None:
        """Begin a turn, and stop in the middle of a command."""
        self._turn = str(uuid4())
        self._begin(prompt)
        call = {"call_id": self._turn, "name": "exec_command", "arguments": json.dumps({"cmd": command})}
        self._append(type="response_item", payload={"type": "function_call", **call})

    def _begin(self, prompt: str) -> None:
        self._event("task_started")
        self._event(
            "item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": prompt}]}
        )

    def _write_turn(self, prompt: str, answer: str) -> None:
        self._begin(prompt)
        self._event(
            "item_completed", item={"type": "AgentMessage", "content": [{"type": "Text", "text": answer}]}
        )
        usage = {"input_tokens": 9000, "cached_input_tokens": 6000, "output_tokens": len(answer)}
        self._append(
            type="token_usage_record", payload={"turn_id": self._turn, "model": "gpt-5", "usage": usage}
        )

    def close_turn(self) -> None:
        self._event("task_complete")

    def _event(self, kind: str, **fields: object) -> None:
        self._append(type="event_msg", payload={"type": kind, "turn_id": self._turn, **fields})
