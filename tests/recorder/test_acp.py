"""`turnfeed acp`, between an editor and an agent that misbehaves."""

import asyncio
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.commands import TURNFEED, json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.recorder.conftest import FAKE
from tests.recorder.editor import editor
from tests.recorder.fake_agent import SESSION
from tests.recorder.processes import (
    PATIENCE,
    Peer,
    await_no_stray,
    eventually,
    locked_store,
    logged_failures,
    runs,
)
from tests.stores import stored_bytes

pytestmark = pytest.mark.usefixtures("config")


class Acp(Peer):
    def __init__(self, *arguments, **options):
        super().__init__("acp", *(arguments or ["fake"]), **options)
        self.request("initialize", protocolVersion=1)
        self.request("session/new", cwd=os.getcwd(), mcpServers=[])

    def ask(self, text, wait=True):
        prompt = {"sessionId": SESSION, "prompt": [{"type": "text", "text": text}]}
        return (self.request if wait else self.send)("session/prompt", **prompt)


@pytest.mark.parametrize("command", ["acp", "mcp-proxy"])
def test_every_byte_and_the_exit_status_pass(command):
    data = b'{"method":"_x" , "id":1}\r\n\xff\0\n\n' + os.urandom(2**20) + b"no newline"
    child = ["sh", "-c", "cat; echo words >&2; exit 5"]
    done = subprocess.run(
        [TURNFEED, command, "--", *child], input=data, capture_output=True, timeout=PATIENCE
    )
    assert (done.returncode, done.stderr) == (5, b"words\n")
    assert done.stdout == data


def test_the_official_client_s_prompts_become_runs(project):
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "topic"], check=True)

    async def converse():
        async with editor("fake") as client:
            return [await client.ask(text) for text in ("echo one", "echo one", "permit edit")]

    assert asyncio.run(converse()) == ["end_turn"] * 3
    recorded = runs()
    assert [(run["host"], run["thread"], run["assistant"], run["usage"]) for run in recorded] == [
        ("fake", SESSION, answer, None) for answer in ("one", "one", "allow_once")
    ]
    assert {(run["repo"], run["branch"], run["cost_usd"]) for run in recorded} == {
        (str(project), "topic", None)
    }
    assert json.loads(turnfeed("observer-read", "--project", project, "--json").stdout)["turns"] == []


@pytest.mark.parametrize("prompt", ["garbage", "big 50"])
def test_garbage_or_a_huge_message_leaves_an_intact_run(prompt):
    with Acp() as agent:
        agent.ask(prompt, wait=False)
        output = agent.process.stdout.buffer
        assert any(b"end_turn" in line for line in output)
    [run] = runs()
    assert (run["status"], run["assistant"]) == ("completed", "Intact.")
    assert all(call["truncated"] for call in run["tool_calls"])


def test_a_message_over_the_limit_is_passed_on_and_logged():
    with Acp() as agent:
        agent.ask("big 70")
    assert [(run["assistant"], run["tool_calls"]) for run in runs()] == [("Intact.", [])]
    assert logged_failures() == ["a message over 64 MiB was passed on unread"]


def test_an_agent_that_dies_leaves_a_failed_run_and_no_process():
    with Acp() as agent:
        agent.ask("die", wait=False)
        assert agent.process.wait(PATIENCE) == 7
    [run] = runs()
    assert (run["status"], run["assistant"]) == ("failed", "So far") and "status 7" in run["error"]
    await_no_stray()


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM, signal.SIGKILL])
def test_an_agent_that_hangs_goes_with_its_editor(ending):
    with Acp() as agent:
        agent.ask("hang", wait=False)
        assert "Thinking" in agent.process.stdout.readline()
        eventually(runs)
        if ending != "end of input":
            agent.process.send_signal(ending)
    await_no_stray()
    reason = "host_exited" if ending == signal.SIGKILL else "cancelled"
    assert [(run["status"], run["stop_reason"], run["user"]) for run in runs()] == [
        ("interrupted", reason, "hang")
    ]


def test_a_locked_store_holds_up_no_message_and_loses_no_run():
    with Acp() as agent, locked_store():
        assert [agent.ask(f"echo {n}")["stopReason"] for n in range(30)] == ["end_turn"] * 30
    assert [
        event["run"]["assistant"] for event in json_lines("follow", "--json", "--from-start", "--no-wait")
    ] == [str(n) for n in range(30)]


def test_a_store_that_cannot_be_used_is_reported(home):
    (home / "store").write_text("a file")
    with Acp() as agent:
        assert agent.ask("echo hi")["stopReason"] == "end_turn"
    assert agent.process.returncode == 0 and "the store's folder is a file" in agent.stderr


def test_a_broken_config_stores_no_text_until_it_is_mended(config):
    config("mistake = 1")
    with Acp("--", *FAKE) as agent:
        agent.ask("echo private words")
        assert "unknown key mistake" in eventually(logged_failures)[0]
        assert b"private words" not in stored_bytes()
        config()
    assert [run["assistant"] for run in runs()] == ["private words"]


def test_a_broken_config_still_starts_a_built_in_agent(config, home, monkeypatch):
    config("mistake = 1")
    (home / "goose").write_text('#!/bin/sh\necho "$@"\n')
    (home / "goose").chmod(0o700)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    done = turnfeed("acp", "goose", "--", "--more")
    assert done.stdout == "acp --more\n" and "unknown key mistake" in done.stderr


@pytest.mark.parametrize("how", ["excluded", "disabled"])
def test_what_must_not_be_stored_is_not(config, project, how):
    config(f'exclude = ["{project}"]' if how == "excluded" else "")
    with Acp(env={"TURNFEED_DISABLE": "1" if how == "disabled" else ""}) as agent:
        agent.ask("echo private words")
    assert runs() == [] and b"private words" not in stored_bytes()


def test_secrets_are_redacted_and_a_forgotten_open_run_stays_so():
    key = "sk-ant-" + "a1" * 20
    with Acp() as agent:
        agent.ask(f"echo {key}")
        agent.ask("hang private words", wait=False)
        eventually(lambda: len(runs()) == 2)
        turnfeed("forget", "--run", runs()[1]["id"], "--yes")
        agent.process.terminate()
    assert [run["assistant"] for run in runs()] == ["[REDACTED]"]
    assert key.encode() not in stored_bytes() and b"private words" not in stored_bytes()


def test_late_telemetry_replaces_acp_s_partial_usage():
    def usage():
        return [(run["usage"]["input_tokens"], run["usage_partial"]) for run in runs() if run["usage"]]

    with Acp("--host", "goose", "--", *FAKE) as agent:
        agent.ask("metered")
        assert eventually(usage) == [(200, True)]
        agent.request("_export")
    assert usage() == [(300, False)]
    assert len(json_lines("follow", "--json", "--from-start", "--no-wait")) == 1


def test_two_goose_homes_give_the_same_session_id(home, monkeypatch):
    for folder in ("one", "one", "two"):
        (home / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(home / folder)
        with Acp(env={"AGENT_NAME": "goose"}) as agent:
            agent.ask("echo hi")
    assert [(run["host"], run["thread"], Path(run["project"]).name) for run in runs()] == [
        ("goose", SESSION, folder) for folder in ("one", "one", "two")
    ]


@pytest.mark.parametrize("name", ["claude-agent-acp", "codex-acp"])
def test_a_host_that_keeps_no_file_is_recorded_from_acp(name):
    with Acp(env={"AGENT_NAME": name}) as agent:
        agent.ask("metered Hello.")
        [run] = eventually(runs)
    assert (run["host"], run["assistant"], run["usage"]["input_tokens"]) == (
        name.split("-")[0],
        "Hello.",
        200,
    )


def test_claude_s_turn_is_ended_only_once_its_answer_is_in_the_transcript(project):
    transcript = Claude(project, SESSION, clock=time.time)
    with Acp(env={"AGENT_NAME": "claude-agent-acp"}) as agent:
        agent.ask("permit edit", wait=False)
        assert any("request_permission" in line for line in agent.process.stdout)
        eventually(lambda: Path(os.environ["TURNFEED_HOME"]).exists())
        transcript.ask("permit edit")
        transcript.reply([{"type": "text", "text": "An earlier message."}], None)
        assert eventually(lambda: [run for run in runs() if run["run_id"]])
        answer = {"id": 0, "result": {"outcome": {"optionId": "The answer."}}}
        print(json.dumps(answer), file=agent.process.stdin, flush=True)
        assert any("end_turn" in line for line in agent.process.stdout)
        transcript.answer("The answer.")
        [run] = eventually(lambda: [run for run in runs() if run["status"] != "open"])
    assert (run["assistant"], run["usage"]["input_tokens"]) == ("The answer.", 20)
    assert runs() == [run]


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_host_that_is_killed_leaves_its_own_turn_failed(project, host):
    file = host(project, SESSION, clock=time.time)
    with Acp("--host", host.__name__.lower(), "--", *FAKE) as agent:
        agent.ask("hang", wait=False)
        assert "Thinking" in agent.process.stdout.readline()
        file.ask("hang")
        os.kill(int(Path("pids").read_text().split()[0]), signal.SIGKILL)
        agent.process.wait(PATIENCE)
    file.turn("later", "Yes.")
    killed, later = runs()
    assert (killed["user"], killed["status"], killed["usage"]) == ("hang", "failed", None)
    assert killed["run_id"] and (later["assistant"], later["run_id"]) == ("Yes.", None)


def test_a_disabled_launch_hides_the_host_s_own_file(project):
    with Acp(env={"AGENT_NAME": "claude-agent-acp", "TURNFEED_DISABLE": "1"}) as agent:
        agent.ask("echo hi")
    Claude(project, SESSION).turn("echo hi", "hi")
    assert runs() == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "name a runtime"),
        (["nobody"], 2, "goose, gemini, codex, claude, opencode, fake"),
        (["codex"], 1, "npm install -g @agentclientprotocol/codex-acp"),
        (["--", "no-such-program"], 1, "cannot find the program 'no-such-program'"),
        (["--", "/"], 1, "cannot start '/'"),
    ],
)
def test_bad_input(arguments, status, message):
    assert message in turnfeed("acp", *arguments, status=status, env={"PATH": "/nowhere"}).stderr


@pytest.mark.parametrize("host", ["goose", "gemini", "codex", "claude"])
def test_an_editor_may_start_us_in_a_deleted_folder(home, project, host):
    project.rmdir()
    with Peer("acp", "--host", host, "--", *FAKE) as agent:
        agent.request("initialize", protocolVersion=1)
        agent.request("session/new", cwd=str(home), mcpServers=[])
        agent.request("session/prompt", sessionId=SESSION, prompt=[{"type": "text", "text": "echo hi"}])
    assert [(run["project"], run["assistant"]) for run in runs()] == [(str(home), "hi")]
    assert logged_failures() == []
