"""A model on loopback that says what a test tells it to, and records what it served.

It speaks Anthropic's messages and OpenAI's responses. Another API is one more entry in `dialects`.
"""

import itertools
import json
import threading
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    """A tool call. Text `arguments` make it one of OpenAI's custom tools."""

    name: str
    arguments: dict | str
    namespace: str | None = None


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    # Any other status is an API error whose message is `text`.
    status: int = 200
    # Of an API error: its headers, and further fields of its body.
    headers: dict = field(default_factory=dict)
    error: dict = field(default_factory=dict)
    # The stream stops after its text until this is set, for a test that interrupts it.
    hold: threading.Event | None = None
    # Anthropic's, if it is not the usual one.
    stop_reason: str | None = None


class Usage(NamedTuple):
    """Tokens as an AgentRun counts them: input is uncached, and reasoning is a part of output."""

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int


@dataclass
class Served:
    id: str
    path: str
    request: dict
    # A title or another request that is no part of the conversation.
    side: bool
    reply: Reply
    usage: Usage


class Dialect(NamedTuple):
    is_side: Callable  # (request, headers) -> bool
    events: Callable  # (Served) -> dicts, sent as server-sent events; or HOLD
    cache_writes: bool = False
    reasoning: bool = False
    # If not, the one event is the whole response.
    streams: bool = True


HOLD = object()


class ScriptedModel:
    """A context manager. Each request of the conversation takes the next scripted reply."""

    def __init__(self):
        self.served = []
        # By a part of the request's path.
        self.dialects = {"/messages": ANTHROPIC, "/responses": OPENAI}
        self._script = deque()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for served in self.served:
            if served.reply.hold:
                served.reply.hold.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        """Replace the script. A reply is text, a Call, a Reply, or a function of the request giving one.

        An API error stays at the head of the script, since hosts retry.
        """
        with self._lock:
            self._script = deque(replies)

    def serve(self, path, request, side, dialect):
        with self._lock:
            reply = Reply('{"title": "A title"}') if side else self._next(request)
            n = len(self.served) + 1
            usage = Usage(
                1000 + 101 * n, 300 + 37 * n, (50 + 11 * n) * dialect.cache_writes, 40 + 7 * n,
                (3 + n) * dialect.reasoning,
            )  # fmt: skip
            if reply.status != 200:
                usage = Usage(0, 0, 0, 0, 0)
            self.served.append(Served(uuid.uuid4().hex, path, request, side, reply, usage))
            return self.served[-1]

    def _next(self, request):
        reply = self._script.popleft() if self._script else "The script has no more replies."
        if callable(reply):
            reply = reply(request)
        if not isinstance(reply, Reply):
            reply = Reply(calls=[reply]) if isinstance(reply, Call) else Reply(reply)
        if reply.status != 200:
            self._script.appendleft(reply)
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send_json(404, {"error": {"type": "not_found_error", "message": "not scripted"}})

    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "count_tokens" in self.path:
            return self._send_json(200, {"input_tokens": 100})
        dialect = next((dialect for part, dialect in model.dialects.items() if part in self.path), None)
        if not dialect:
            return self.do_GET()
        request = json.loads(body)
        served = model.serve(self.path, request, dialect.is_side(request, self.headers), dialect)
        if served.reply.status != 200:
            error = {"type": "invalid_request_error", "message": served.reply.text, **served.reply.error}
            body = {"type": "error", "error": error}
            return self._send_json(served.reply.status, body, served.reply.headers)
        if not dialect.streams:
            return self._send_json(200, next(dialect.events(served)))
        return self._stream(served, dialect.events(served))

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            # A host hangs up when it is interrupted, or exits before its title arrives.
            pass

    def log_message(self, *_):
        pass

    def _stream(self, served, events):
        self._send_head(200, "text/event-stream", {"request-id": f"req_{served.id}"})
        for event in events:
            if event is not HOLD:
                name = f"event: {event['type']}\n" if "type" in event else ""
                data = event if isinstance(event, str) else json.dumps(event)
                self.wfile.write(f"{name}data: {data}\n\n".encode())
            elif served.reply.hold:
                served.reply.hold.wait()

    def _send_json(self, status, value, headers=()):
        body = json.dumps(value).encode()
        self._send_head(status, "application/json", {"Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def _send_head(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()


def _anthropic_events(served):
    reply, tokens = served.reply, served.usage
    usage = {
        "input_tokens": tokens.input_tokens,
        "cache_read_input_tokens": tokens.cache_read_tokens,
        "cache_creation_input_tokens": tokens.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": tokens.cache_write_tokens - 20,
            "ephemeral_1h_input_tokens": 20,
        },
        "output_tokens": 1,
    }
    message = {"id": f"msg_{served.id}", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": served.request["model"], "usage": usage}}
    indexes = itertools.count()

    def block(start, delta):
        index = next(indexes)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield HOLD
        yield {"type": "content_block_stop", "index": index}

    if reply.text:
        yield from block({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})
    for n, call in enumerate(reply.calls):
        yield from block(
            {"type": "tool_use", "id": f"toolu_{served.id}{n}", "name": call.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
        )
    stop_reason = reply.stop_reason or ("tool_use" if reply.calls else "end_turn")
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason, "stop_sequence": None},
        "usage": {"output_tokens": tokens.output_tokens},
    }
    yield {"type": "message_stop"}


def _openai_events(served):
    reply, tokens = served.reply, served.usage
    response = {"id": f"resp_{served.id}", "model": served.request["model"]}
    yield {"type": "response.created", "response": response}
    if reply.text:
        item = {"type": "message", "id": f"msg_{served.id}", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "item": item}
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
        yield HOLD
        content = [{"type": "output_text", "text": reply.text}]
        yield {"type": "response.output_item.done", "item": {**item, "content": content}}
    for n, call in enumerate(reply.calls):
        item = {"id": f"fc_{served.id}{n}", "call_id": f"call_{served.id}{n}", "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        if isinstance(call.arguments, str):
            item |= {"type": "custom_tool_call", "input": call.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": tokens.input_tokens + tokens.cache_read_tokens,
        "input_tokens_details": {"cached_tokens": tokens.cache_read_tokens},
        "output_tokens": tokens.output_tokens,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning_tokens},
        "total_tokens": tokens.input_tokens + tokens.cache_read_tokens + tokens.output_tokens,
    }
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _openai_is_side(request, headers):
    # Codex asks for a title in a thread of its own, with a schema for the answer.
    return (request.get("text") or {}).get("format", {}).get("type") == "json_schema"


ANTHROPIC = Dialect(lambda request, _: not request.get("tools"), _anthropic_events, cache_writes=True)
OPENAI = Dialect(_openai_is_side, _openai_events, reasoning=True)
