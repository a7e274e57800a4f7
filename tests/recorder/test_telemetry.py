"""The OTLP receiver, and when an agent's telemetry is ours to take."""

import gzip
import json
from contextlib import closing
from http.client import HTTPConnection

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from turnfeed.recorder import telemetry
from turnfeed.recorder.receiver import MAX_BODY, Receiver
from turnfeed.recorder.runtimes import Runtime

EXPORT = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"timeUnixNano": "5"}]}]}]}
PROTOBUF = ExportLogsServiceRequest(
    resource_logs=[{"scope_logs": [{"log_records": [{"time_unix_nano": 5}]}]}]
)
JSON = {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}


def post(body, headers, path="{secret}/v1/logs"):
    """The status, and what the receiver delivered."""
    delivered = []
    with Receiver(delivered.append) as receiver, closing(HTTPConnection(*receiver.server_address)) as client:
        client.request("POST", path.format(secret=receiver.secret), body, headers)
        return client.getresponse().status, delivered


@pytest.mark.parametrize("is_json", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("chunked", [False, True])
def test_every_encoding(is_json, compressed, chunked):
    body = json.dumps(EXPORT).encode() if is_json else PROTOBUF.SerializeToString()
    body = gzip.compress(body) if compressed else body
    headers = (JSON if is_json else {"Content-Type": "application/x-protobuf"}) | (GZIP if compressed else {})
    assert post(iter([body[:5], body[5:]]) if chunked else body, headers) == (200, [EXPORT])


@pytest.mark.parametrize(
    ("body", "headers", "path", "status"),
    [
        (None, JSON, "/v1/logs", 404),
        (None, JSON, "{secret}x/v1/logs", 404),
        (b"{}", JSON, "{secret}/v1/metrics", 200),
        (b"{", JSON, "{secret}/v1/logs", 400),
        (b"\xff\xff", {}, "{secret}/v1/traces", 400),
        (b"{}", JSON | GZIP, "{secret}/v1/logs", 400),
        (b"{}", {"Content-Encoding": "br"}, "{secret}/v1/logs", 415),
        (None, {"Content-Length": str(MAX_BODY + 1)}, "{secret}/v1/logs", 413),
        (b"%x\r\n" % (MAX_BODY + 1), {"Transfer-Encoding": "chunked"}, "{secret}/v1/logs", 413),
        pytest.param(gzip.compress(b" " * (MAX_BODY + 1)), GZIP, "{secret}/v1/logs", 413, id="inflates"),
    ],
)
def test_nothing_else_is_delivered(body, headers, path, status):
    assert post(body, headers, path) == (status, [])


@pytest.mark.parametrize(
    ("host", "variable", "file", "text"),
    [
        ("goose", "OTEL_EXPORTER_OTLP_ENDPOINT", None, None),
        ("goose", "OTEL_SDK_DISABLED", None, None),
        ("goose", None, ".config/goose/config.yaml", "a: 1\notel_exporter_otlp_endpoint: x"),
        ("gemini", "GEMINI_TELEMETRY_ENABLED", None, None),
        (
            "gemini",
            None,
            ".gemini/settings.json",
            '// mine\n{"telemetry": {"otlpHeaders": {}, "enabled": true}}',
        ),
        ("gemini", None, ".gemini/.env", "GEMINI_TELEMETRY_ENABLED=1"),
    ],
)
def test_the_user_s_own_arrangement_is_seen(home, host, variable, file, text):
    env = {"HOME": str(home)}
    assert telemetry.is_free(host, [host], env)
    if file:
        (home / file).parent.mkdir(parents=True)
        (home / file).write_text(text)
    assert not telemetry.is_free(host, [host], env | ({variable: "1"} if variable else {}))


@pytest.mark.parametrize("host", ["goose", "gemini"])
def test_the_user_s_other_settings_stay_and_ours_are_not_inherited(home, host):
    env = {
        "HOME": str(home),
        "OTEL_RESOURCE_ATTRIBUTES": "team=a,run_id=old",
        "http_proxy": "p",
        "NO_PROXY": "x",
    }
    env = telemetry.redirected(host, env, f"http://127.0.0.1:1{telemetry.PATH_PREFIX}secret", "new")
    assert (env["OTEL_RESOURCE_ATTRIBUTES"], env["NO_PROXY"]) == ("team=a,run_id=new", "x,127.0.0.1")
    assert telemetry.is_free(host, [host], telemetry.without_ours(env))


@pytest.mark.parametrize(
    ("command", "host"),
    [
        ("/opt/bin/goose acp", "goose"),
        ("npx -y @google/gemini-cli@0.72.0 --acp", "gemini"),
        ("node bundle/gemini.js --acp", "gemini"),
        ("mongoose --model gemini-2.5-pro", ""),
    ],
)
def test_a_command_shows_its_host(command, host):
    assert Runtime("", command.split(), {}, "").likely_host == host
