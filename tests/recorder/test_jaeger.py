"""`turnfeed export --otlp` into a real backend, where Jaeger 1's `jaeger-all-in-one` is on the PATH."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from urllib.request import urlopen

import pytest

from tests.commands import turnfeed
from tests.conftest import OUTER_ENVIRONMENT
from tests.hosts import Claude
from tests.recorder.processes import eventually, runs

JAEGER = shutil.which("jaeger-all-in-one", path=OUTER_ENVIRONMENT.get("PATH"))
LISTENERS = (
    "collector.otlp.http.host-port",
    "query.http-server.host-port",
    "query.grpc-server.host-port",
    "collector.otlp.grpc.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "admin.http.host-port",
)


@pytest.fixture
def jaeger():
    """The URLs of its OTLP receiver and of its query API."""
    if not JAEGER:
        pytest.skip("jaeger-all-in-one is not on the PATH")
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in LISTENERS]
        addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in free]
    options = [f"--{name}={address}" for name, address in zip(LISTENERS, addresses, strict=True)]
    # Older releases also start an agent, by default on every interface.
    usage = subprocess.run([JAEGER, "--help"], capture_output=True, text=True).stdout
    agent = re.findall(r"--(?:processor\S+server-host-port|http-server\.host-port)", usage)
    options += [f"{name}=127.0.0.1:0" for name in agent]
    with subprocess.Popen([JAEGER, *options], stderr=subprocess.DEVNULL) as process:
        try:
            yield [f"http://{address}" for address in addresses[:2]]
        finally:
            process.kill()


def fetch(url):
    try:
        with urlopen(url) as response:
            return json.load(response)
    except OSError:
        return None


def test_a_run_can_be_found_by_its_id(jaeger, project):
    collector, query = jaeger
    transcript = Claude(project)
    transcript.ask("hello")
    transcript.tool("Bash", {"command": "ls"}, "")
    transcript.answer("Hi.")
    transcript.summary()
    eventually(lambda: fetch(f"{query}/api/services"))
    turnfeed("export", "--otlp", collector)

    def whole_trace():
        found = fetch(f"{query}/api/traces/{runs()[0]['id'][:32]}")
        return found and len(found["data"][0]["spans"]) == 4 and found["data"][0]

    trace = eventually(whole_trace)
    [root] = [span for span in trace["spans"] if not span["references"]]
    assert root["operationName"] == "invoke_agent claude"
    assert {tag["key"]: tag["value"] for tag in root["tags"]}["gen_ai.usage.output_tokens"] == 10
    assert [process["serviceName"] for process in trace["processes"].values()] == ["turnfeed"]
