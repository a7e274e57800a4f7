"""Writes Gemini's chats, in the shapes that its versions use."""

import hashlib
import json
import os
import time
import uuid
from pathlib import Path

from tests.hosts import HostFile

CONTEXT_ID = "d04923d38bb0f6017037e74183378ef4"
TOKENS = {"input": 100, "output": 7, "cached": 40, "thoughts": 3, "tool": 0, "total": 110}


def rest(path):
    """As if the file had last been written a minute ago."""
    os.utime(path, (time.time() - 60,) * 2)


def context(*folders):
    listed = "".join(f"  - {folder}\n" for folder in folders)
    return f"<session_context>\n- **Workspace Directories:**\n{listed}- **Directory Structure:**\n"


class Chat(HostFile):
    """`is_old` gives the lines of 0.44 to 0.61. `parent` makes it a sub-agent's."""

    def __init__(self, project, *, clock=None, is_old=False, parent=None, workspace=()):
        self.id, self.project, self.is_old = str(uuid.uuid4()), project, is_old
        data = Path.home() / ".gemini" / "tmp" / project.name
        name = f"{parent.id}/{self.id}" if parent else f"session-2026-05-28T10-00-{self.id[:8]}"
        super().__init__(data / "chats" / f"{name}.jsonl", clock)
        (data / ".project_root").write_text(str(project))
        (data.parent.parent / "projects.json").write_text(json.dumps({"projects": {str(project): data.name}}))
        self.append(header(self.id, project, self.stamp()) | {"kind": "subagent" if parent else "main"})
        opening = self.message("user", [{"text": context(project, *workspace)}], id=CONTEXT_ID)
        if not parent:
            self.append({"$set": {"messages": [opening]}} if is_old else opening)

    def message(self, kind, content, id=None, **fields):
        id = id or str(uuid.uuid4())
        return {"id": id, "timestamp": self.stamp(), "type": kind, "content": content, **fields}

    def record(self, kind, content, **fields):
        message = self.message(kind, content, **fields)
        self.append(message)
        self.append({"$set": {"lastUpdated": message["timestamp"]}})
        return message

    def ask(self, *texts, shown=None):
        fields = {"displayContent": [{"text": shown}]} if shown else {}
        return self.record("user", [{"text": text} for text in texts], **fields)["id"]

    def answer(self, text, **fields):
        return self.record("gemini", text, **{"tokens": TOKENS, "model": "gemini-2.5-pro"} | fields)

    def call(self, response, name, arguments, status="scheduled", output="", **fields):
        id = f"{name}__{response['id']}"
        call = {"id": id, "name": name, "args": arguments, "status": status, "timestamp": self.stamp()}
        result = [{"functionResponse": {"id": id, "name": name, "response": {"output": output}}}]
        self.append(response | {"toolCalls": [call | ({"result": result} if output else {}) | fields]})
        return result

    def tool(self, name, arguments, output="done", **fields):
        self.record("user", self.call(self.answer(""), name, arguments, "success", output, **fields))

    def turn(self, user, assistant):
        """Returns the id of the prompt."""
        prompt = self.ask(user)
        self.answer(assistant)
        rest(self.path)
        return prompt


def header(id, project, at):
    return {"sessionId": id, "projectHash": hashlib.sha256(bytes(project)).hexdigest(), "startTime": at}
