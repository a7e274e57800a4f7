"""A collector on loopback, built on opentelemetry-proto."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: dict = {}


class OtlpCollector(ThreadingHTTPServer):
    """It gives the `replies` first, and then `status`. It keeps only what it answers with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.replies, self.paths, self.bodies, self.times = [], [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def spans(self):
        exports = map(ExportTraceServiceRequest.FromString, list(self.bodies))
        return [s for e in exports for r in e.resource_spans for scope in r.scope_spans for s in scope.spans]


def attributes(span):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in span.attributes}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.times.append(time.time())
        reply = server.replies.pop(0) if server.replies else Reply(server.status)
        if reply is None:
            # Hang up without an answer.
            return
        if reply.status == 200:
            server.bodies.append(body)
        server.paths.append(self.path)
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/x-protobuf", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
