"""goose, Gemini CLI, OpenCode, and Codex and Claude under their adapters, against a scripted model."""

import asyncio
import json
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from tests.commands import TURNFEED, json_lines, start, turnfeed
from tests.real_hosts import hosts
from tests.real_hosts.scripted_model import Call, Reply, ScriptedModel
from tests.recorder import records_server
from tests.recorder.agents import AGENTS
from tests.recorder.collector import OtlpCollector
from tests.recorder.editor import editor
from tests.recorder.processes import Peer, runs
from tests.waiting import PATIENCE

pytestmark = pytest.mark.real_host


@pytest.fixture(params=AGENTS)
def agent(request, project, monkeypatch):
    with ScriptedModel() as model:
        yield AGENTS[request.param](model, project, monkeypatch)


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def run(agent, *options, status=0):
    [printed] = json_lines("run", agent.name, "Please do it", "--json", *options, status=status)
    assert runs() == [printed]
    assert (printed["host"], printed["user"]) == (agent.name, "Please do it")
    assert printed["project"] == str(agent.project)
    assert printed["run_id"]
    return printed


def test_a_granted_call_and_a_read(agent):
    agent.model.script(agent.shell("touch made.txt"), *agent.lookup, "All done.")
    # A server that is slow to start, which the prompt has to wait for.
    server = (
        f"records=sh -c 'sleep 3; exec \"$@\"' sh {shlex.join([sys.executable, records_server.__file__])}"
    )
    recorded = run(agent, "--allow", "execute,mcp", "--mcp", server)
    assert (agent.project / "made.txt").exists()
    assert (recorded["status"], recorded["assistant"]) == ("completed", "All done.")
    assert recorded["stop_reason"] == "end_turn"
    shell, lookup = recorded["tool_calls"]
    assert (shell["kind"], shell["status"]) == ("execute", "completed")
    assert "touch made.txt" in json.dumps(shell["input"])
    assert "lookup" in lookup["name"] and "a_1" in lookup["output"]
    assert recorded["reads"] == ["a_1", "a_2"]
    assert runs("--read", "a_2") == [recorded]
    assert (recorded["usage"], recorded["usage_partial"]) == (agent.served(), False)
    assert recorded["cost_usd"] > 0


def test_a_refused_call(agent):
    agent.model.script(agent.shell("touch made.txt"), "I may not.")
    # These take a refusal as a reason to stop.
    stops = agent.name in ("codex", "opencode")
    recorded = run(agent, "--allow", "read", status=3 if stops else 0)
    assert not (agent.project / "made.txt").exists()
    assert recorded["status"] == ("interrupted" if stops else "completed")
    assert [call["status"] for call in recorded["tool_calls"]] == ["failed"]
    assert recorded["usage"] == agent.served()


def test_a_model_error(agent):
    agent.model.script(agent.shell("touch made.txt"), Reply("scripted failure", status=400))
    recorded = run(agent, "--allow", "all", status=1)
    assert (recorded["status"], recorded["assistant"]) == ("failed", "")
    assert "scripted failure" in recorded["error"]
    assert recorded["usage"] == agent.served()


def test_ctrl_c_cancels(agent):
    agent.model.script(agent.shell("touch made.txt"), Reply("Half of it\n", hold=threading.Event()))
    with start("run", agent.name, "Please do it", "--allow", "all") as process:
        assert process.stdout.readline() == "Half of it\n"
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=PATIENCE)
    assert process.returncode == 130
    [recorded] = runs()
    assert recorded["status"] == "interrupted"
    expected = agent.served(slice(1))
    if agent.name == "claude":
        # Only Anthropic's API gives the input tokens before the stream has ended.
        expected = agent.served() | {"output_tokens": expected["output_tokens"] + 1}
    assert recorded["usage"] == expected


def test_an_editor_s_turns_reach_follow_once_with_their_tokens(agent):
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()

    def event(number):
        follow = ("follow", "--json", "--after", cursor, "--limit", number, "--timeout", PATIENCE)
        return json_lines(*follow)[-1]["run"]

    async def converse():
        async with editor(agent.name) as first:
            agent.model.script(agent.shell("touch made.txt"), "One.")
            assert await first.ask("first") == "end_turn"
            # The agent is still running, so no exit has flushed or closed anything.
            followed = await asyncio.to_thread(event, 1)
            assert (followed["assistant"], followed["usage"]) == ("One.", agent.served())
        async with editor(agent.name, session=first.session) as second:
            agent.model.script("Two.")
            await second.ask("second")
        return first.session

    session = asyncio.run(converse())
    assert [(r["thread"], r["user"], r["assistant"], len(r["tool_calls"]), r["usage"]) for r in runs()] == [
        (session, "first", "One.", 1, agent.served(slice(2))),
        (session, "second", "Two.", 0, agent.served(slice(2, None))),
    ]
    assert len(json_lines("follow", "--json", "--after", cursor, "--no-wait")) == 2


@only("codex", "claude")
def test_protocol_v2(agent):
    agent.model.script("In v2.")
    with Peer("acp", agent.name, stderr=subprocess.DEVNULL) as peer:
        greeting = peer.request(
            "initialize", protocolVersion=2, capabilities={}, info={"name": "t", "version": "1"}
        )
        assert greeting["protocolVersion"] == 2
        session = peer.request("session/new", cwd=str(agent.project), mcpServers=[])["sessionId"]
        peer.send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "hello"}])
        assert any('"stopReason":"end_turn"' in line for line in peer.process.stdout)
    [recorded] = runs()
    assert (recorded["status"], recorded["assistant"]) == ("completed", "In v2.")
    assert recorded["run_id"] and recorded["usage"] == agent.served()


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_proxy_finds_a_plain_thread_s_run(name, project, monkeypatch):
    proxy = ["mcp-proxy", "--", sys.executable, records_server.__file__]
    with ScriptedModel() as model:
        if name == "claude":
            host = hosts.Claude(model, project, monkeypatch)
            servers = json.dumps({"mcpServers": {"records": {"command": TURNFEED, "args": proxy}}})
            arguments = ["--mcp-config", servers, "--allowedTools", "mcp__records"]
        else:
            host = hosts.Codex(model, project, monkeypatch)
            server = f'command = "{TURNFEED}", args = {json.dumps(proxy)}, required = true'
            patient = f'default_tools_approval_mode = "approve", startup_timeout_sec = {PATIENCE}'
            arguments = ["-c", f"mcp_servers.records={{{server}, {patient}}}"]
        host.ask("Look it up", *AGENTS[name].lookup, "Found.", args=arguments)
    assert [(run["reads"], run["run_id"]) for run in runs()] == [(["a_1", "a_2"], None)]


@only("claude")
def test_hooks_files_and_acp_give_one_run(agent):
    turnfeed("install", "--host", "claude")
    agent.model.script("Once.")
    recorded = run(agent)
    assert recorded["usage"] == agent.served()
    [turn] = json.loads(turnfeed("observer-read", "--project", agent.project, "--json").stdout)["turns"]
    assert turn["source_sha256"] == recorded["id"]


@only("claude", "codex")
def test_the_agent_s_own_config_folder_is_found(agent, home, monkeypatch):
    folder = home / "elsewhere"
    (home / ".codex").rename(folder) if agent.name == "codex" else folder.mkdir()
    variables = f'{{CLAUDE_CONFIG_DIR = "{folder}", CODEX_HOME = "{folder}"}}'
    (home / "config.toml").write_text(
        f'[runtimes.{agent.name}]\ncommand = ["{agent.program_name}"]\nenv = {variables}\n'
    )
    monkeypatch.setenv("TURNFEED_CONFIG", str(home / "config.toml"))
    agent.model.script("Once.")
    recorded = run(agent)
    turnfeed("import", folder)
    assert runs() == [recorded]


@only("goose")
def test_a_goose_sub_agent_s_tokens_go_to_its_prompt(agent):
    agent.model.script(Call("delegate", {"instructions": "Look."}), "Looked.", "It looked.")
    recorded = run(agent, "--allow", "all")
    assert (recorded["assistant"], recorded["usage"]) == ("It looked.", agent.served())


@only("goose", "claude")
def test_an_agent_that_would_not_ask_is_made_to_for_that_run_alone(agent, home, monkeypatch):
    monkeypatch.delenv("GOOSE_MODE", raising=False)
    (home / ".claude" / "settings.json").unlink(missing_ok=True)
    agent.model.script(agent.shell("touch made.txt"), "I may not.", agent.shell("touch made.txt"), "Made.")
    run(agent)
    assert not (agent.project / "made.txt").exists()
    assert "refused" not in turnfeed("run", agent.name, "Again", "--mode", "auto").stderr
    assert (agent.project / "made.txt").exists()
    assert not list(home.glob(".config/goose/config.yaml")) + list(home.glob(".claude/settings.json"))


@only("goose", "gemini")
def test_the_user_s_own_telemetry_is_left_alone(agent, monkeypatch):
    with OtlpCollector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv("GEMINI_TELEMETRY_ENABLED", "true")
        monkeypatch.setenv("GEMINI_TELEMETRY_OTLP_PROTOCOL", "http")
        agent.model.script(agent.shell("touch made.txt"), "Done.")
        recorded = run(agent, "--allow", "all")
        assert collector.paths
    assert recorded["usage"] == agent.served()


@only("goose", "gemini", "codex")
def test_a_missing_login_names_the_fix(agent, home, monkeypatch):
    for name in (
        "GOOSE_PROVIDER",
        "GOOSE_MODEL",
        "GEMINI_API_KEY",
        "GOOGLE_GEMINI_BASE_URL",
        "OPENAI_API_KEY",
    ):
        monkeypatch.delenv(name, raising=False)
    (home / ".codex" / "config.toml").unlink(missing_ok=True)
    fix = {"goose": "`goose configure`", "gemini": "GEMINI_API_KEY", "codex": "`codex login`"}[agent.name]
    assert fix in turnfeed("run", agent.name, "hello", status=1).stderr


def converse(arguments, prompt, session=None):
    async def go():
        async with editor(*arguments, session=session) as client:
            await client.ask(prompt)
        return client.session

    return asyncio.run(go())


@only("goose")
def test_a_full_context_is_a_failure_though_goose_says_nothing(agent):
    agent.model.script(Reply("This model's maximum context length is 128000 tokens.", status=400))
    recorded = run(agent, status=1)
    assert (recorded["status"], recorded["usage"]) == ("failed", None)


@only("goose")
def test_a_command_after_a_load_does_not_get_the_last_prompts_tokens(agent):
    agent.model.script("One.")
    converse(["goose"], "/status", session=converse(["goose"], "first"))
    assert [recorded["usage"] for recorded in runs()] == [agent.served(), None]


@only("claude")
def test_a_transcript_that_is_found_only_later_gives_no_second_run(agent, home):
    agent.model.script("One.")
    converse(["--", "env", f"CLAUDE_CONFIG_DIR={home}/work", "claude-agent-acp"], "first")
    turnfeed("import", home / "work")
    [recorded] = runs()
    assert (recorded["usage"], bool(recorded["run_id"])) == (agent.served(), True)
    assert len(json_lines("follow", "--from-start", "--no-wait", "--json")) == 1
