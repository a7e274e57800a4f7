"""Runs as traces, in OpenTelemetry's GenAI conventions.

Every id is derived from the run's, so sending a run twice, from any machine, names the same spans.
"""

import json
import re
import socket
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from ..hosts.acp import KNOWN_AGENTS
from ..model.dates import from_iso
from ..model.redact import CUT
from ..model.run import AgentRun, ToolCall, Usage
from ..model.version import VERSION
from ..receipts.family import descendants
from ..receipts.store import Store
from .costs import Costs
from .load import load_runs

# With the limit on a batch, this keeps a request within what collectors accept.
_MAX_TEXT = 32_000
_PROVIDERS = {"claude": "anthropic", "gpt": "openai", "o3": "openai", "o4": "openai", "gemini": "gcp.gemini"}
_REQUESTS = """SELECT key, model, at, input, cache_read, cache_write, output, reasoning FROM requests
    WHERE run = ? ORDER BY at, key"""
_SCOPE = InstrumentationScope("turnfeed", VERSION)


class Traces:
    def __init__(self, store: Store, *, include_text: bool) -> None:
        self._store, self._costs, self._include_text = store, Costs(store), include_text
        self._resource = Resource({"service.name": "turnfeed", "host.name": socket.gethostname()}).merge(
            OTELResourceDetector().detect()
        )

    def of(self, rowid: int) -> Iterator[ReadableSpan]:
        """A run's trace, with its sub-agents. An open run has none yet."""
        family = [rowid, *descendants(self._store, rowid)]
        runs = [(id, run) for id in family for run in load_runs(self._store, [id], self._costs)]
        if not runs or runs[0][0] != rowid or runs[0][1].status == "open":
            return
        trace = runs[0][1].id
        for id, run in runs:
            start, end = self._store.rows("SELECT coalesce(started_at, at), at FROM runs WHERE id = ?", id)[0]
            parent = None if id == rowid else run.parent
            yield self._span(trace, run.id, parent, start, end, *self._agent(run))
            for call in run.tool_calls:
                began = from_iso(call.started_at) or from_iso(call.completed_at) or start
                ended = from_iso(call.completed_at) or began
                yield self._span(
                    trace, f"{run.id}:tool:{call.id}", run.id, began, ended, *self._tool(run, call)
                )
            for key, model, at, *tokens in self._store.rows(_REQUESTS, id):
                chat = _chat(run, model, Usage(*tokens))
                yield self._span(trace, f"{run.id}:chat:{key}", run.id, at, at, *chat)

    def _agent(self, run: AgentRun) -> tuple[str, dict[str, Any], str | None]:
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": run.host,
            "gen_ai.provider.name": _provider(next(iter(run.models), ""), run.host),
            "gen_ai.conversation.id": run.thread,
            "gen_ai.request.model": run.models[0] if len(run.models) == 1 else None,
            "gen_ai.response.finish_reasons": (run.stop_reason,) if run.stop_reason else None,
            **_usage(run.usage),
            "vcs.ref.head.name": run.branch,
            "turnfeed.run.id": run.id,
            "turnfeed.run.status": run.status,
            "turnfeed.run.trigger": run.trigger,
            "turnfeed.launch.id": run.run_id,
            "turnfeed.project": run.project,
            "turnfeed.repo": run.repo,
            "turnfeed.cost_usd": run.cost_usd,
            "turnfeed.usage.partial": run.usage_partial or None,
        }
        if self._include_text:
            attributes["gen_ai.input.messages"] = _message("user", run.user)
            attributes["gen_ai.output.messages"] = _message(
                "assistant", run.assistant, finish_reason=run.stop_reason or run.status
            )
            attributes["turnfeed.reads"] = run.reads or None
        error = (run.error or "") if self._include_text else ""
        return run.host, attributes, error if run.status == "failed" else None

    def _tool(self, run: AgentRun, call: ToolCall) -> tuple[str, dict[str, Any], str | None]:
        # Where an ACP agent names no tool, its title stands in, and that may be a command or a file's name.
        plain = run.host in KNOWN_AGENTS and re.fullmatch(r"[\w.-]{1,128}", call.name, re.ASCII)
        name = call.name if plain or self._include_text else call.kind
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call.id,
            "turnfeed.tool.kind": call.kind,
            "turnfeed.tool.status": call.status,
            "process.exit.code": call.exit_code,
        }
        if self._include_text:
            for key, value in (("arguments", call.input), ("result", call.output)):
                if value is not None:
                    attributes[f"gen_ai.tool.call.{key}"] = value if type(value) is str else _json(value)
        return name, attributes, "" if call.status == "failed" else None

    def _span(
        self,
        trace: str,
        key: str,
        parent: str | None,
        start: int,
        end: int,
        subject: str,
        attributes: dict[str, Any],
        error: str | None,
    ) -> ReadableSpan:
        operation = attributes["gen_ai.operation.name"]
        attributes["error.type"] = None if error is None else "_OTHER"
        return ReadableSpan(
            f"{operation} {subject}",
            _context(trace, key),
            _context(trace, parent) if parent else None,
            self._resource,
            {name: value for name, value in attributes.items() if value is not None},
            kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            status=Status() if error is None else Status(StatusCode.ERROR, error or None),
            start_time=start * 10**6,
            end_time=max(start, end) * 10**6,
            instrumentation_scope=_SCOPE,
        )


def _chat(run: AgentRun, model: str, usage: Usage) -> tuple[str, dict[str, Any], None]:
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _provider(model, run.host),
        "gen_ai.conversation.id": run.thread,
        "gen_ai.request.model": model,
        **_usage(usage),
    }
    return model, attributes, None


def _usage(usage: Usage | None) -> dict[str, int]:
    if usage is None:
        return {}
    return {
        # In these conventions the input includes the cache.
        "gen_ai.usage.input_tokens": usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
    }


def _provider(model: str, host: str) -> str:
    return _PROVIDERS.get(model.partition("-")[0], host)


def _context(trace: str, key: str) -> SpanContext:
    span = int.from_bytes(sha256(key.encode()).digest()[:8])
    return SpanContext(int(trace[:32], 16), span, False, TraceFlags(TraceFlags.SAMPLED))


def _message(role: str, text: str, **more: str) -> str:
    content = text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + CUT
    return _json([{"role": role, "parts": [{"type": "text", "content": content}], **more}])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
