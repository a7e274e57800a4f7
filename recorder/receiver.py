"""An OTLP/HTTP receiver on loopback, for one launch of one agent."""

import json
import secrets
import zlib
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ..hosts.fields import mapping
from .pipes import in_background
from .telemetry import PATH_PREFIX
lazy from ..model.saved import Json

MAX_BODY = 16 * 2**20

_SIGNALS: dict[str, type[Message] | None] = {
    "v1/traces": ExportTraceServiceRequest,
    "v1/logs": ExportLogsServiceRequest,
    "v1/metrics": None,
}


class Receiver(ThreadingTCPServer):
    """`deliver` gets each export in OTLP's JSON form, on another thread, before the agent is answered."""

    daemon_threads = True

    def __init__(self, deliver: Callable[[Json], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.deliver = deliver
        # Any user of the machine can reach the port.
        self.secret = f"{PATH_PREFIX}{secrets.token_urlsafe(24)}"
        self.url = f"http://127.0.0.1:{self.server_address[1]}{self.secret}"
        # Not serve_forever, which would wake an idle editor's recorder twice a second.
        in_background(self._serve)

    def handle_error(self, request: object, client_address: object) -> None:
        """An agent hangs up as it exits. The default prints a traceback."""

    def _serve(self) -> None:
        while self.fileno() >= 0:
            try:
                self.handle_request()
            except OSError, ValueError:
                return  # It was closed meanwhile.


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus) -> None:
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    protocol_version = "HTTP/1.1"
    timeout = 30

    def do_POST(self) -> None:
        is_json = self.headers.get_content_type() == "application/json"
        try:
            self._receive(is_json)
            status = HTTPStatus.OK
        except _Refusal as refusal:
            status = refusal.status
        except ValueError, RecursionError, DecodeError, zlib.error:
            status = HTTPStatus.BAD_REQUEST
        body = b"{}" if is_json else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if is_json else "application/x-protobuf")
        self.send_header("Content-Length", str(len(body)))
        # A kept connection could time out here just as the agent sends on it.
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Our stderr is the agent's."""

    def _receive(self, is_json: bool) -> None:
        length = len(self.server.secret)
        secret, signal = self.path[:length], self.path[length:].removeprefix("/")
        if not secrets.compare_digest(secret.encode(), self.server.secret.encode()) or signal not in _SIGNALS:
            raise _Refusal(HTTPStatus.NOT_FOUND)
        body = self._decompressed(self._body())
        if request := _SIGNALS[signal]:
            self.server.deliver(
                mapping(json.loads(body)) if is_json else MessageToDict(request.FromString(body))
            )

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)), MAX_BODY)
        body = bytearray()
        while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
            body += self._read(size, MAX_BODY - len(body))
            self.rfile.readline(2)
        self.rfile.readline(1024)
        return bytes(body)

    def _read(self, size: int, room: int) -> bytes:
        if not 0 <= size <= room:
            raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return self.rfile.read(size)

    def _decompressed(self, body: bytes) -> bytes:
        encoding = self.headers.get("Content-Encoding", "identity").lower()
        if encoding == "gzip":
            body = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(body, MAX_BODY + 1)
        elif encoding != "identity":
            raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        if len(body) > MAX_BODY:
            raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return body
