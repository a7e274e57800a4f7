"""Sends spans to an OTLP/HTTP collector, and reads its answers as the OTLP specification says.

The official exporter sends, and retries until its timeout. It reports only success or failure, and counts
a redirect or a rejection of every span as a success. So the answer is taken from its HTTP session, and
the cause of there being none from its log.
"""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

import requests
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import ReadableSpan
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from ..model.errors import TurnfeedError, UsageError

# With the limit on each text, this keeps a request within what collectors accept.
_BATCH_SPANS = 128
_RETRYABLE = (429, 502, 503, 504)
# These fault the batch. Any other status faults the address, the login or the collector.
_BAD_DATA = (400, 413)
_MAX_REMARK = 500


class SendError(TurnfeedError):
    """The collector did not take a batch, and would take no other."""


class Unavailable(SendError):
    """The collector may take the batch later. `retry_after` is the seconds that it asked for, or 0."""

    def __init__(self, cause: str, where: str, retry_after: float = 0) -> None:
        super().__init__(cause, where)
        self.retry_after = retry_after


class Delivery(NamedTuple):
    """Rejected spans must not be sent again. `remarks` are the collector's reasons and warnings."""

    spans: int
    rejected: int
    remarks: list[str]

    def complaint(self) -> str | None:
        said = "; ".join(self.remarks)
        if self.rejected:
            return (
                f"the collector rejected {self.rejected} of {self.spans} spans: {said or 'no reason given'}"
            )
        return f"the collector warns: {said}" if said else None


class Collector(logging.Handler):
    def __init__(self, url: str) -> None:
        super().__init__(logging.WARNING)
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise UsageError("--otlp takes the URL of an OTLP/HTTP collector, such as http://localhost:4318")
        path = parts.path.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        self.url = parts._replace(path=path).geturl()
        # Without a password or a query, which may hold a key.
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._logged: list[str] = []
        self._answers: list[requests.Response] = []
        logging.getLogger("opentelemetry").addHandler(self)
        session = requests.Session()
        session.hooks["response"].append(lambda answer, **_: self._answers.append(answer))
        self._exporter = OTLPSpanExporter(endpoint=self.url, session=session)

    def emit(self, record: logging.LogRecord) -> None:
        self._logged.append(record.getMessage())

    def send(self, spans: Iterable[ReadableSpan]) -> Delivery:
        """A rejected batch holds up no other. Any other failure raises SendError."""
        rest, batches = iter(spans), []
        while batch := list(islice(rest, _BATCH_SPANS)):
            batches.append(self._send_batch(batch))
        remarks = dict.fromkeys(remark for sent in batches for remark in sent.remarks if remark)
        return Delivery(
            sum(sent.spans for sent in batches), sum(sent.rejected for sent in batches), list(remarks)
        )

    def _send_batch(self, batch: list[ReadableSpan]) -> Delivery:
        answer = self._export(batch)
        status = answer.status_code
        if 200 <= status < 300:
            outcome = _body(answer, ExportTraceServiceResponse()).partial_success
            return Delivery(len(batch), outcome.rejected_spans, [_shortened(outcome.error_message)])
        reason = f"it answered {status}"
        if message := _body(answer, Status()).message:
            reason += f" ({_shortened(message)})"
        if status in _BAD_DATA:
            return Delivery(len(batch), len(batch), [reason])
        cause = f"the collector did not take the runs: {reason}"
        if status in _RETRYABLE:
            wait = _retry_after(answer)
            raise Unavailable(f"{cause}, and asks to wait {wait:.0f} s" if wait else cause, self._shown, wait)
        if status < 400:
            cause += ", a redirect; does it need a login, or https?"
        raise SendError(cause, self._shown)

    def _export(self, batch: list[ReadableSpan]) -> requests.Response:
        """The answer to the exporter's last attempt that got one."""
        self._logged.clear()
        self._answers.clear()
        self._exporter.export(batch)
        if not self._answers:
            cause = _shortened(next(iter(self._logged), "no cause was given"))
            raise Unavailable(f"the collector did not take the runs: {cause}", self._shown)
        return self._answers[-1]


def _body[Body: Message](answer: requests.Response, empty: Body) -> Body:
    """Some collectors answer in JSON, and a proxy in HTML. What cannot be read says nothing."""
    kind = answer.headers.get("Content-Type", "")
    with suppress(DecodeError, json_format.ParseError, requests.RequestException, RuntimeError):
        if "json" in kind:
            json_format.Parse(answer.text, empty, ignore_unknown_fields=True)
        elif not kind.startswith("text/"):
            empty.ParseFromString(answer.content)
    return empty


def _retry_after(answer: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(answer.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0


def _shortened(text: str) -> str:
    """It may repeat the URL, whose query may hold a key."""
    return re.sub(r"\?\S+", "", text)[:_MAX_REMARK]
