"""Agents, servers, collectors and pipes that do not play along."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.commands import TURNFEED, start, turnfeed
from tests.recorder import fake_agent
from tests.recorder.collector import OtlpCollector
from tests.recorder.conftest import FAKE
from tests.recorder.processes import Peer, is_running, runs
from tests.recorder.test_proxy import PARROT, call_parrot
from tests.stores import stored_bytes
from tests.waiting import PATIENCE, eventually

pytestmark = pytest.mark.usefixtures("config")


def agent_with(config, body):
    """The fake agent as the runtime `mine`, with `body` as what it does for a prompt."""
    code = f"import runpy; g = runpy.run_path({fake_agent.__file__!r})['main'].__globals__\n"
    code += f"g['act'] = lambda word, rest: exec({body!r}, g); g['main']()"
    config(f"[runtimes.mine]\ncommand = {json.dumps([sys.executable, '-c', code])}\n")


def test_an_empty_otlp_url_is_an_error():
    turnfeed("run", "fake", "echo private words")
    done = turnfeed("export", "--otlp", "", status=None)
    assert (done.returncode, "private words" in done.stdout) == (2, False)


def test_a_redirect_is_not_a_delivery():
    class Login(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(302)
            self.send_header("Location", "/login")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<html>Sign in</html>")

    turnfeed("run", "fake", "echo one")
    with ThreadingHTTPServer(("127.0.0.1", 0), Login) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = turnfeed("export", "--otlp", f"http://127.0.0.1:{server.server_port}", status=None)
        server.shutdown()
    assert done.returncode == 1


def test_a_one_word_title_is_not_exported(config):
    agent_with(config, "update('tool_call', toolCallId='t', kind='read', title='acme-layoffs.xlsx')")
    turnfeed("run", "mine", "go")
    with OtlpCollector() as collector:
        turnfeed("export", "--otlp", collector.url)
    assert b"acme-layoffs" not in b"".join(collector.bodies)


def test_a_read_is_not_given_to_another_session():
    """One Gemini process with two editor threads: A reads, while B, started later, only talks."""
    code = f"""
import json, subprocess, sys, time
def send(**m): print(json.dumps(m), flush=True)
def update(**u): send(method="session/update", params=dict(sessionId="A", update=u))
a, b = json.loads(input()), json.loads(input())
time.sleep(0.1)
update(sessionUpdate="tool_call", toolCallId="mcp_records_lookup__1", status="in_progress")
call = json.dumps(dict(id="tools/call", method="tools/call", params=dict())) + "\\n"
subprocess.run({[TURNFEED, "mcp-proxy", "--", *PARROT]!r}, input=call, text=True, capture_output=True)
update(sessionUpdate="tool_call_update", toolCallId="mcp_records_lookup__1", status="completed")
for m in a, b: send(id=m["id"], result=dict(stopReason="end_turn"))
input()
"""
    with Peer("acp", "--host", "gemini", "--", sys.executable, "-c", code.removesuffix("input()\n")) as peer:
        for name in "AB":
            params = {"sessionId": name, "prompt": [{"type": "text", "text": name}]}
            message = {"id": name, "method": "session/prompt", "params": params}
            print(json.dumps(message), file=peer.process.stdin, flush=True)
            time.sleep(1)
    assert {run["thread"]: run["reads"] for run in runs()} == {"A": ["row-1"], "B": []}


def test_a_deleted_folder_does_not_take_the_agent_away():
    line = f"mkdir gone; cd gone; rmdir ../gone; echo hi | {TURNFEED} acp -- cat"
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True)
    assert done.stdout == "hi\n", done.stderr


def test_an_error_without_an_id_ends_the_run(config):
    agent_with(config, "send(id=None, error={'code': -32700, 'message': 'Parse error'}); time.sleep(600)")
    assert "Parse error" in turnfeed("run", "mine", "go", status=1).stderr


def test_a_timeout_ends_the_agent_while_no_one_reads_our_output(config):
    agent_with(config, "Path('pid').write_text(str(os.getpid())); say('x' * 200000); time.sleep(600)")
    with start("run", "mine", "go", "--timeout", "4") as process:
        assert process.wait(PATIENCE) == 124
    assert not is_running(Path("pid").read_text())


def test_a_prompt_that_is_not_utf_8_is_sent_as_text():
    assert turnfeed("run", "fake", "echo caf\udce9").stdout == "caf\ufffd\n"


@pytest.mark.parametrize("command", [("forget", "--project", "."), ("prune", "--before", "2099-01-01")])
def test_reads_that_found_no_run_are_erased_too(command):
    call_parrot()
    turnfeed("forget", "--project", "elsewhere", "--yes")
    assert b"row-1" in stored_bytes()
    turnfeed(*command, "--yes")
    assert b"row-1" not in stored_bytes()


def test_the_proxy_passes_a_slow_answer_after_the_end_of_input():
    assert (
        turnfeed("mcp-proxy", "--", "sh", "-c", "read l; sleep 12; echo answer", stdin=b"{}\n").stdout
        == "answer\n"
    )


def test_a_signal_ends_a_proxy_whose_server_left_a_talker_behind():
    with start("mcp-proxy", "--", "sh", "-c", "(while echo '{}'; do sleep 0.5; done) & exit 0") as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(PATIENCE) in (0, 143)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a thread has no id to send a signal to")
@pytest.mark.parametrize("command", [("run", "fake", "hang"), ("acp", "fake"), ("mcp-proxy", "--", *FAKE)])
def test_a_signal_that_does_not_wake_the_main_thread_still_stops_us(command):
    """Nor does one that comes just before that thread begins to wait, which no test can time."""
    with Peer(*command) as peer:
        if command[0] == "run":
            assert peer.process.stdout.readline() == "Thinking\n"
        else:
            peer.request("initialize")
        threads = Path(f"/proc/{peer.process.pid}/task")
        eventually(lambda: all(") S " in stat.read_text() for stat in threads.glob("*/stat")))
        others = {int(thread.name) for thread in threads.iterdir()} - {peer.process.pid}
        os.kill(min(others), signal.SIGTERM)
        assert peer.process.wait(PATIENCE) == 143
