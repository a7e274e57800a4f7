"""A headless ACP client: one session, one prompt. All of its logic runs on the calling thread."""

import itertools
import json
import os
import queue
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..hosts.acp.conversation import request_id
from ..hosts.acp.prompt import Prompt, error_text
from ..hosts.acp.tools import Call
from ..hosts.fields import label, mapping
from ..model.clock import now
from ..model.errors import TIMED_OUT, TurnfeedError, UsageError
from ..model.paths import storable
from ..model.text import printable
from ..model.version import VERSION
from . import permissions
from .child import Child
from .launch import Launch, exit_cause
from .modes import Modes, modes_of
from .pipes import Messages, chunks, in_background, write_all
from .runtimes import login_fix
from .screen import Screen
lazy from ..model.saved import Json

# ACP's code, and the one that Gemini passes on from its API.
_LOGIN_NEEDED = (-32000, 401)
# goose does not answer a cancel while it waits for the model's first byte.
_CANCEL_SECONDS = 3.0
_SIGPIPE = 13
_EXIT_SECONDS = 3.0
_DRAIN_SECONDS = 2.0
_GREETING = {
    "protocolVersion": 1,
    "clientInfo": {"name": "turnfeed", "version": VERSION},
    # goose then reports each request's tokens, which serve where its telemetry is the user's.
    "clientCapabilities": {"_meta": {"goose": {"customNotifications": True}}},
}


class Task(NamedTuple):
    """`servers` are MCP servers in ACP's form, `mode` is one of the agent's, and `deadline` is monotonic."""

    text: str
    servers: list[Json]
    mode: str | None
    deadline: float | None


class _Over(Exception):
    """The agent is gone, or has had its time."""


class Client:
    """`stream` writes the agent's messages to stdout. `ask` puts what is not `allowed` to a person."""

    def __init__(self, launch: Launch, allowed: Collection[str], *, stream: bool, ask: bool) -> None:
        self._launch, self._allowed, self._stream, self._ask = launch, allowed, stream, ask
        self._conversation = launch.conversation()
        self._screen = Screen(on_closed=partial(self.signal, _SIGPIPE))
        self._fault: str | None = None
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._responses: dict[object, Json] = {}
        self._questions: deque[tuple[Json, Call]] = deque()
        self._prompt: Prompt | None = None
        self._deadline: float | None = None
        self._shown = 0
        self._gone = self._signalled = False
        # The exit status that a timeout or a signal calls for.
        self.stopped: int | None = None

    def signal(self, number: int) -> None:
        self._signalled = True
        self._events.put(partial(self._stop, 128 + number))

    def run(self, task: Task, *, verbose: bool) -> None:
        """Returns once the agent is gone. The launch's recording has the outcome.

        Agents write much to stderr. Unless `verbose`, its end is shown only if the agent gives no answer.
        """
        self._deadline = task.deadline
        folder = _folder_to_work_in()
        child = self._launch.start(keep_stderr=not verbose)
        in_background(partial(self._write, child))
        reader = in_background(partial(self._read, child))
        in_background(partial(self._await_exit, child, reader.join))
        try:
            with suppress(_Over):
                self._converse(task, folder)
        finally:
            self._outbox.put(b"")
            answered = self._prompt is not None and self._prompt.ended_at is not None
            status = child.end(_EXIT_SECONDS if answered or not self.stopped else 0)
            self._launch.cause = self._fault or (exit_cause(status) if self._gone else None)
            self._screen.end_line()
            if self._gone or (self._prompt is None and self.stopped == TIMED_OUT):
                self._screen.tell(printable(child.last_words()))
            self._finish_printing()
        if self._prompt is None and not self.stopped:
            raise TurnfeedError(f"{self._fault or exit_cause(status)}; is it an ACP agent?")

    def _finish_printing(self) -> None:
        """A pager may take its time, unless we have been told to stop."""
        self._screen.close()
        while not self._screen.wait(_DRAIN_SECONDS if self._signalled or self.stopped else 0.05):
            if self._signalled or self.stopped:
                return

    def _converse(self, task: Task, folder: str) -> None:
        self._request("initialize", _GREETING)
        # Otherwise Codex takes the prompt before its MCP servers are up, and answers without them.
        waiting = {"_meta": {"mcpStartupAwaitTimeoutMs": 60_000}} if task.servers else {}
        opened = self._request("session/new", {"cwd": folder, "mcpServers": task.servers, **waiting})
        if not (session := label(opened.get("sessionId"))):
            raise TurnfeedError("the agent opened no session; is it an ACP agent?")
        modes = modes_of(opened)
        if mode := self._mode(task, modes):
            self._request(*modes.request_for(session, mode))
        prompt = {"sessionId": session, "prompt": [{"type": "text", "text": storable(task.text)}]}
        self._send({"id": "session/prompt", "method": "session/prompt", "params": prompt})
        self._until(lambda: self._prompt is not None and self._prompt.ended_at is not None)

    def _mode(self, task: Task, modes: Modes) -> str | None:
        if task.mode and task.mode not in modes.offered:
            offered = ", ".join(modes.offered) or "none"
            raise UsageError(f"the agent has no mode {task.mode!r}; it has {offered}")
        if task.mode or "all" in self._allowed or modes.current != "auto":
            return task.mode
        asking = permissions.asking_mode(self._conversation.host, self._launch.env)
        return asking if asking in modes.offered else None

    def _request(self, method: str, params: Json) -> Json:
        self._send({"id": method, "method": method, "params": params})
        self._until(lambda: method in self._responses)
        if (error := self._responses[method].get("error")) is not None:
            cause = error_text(mapping(error))
            raise TurnfeedError(explain(self._conversation.host, cause, mapping(error).get("code")))
        return mapping(self._responses[method].get("result"))

    def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            left = None if self._deadline is None else self._deadline - time.monotonic()
            if left is not None and left <= 0:
                self._stop(TIMED_OUT)
                continue
            try:
                event = self._events.get(timeout=left and min(left, 3600))
            except queue.Empty:
                continue
            event()

    def _stop(self, status: int) -> None:
        if self.stopped or self._prompt is None:
            self.stopped = self.stopped or status
            raise _Over
        self.stopped, self._deadline = status, time.monotonic() + _CANCEL_SECONDS
        self._send({"method": "session/cancel", "params": {"sessionId": self._prompt.session}})
        while self._questions:
            self._permit(self._questions.popleft()[0], None)

    def _send(self, message: Json) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        self._launch.tap.see(False, line)
        for prompt in self._conversation.feed(False, message, now()):
            self._prompt = prompt
        self._outbox.put(line)

    def _receive(self, message: Json) -> None:
        self._conversation.feed(True, message, now())
        self._show()
        if "method" not in message and "error" in message and request_id(message) is None:
            # The agent could not read a request, so no answer to it will come.
            self._fault = error_text(mapping(message["error"]))
            raise _Over
        if "method" not in message:
            self._responses[request_id(message)] = message
        elif request_id(message) is None:
            return
        elif message["method"] == "session/request_permission":
            self._consider(message)
        else:
            self._send({"id": message["id"], "error": {"code": -32601, "message": "Method not found"}})

    def _consider(self, request: Json) -> None:
        if self._prompt is None or self.stopped:
            self._permit(request, None)
            return
        tool = self._prompt.permission_for(mapping(request.get("params")))
        if permissions.is_allowed(tool, self._allowed):
            self._permit(request, True)
        elif self._ask:
            self._questions.append((request, tool))
            if len(self._questions) == 1:
                self._put_question()
        else:
            kind = "mcp" if tool.is_mcp else tool.kind
            self._screen.tell(
                f"turnfeed: refused {permissions.describe(tool)} (`--allow {kind}` grants it)\n"
            )
            self._permit(request, False)

    def _put_question(self) -> None:
        self._screen.tell(permissions.question(self._questions[0][1]))
        in_background(lambda: self._events.put(partial(self._take_answer, next(chunks(0), b""))))

    def _take_answer(self, line: bytes) -> None:
        if self._questions:
            self._permit(self._questions.popleft()[0], line.strip().lower() in (b"y", b"yes"))
        if self._questions:
            self._put_question()

    def _permit(self, request: Json, grant: bool | None) -> None:
        self._send(
            {"id": request["id"], "result": permissions.outcome(mapping(request.get("params")), grant)}
        )

    def _show(self) -> None:
        spoken = self._prompt.spoken if self._prompt and self._stream else []
        for index in range(self._shown, len(spoken)):
            id, text = spoken[index]
            if index and id != spoken[index - 1][0]:
                self._screen.end_line()
            self._screen.say(printable(text.replace("\r\n", "\n")))
        self._shown = len(spoken)

    def _hang_up(self) -> None:
        self._gone = True
        raise _Over

    # These three have a thread each, so that an agent that neither reads nor writes cannot hold us.

    def _write(self, child: Child) -> None:
        with child.stdin:
            for line in iter(self._outbox.get, b""):
                write_all(child.stdin.fileno(), line)

    def _read(self, child: Child) -> None:
        messages = Messages()
        for chunk in itertools.chain(chunks(child.stdout.fileno()), [b""]):
            self._launch.tap.see(True, chunk)
            for message in messages.feed(chunk):
                self._events.put(partial(self._receive, message))
        self._events.put(self._hang_up)

    def _await_exit(self, child: Child, drain: Callable[[float], None]) -> None:
        """The output has no end while a process that the agent left behind holds it."""
        child.wait()
        drain(_DRAIN_SECONDS)
        self._events.put(self._hang_up)


def _folder_to_work_in() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise TurnfeedError("the current folder has been deleted; change to the one to work in") from None


def explain(host: str, cause: str, code: object) -> str:
    if code in _LOGIN_NEEDED or "GOOSE_PROVIDER" in cause:
        return f"{host} needs a login: {login_fix(host)}. It said: {cause}"
    return f"{host} failed: {cause}"
