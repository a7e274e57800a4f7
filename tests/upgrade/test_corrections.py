"""Reading a file again gives what a first reading gives, and keeps what no file holds."""

import json
import shutil
import time

import pytest

from tests.commands import json_lines, turnfeed
from tests.gemini.chats import Chat
from tests.hosts import Claude, Codex
from tests.stores import configure, database, runs, stored_bytes
from tests.upgrade.test_upgrade import IDE
from turnfeed import hosts
from turnfeed.cli.main import run as command
from turnfeed.hosts.acp.prompt import Prompt
from turnfeed.hosts.acp.telemetry import UsageRecord
from turnfeed.hosts.codex.parser import CodexParser
from turnfeed.model.clock import now
from turnfeed.model.draft import Request
from turnfeed.receipts.launches import store_prompt
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.recorder.host_files import HostFiles


def answered(project):
    codex = Codex(project)
    codex.ask("one")
    codex.line("response_item", {"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"})
    codex.line("response_item", {"type": "function_call_output", "call_id": "c", "output": "ok"})
    codex.event("item_completed", item={"type": "AgentMessage", "content": [{"type": "Text", "text": "1"}]})


def at_a_call(project):
    claude = Claude(project)
    claude.ask("one")
    claude.tool("Bash", {"command": "ls"}, "a.py")


@pytest.mark.parametrize(("write", "status"), [(answered, "completed"), (at_a_call, "interrupted")])
def test_an_old_file_s_last_turn_ends_as_in_a_fresh_import(write, status, old, project):
    write(project)
    assert [run["status"] for run in old.json_lines("export")] == ["open"]
    cursor = old("follow", "--print-cursor").strip()
    upgraded = json_lines("export")
    assert json_lines("follow", "--after", cursor, "--no-wait", "--json") == []
    assert json_lines("follow", "--from-start", "--no-wait", "--json")[-1]["event"] == status
    shutil.rmtree(store_home())
    assert ([run["status"] for run in upgraded], upgraded) == ([status], json_lines("export"))


def test_a_last_prompt_that_got_no_answer_is_corrected_too(old, project):
    codex = Codex(project, legacy=True)
    codex.event("user_message", message=f"{IDE}one")
    assert old.json_lines("export") == []
    upgraded = json_lines("export")
    shutil.rmtree(store_home())
    assert ([run["user"] for run in upgraded], upgraded) == (["one"], json_lines("export"))


def echo(project):
    claude = Claude(project)
    claude.ask("<local-command-caveat>Caveat: The messages below...</local-command-caveat>", isMeta=True)
    claude.user("Unknown skill: buddy")


def sub_agent_that_only_thought(project):
    agent = Claude(project)
    agent.path = agent.path.with_suffix("") / "subagents/agent-a1.jsonl"
    agent.path.parent.mkdir(parents=True)
    agent.ask("count", isSidechain=True)
    agent.reply([{"type": "thinking", "thinking": "Hm."}], "end_turn", isSidechain=True)


@pytest.mark.parametrize(("write", "statuses"), [(echo, []), (sub_agent_that_only_thought, ["interrupted"])])
def test_what_the_old_parser_mistook_at_a_file_s_end_is_corrected(write, statuses, old, project):
    write(project)
    old("import")
    upgraded = json_lines("export")
    shutil.rmtree(store_home())
    assert ([run["status"] for run in upgraded], upgraded) == (statuses, json_lines("export"))


def prompt_to(host, thread, text):
    blocks = [{"type": "text", "text": text}]
    return Prompt("0" * 64, host, thread.id, str(thread.project), blocks, now() - 5)


def record(prompt):
    with open_store(store_home()) as store:
        HostFiles("launch", {}).save(store, prompt, True, awaits_tokens=False)


def only_run():
    [run] = json_lines("export")
    return run | {"capture": None}


def read_again(host, monkeypatch):
    turnfeed("import")
    monkeypatch.setattr(hosts.host_named(host), "revision", hosts.host_named(host).revision + 1)
    assert command(["import"]) == 0


def test_a_later_revision_keeps_what_only_the_recorder_was_told(project, monkeypatch):
    chat = Chat(project, clock=time.time)
    prompt = prompt_to("gemini", chat, "one")
    chat.turn("one", "1")
    routing = Request("routing", "gemini-2.5-flash-lite", now(), input=50, output=3)
    prompt.meter.add_record(UsageRecord(chat.id, routing, False, is_aside=True))
    prompt.update({"sessionUpdate": "plan", "entries": [{"content": "Count", "status": "pending"}]}, now())
    prompt.update({"sessionUpdate": "agent_message_chunk", "content": {"text": "1"}}, now())
    prompt.end({"stopReason": "max_tokens"}, now() + 5)
    record(prompt)
    before = only_run()
    assert (len(before["requests"]), "Count" in json.dumps(before)) == (2, True)
    read_again("gemini", monkeypatch)
    assert only_run() == before


def test_a_later_revision_keeps_the_ending_of_a_turn_that_was_cut_short(project, monkeypatch):
    claude = Claude(project, clock=time.time)
    prompt = prompt_to("claude", claude, "one")
    claude.ask("one")
    claude.tool("Bash", {"command": "ls"}, "a.py")
    prompt.update({"sessionUpdate": "tool_call", "toolCallId": "unwritten", "title": "make"}, now())
    prompt.abandon("the agent crashed", now() + 5)
    record(prompt)
    before = only_run()
    assert (before["status"], before["usage_partial"], len(before["tool_calls"])) == ("failed", True, 2)
    read_again("claude", monkeypatch)
    assert not json_lines("export")[0]["capture"]["guessed"]
    assert only_run() == before


def test_a_turn_that_only_a_later_revision_finds_is_forgotten_with_its_project(project, monkeypatch):
    Codex(project).turn("zebra", "1")
    with monkeypatch.context() as patch:
        patch.setattr(CodexParser, "feed", lambda self, record: None)
        assert runs() == []
    turnfeed("forget", "--project", project, "--yes")
    read_again("codex", monkeypatch)
    assert (runs(), b"zebra" in stored_bytes()) == ([], False)


def test_a_run_forgotten_before_its_file_was_read_stays_so_after_a_rebuild(project):
    configure("hosts = []")
    chat = Chat(project, clock=time.time)
    prompt = prompt_to("gemini", chat, "zebra")
    chat.turn("zebra", "1")
    prompt.update({"sessionUpdate": "agent_message_chunk", "content": {"text": "1"}}, now())
    prompt.end({"stopReason": "end_turn"}, now() + 5)
    with open_store(store_home()) as store:
        store_prompt(store, prompt, "launch")
    turnfeed("forget", "--run", prompt.id, "--yes")
    configure("")
    assert runs() == []
    for path in database().parent.glob(f"{database().name}*"):
        path.unlink()
    assert (runs(), b"zebra" in stored_bytes()) == ([], False)
