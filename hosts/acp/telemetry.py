"""Usage records out of an OTLP export, given in its JSON form.

The same tokens repeat in parent spans, other events and metrics, so each agent has one kind of record
that counts. Nothing else is kept.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...model.draft import Request
from ..fields import count, label, mapping, mappings
from ..gemini.messages import counted_request
lazy from ...model.saved import Json


class UsageRecord(NamedTuple):
    session: str
    request: Request
    # False for a request that the agent leaves out of the usage that it reports over ACP.
    main: bool
    # True for one that the agent's own files leave out, such as the request that chooses a model.
    is_aside: bool = False


def usage_records(export: Json, launch: str) -> list[UsageRecord]:
    spans = _items(export, launch, "Spans", "spans")
    logs = _items(export, launch, "Logs", "logRecords")
    found = [_goose(span, launch) for span in spans] + [_gemini(log, launch) for log in logs]
    return [record for record in found if record and not record.request.is_empty]


def _goose(span: Json, launch: str) -> UsageRecord | None:
    if span.get("name") != "stream_response_from_provider":
        return None
    values = _attributes(span)
    input, output, read, write, reasoning = (
        count(_integer(values.get(f"gen_ai.usage.{name}_tokens")))
        for name in ("input", "output", "cache_read.input", "cache_creation.input", "reasoning.output")
    )
    request = Request(
        f"{launch}:{label(span.get('spanId'))}",
        label(values.get("gen_ai.response.model")) or label(values.get("gen_ai.request.model")),
        _milliseconds(span.get("startTimeUnixNano")),
        input=max(input - read - write, 0),
        output=output,
        cache_read=read,
        cache_write=write,
        reasoning=reasoning,
    )
    return UsageRecord(label(values.get("session.id")), request, True)


def _gemini(log: Json, launch: str) -> UsageRecord | None:
    values = _attributes(log)
    if values.get("event.name") != "gemini_cli.api_response":
        return None
    kinds = ("input", "output", "cached_content", "thoughts", "tool")
    counts = [count(_integer(values.get(f"{kind}_token_count"))) for kind in kinds]
    session, at = label(values.get("session.id")), _milliseconds(log.get("timeUnixNano"))
    # A log record has no id, and an exporter may send it again.
    key = f"{launch}:{session}:{at}:{counts[0]}:{counts[1]}"
    request = counted_request(key, label(values.get("model")), at, counts)
    role = values.get("role", "main")
    return UsageRecord(session, request, role == "main", is_aside=role not in ("main", "subagent"))


def _items(export: Json, launch: str, signal: str, key: str) -> Iterator[Json]:
    for resource in mappings(export.get(f"resource{signal}")):
        if _attributes(mapping(resource.get("resource"))).get("run_id", launch) == launch:
            for scope in mappings(resource.get(f"scope{signal}")):
                yield from mappings(scope.get(key))


def _attributes(item: Json) -> Json:
    return {
        label(attribute.get("key")): next(iter(mapping(attribute.get("value")).values()), None)
        for attribute in mappings(item.get("attributes"))
    }


def _integer(value: object) -> int:
    """A 64-bit integer may come as a number or as a string."""
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) <= 19 else 0


def _milliseconds(nanoseconds: object) -> int | None:
    return _integer(nanoseconds) // 10**6 or None
