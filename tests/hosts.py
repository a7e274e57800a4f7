"""Writes transcripts and rollouts row by row, in the shapes that the real hosts use."""

import itertools
import json
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.commands import turnfeed

_seconds = itertools.count(1_780_000_000)


def stamp(at=None):
    """Each call is a second later than the one before, and long ago."""
    moment = datetime.fromtimestamp(next(_seconds) if at is None else at, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class HostFile:
    def __init__(self, path, clock):
        self.path, self.clock = path, clock
        path.parent.mkdir(parents=True, exist_ok=True)

    def stamp(self, at=None):
        return stamp(self.clock() if at is None and self.clock else at)

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n")


class Claude(HostFile):
    def __init__(self, project, session=None, version="2.1.358", home=None, clock=None):
        self.project, self.version = project, version
        self.id = session or str(uuid.uuid4())
        folder = (home or Path.home() / ".claude") / "projects" / str(project).replace("/", "-")
        super().__init__(folder / f"{self.id}.jsonl", clock)
        self.tip = self.prompt_id = self.last_text = None

    def row(self, kind, at=None, **fields):
        row = {
            "parentUuid": self.tip,
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "timestamp": self.stamp(at),
            "cwd": str(self.project),
            "sessionId": self.id,
            "version": self.version,
            "gitBranch": "main",
            **fields,
        }
        self.tip = row["uuid"]
        self.append(row)
        return row

    def user(self, content, **fields):
        return self.row(
            "user", promptId=self.prompt_id, message={"role": "user", "content": content}, **fields
        )

    def ask(self, content, **fields):
        self.prompt_id = str(uuid.uuid4())
        return self.user(content, **fields)

    def reply(self, blocks, stop_reason, usage=None, model="claude-sonnet-4-5", id=None, **fields):
        message = {
            "id": id or f"msg_{uuid.uuid4().hex}",
            "model": model,
            "content": blocks,
            "stop_reason": stop_reason,
            "usage": usage or {"input_tokens": 10, "output_tokens": 5},
        }
        return self.row("assistant", message=message, **fields)

    def answer(self, text, **fields):
        self.last_text = text
        return self.reply([{"type": "text", "text": text}], "end_turn", **fields)

    def tool(self, name, arguments, output):
        id = f"toolu_{uuid.uuid4().hex}"
        self.reply([{"type": "tool_use", "id": id, "name": name, "input": arguments}], "tool_use")
        self.user([{"type": "tool_result", "tool_use_id": id, "content": output}])

    def summary(self, **fields):
        return self.row("system", subtype="stop_hook_summary", **fields)

    def block(self):
        self.user("Stop hook feedback:\nNot yet.", isMeta=True)
        if self.version >= "2.1.270":
            self.summary(hookErrors=["Not yet."], failedHookErrorIndexes=[])

    def turn(self, user, assistant, **fields):
        """A whole turn, with its closing record but no hook. Returns the prompt's row."""
        prompt = self.ask(user)
        self.answer(assistant, **fields)
        self.summary()
        return prompt

    def payload(self, **fields):
        return {
            "session_id": self.id,
            "transcript_path": str(self.path),
            "cwd": str(self.project),
            "prompt_id": self.prompt_id,
            "hook_event_name": "Stop",
            "last_assistant_message": self.last_text,
            **fields,
        }

    def stop(self, status=0, env=None, **fields):
        done = turnfeed("process-turn", stdin=self.payload(**fields), status=status, env=env)
        assert done.stdout == ""
        return done


class Codex(HostFile):
    def __init__(self, project, thread=None, legacy=False, home=None, clock=None, suffix="", **meta):
        self.project, self.legacy, self.home = project, legacy, home
        self.id = thread or str(uuid.uuid4())
        folder = (home or Path.home() / ".codex") / "sessions/2026/05/28"
        super().__init__(folder / f"rollout-2026-05-28T10-00-00-{self.id}{suffix}.jsonl", clock)
        self.ordinal = meta.get("history_base", {}).get("end_ordinal_exclusive", 0)
        self.turn_id, self.reverts = None, 0
        mode = "legacy" if legacy else "paginated"
        self.line("session_meta", {"id": self.id, "cwd": str(project), "history_mode": mode, **meta})

    def line(self, kind, payload, at=None):
        self.append({"timestamp": self.stamp(at), "ordinal": self.ordinal, "type": kind, "payload": payload})
        self.ordinal += 1

    def event(self, kind, at=None, **fields):
        self.line("event_msg", {"type": kind, "turn_id": self.turn_id, **fields}, at)

    def ask(self, text):
        self.turn_id = str(uuid.uuid4())
        self.event("task_started")
        if self.legacy:
            self.event("user_message", message=text)
        else:
            self.event(
                "item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": text}]}
            )

    def answer(self, text, model="gpt-5", usage=None):
        if self.legacy:
            self.event("agent_message", message=text)
        else:
            self.event(
                "item_completed", item={"type": "AgentMessage", "content": [{"type": "Text", "text": text}]}
            )
        usage = usage or {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 7}
        record = {"turn_id": self.turn_id, "response_id": uuid.uuid4().hex, "model": model, "usage": usage}
        self.line("token_usage_record", record)

    def turn(self, user, assistant, at=None, **fields):
        """A whole turn. Returns the ordinal at which it starts."""
        start = self.ordinal
        self.ask(user)
        self.answer(assistant, **fields)
        self.event("task_complete", at, last_agent_message=assistant)
        return start

    def revert(self, ordinal):
        """The thread's next file, without the turns from `ordinal` on."""
        base = {"thread_id": self.id, "end_ordinal_exclusive": ordinal}
        suffix = f"_{self.reverts + 1:08}"
        later = Codex(
            self.project, self.id, home=self.home, clock=self.clock, suffix=suffix, history_base=base
        )
        later.reverts = self.reverts + 1
        return later

    def payload(self, **fields):
        named = {"session_id": self.id, "turn_id": self.turn_id, "transcript_path": str(self.path)}
        return {**named, "cwd": str(self.project), "hook_event_name": "Stop", **fields}

    def stop(self, status=0, env=None, **fields):
        done = turnfeed("codex-hook", stdin=self.payload(**fields), status=status, env=env)
        assert done.stdout == ""
        return done
