"""Stand-ins for running hosts: a process of the test's own, and the state that the real one would keep."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import unix_serve

from tests.commands import json_lines, start
from tests.hosts import Claude, Codex
from tests.waiting import PATIENCE, eventually
from turnfeed.hosts import processes

_HOLD_LOCK = "import fcntl, sys; f = open(sys.argv[1], 'w'); fcntl.flock(f, fcntl.LOCK_EX); print(); input()"


def status(*filters, **options):
    return json_lines("status", "--json", *filters, **options)


def states(*filters, **options):
    return [(row["state"], row["waiting_for"]) for row in status(*filters, **options)]


class Process:
    def begin(self, command, env):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env={**os.environ, **env})

    def kill(self):
        self.process.kill()
        self.process.communicate(timeout=PATIENCE)


class LiveClaude(Claude, Process):
    def __init__(self, project, env=(), **fields):
        super().__init__(project, clock=time.time)
        self.begin(["cat"], dict(env))
        pid = self.process.pid
        self.file = Path.home() / ".claude/sessions" / f"{pid}.json"
        self.file.parent.mkdir(exist_ok=True)
        self.fields = {"pid": pid, "sessionId": self.id, "cwd": str(project), "pidDomain": processes.domain()}
        self.fields |= {
            "procStart": processes.start_tick(pid),
            "startedAt": int(time.time() * 1000),
            **fields,
        }
        self.say("idle")

    def say(self, status, waiting_for=None):
        now = {"status": status, "waitingFor": waiting_for, "statusUpdatedAt": int(time.time() * 1000)}
        self.file.write_text(json.dumps(self.fields | now))

    def work(self, prompt):
        self.say("busy")
        self.ask(prompt)

    def call(self, name, **arguments):
        self.call_id = f"toolu_{uuid.uuid4().hex}"
        self.reply([{"type": "tool_use", "id": self.call_id, "name": name, "input": arguments}], "tool_use")

    def want(self, command):
        self.call("Bash", command=command)
        self.say("waiting", "permission prompt")

    def go_on(self):
        self.say("busy")
        self.user([{"type": "tool_result", "tool_use_id": self.call_id, "content": "ok"}])

    def finish(self, answer="Done."):
        self.answer(answer)
        self.summary()
        self.say("idle")


class LiveCodex(Codex, Process):
    def __init__(self, project, env=(), **meta):
        super().__init__(project, clock=time.time, cli_version="0.177.4", **meta)
        self.lock = Path.home() / ".codex/thread-writer-locks" / f"{self.id}.lock"
        self.lock.parent.mkdir(exist_ok=True)
        # Without /proc/locks, the holder is found by its name.
        program = Path.home() / "codex"
        if not program.exists():
            program.symlink_to(os.path.realpath(sys.executable))
        self.begin([program, "-c", _HOLD_LOCK, self.lock], {"PYTHONUNBUFFERED": "1", **dict(env)})
        assert self.process.stdout.readline()

    def call(self, name, **arguments):
        call = {"type": "function_call", "call_id": "c1", "name": name, "arguments": json.dumps(arguments)}
        self.line("response_item", call)

    def script(self, source):
        self.line(
            "response_item", {"type": "custom_tool_call", "call_id": "c2", "name": "exec", "input": source}
        )


class Daemon:
    """Codex's, with the threads that a test gives it. With `answer`, it says that to every request."""

    def __init__(self, answer=None):
        self.threads, self.heard, self._clients, self._answer = {}, [], [], answer

    def set(self, codex, *flags, kind="active", **fields):
        status = {"type": kind, "activeFlags": list(flags)}
        self.threads[codex.id] = {"id": codex.id, "cwd": str(codex.project), "status": status, **fields}
        change = {"method": "thread/status/changed", "params": {"threadId": codex.id, "status": status}}
        for client in self._clients:
            with suppress(ConnectionClosed):
                client.send(json.dumps(change))

    def serve(self, client):
        self._clients.append(client)
        with suppress(ConnectionClosed):
            for message in map(json.loads, client):
                self.heard.append(message["method"])
                thread = self.threads.get(message.get("params", {}).get("threadId"))
                result = {"data": list(self.threads), "thread": thread}
                if "id" in message and self._answer != "":
                    client.send(self._answer or json.dumps({"id": message["id"], "result": result}))


@contextmanager
def socket_path():
    """A short one, behind a link, as Codex has it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        link = Path.home() / ".codex/app-server-control/app-server-control.sock"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"{folder}/socket")
        yield f"{folder}/socket"


@contextmanager
def daemon(answer=None):
    served = Daemon(answer)
    with socket_path() as path, unix_serve(served.serve, path) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield served


class Lines:
    """The JSON lines of a command that keeps running."""

    def __init__(self, *arguments, **options):
        self.process, self._lines = start(*arguments, **options), queue.SimpleQueue()
        self._reader = threading.Thread(target=lambda: list(map(self._lines.put, self.process.stdout)))
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join()
        assert self.process.communicate()[1] == ""

    def next(self):
        eventually(lambda: not self._lines.empty() or self.process.poll() is not None)
        return json.loads(self._lines.get(timeout=1))

    def until(self, **wanted):
        while not wanted.items() <= (line := self.next()).items():
            pass
        return line


@contextmanager
def following(events, *options):
    """Once the follower has written its cursor file, whatever happens is news to it."""
    cursor = Path.home() / f"{uuid.uuid4().hex}.cursor"
    with Lines("follow", "--json", "--events", events, "--cursor-file", cursor, *options) as lines:
        eventually(cursor.exists)
        lines.cursor = cursor
        yield lines
