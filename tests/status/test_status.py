"""`turnfeed status` and `Feed.status()`, against stand-ins for the hosts."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
from freezegun import freeze_time

from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.recorder.processes import locked_store
from tests.status.agents import LiveClaude, LiveCodex, daemon, socket_path, states, status
from tests.stores import configure, database
from tests.waiting import eventually
from turnfeed.feed import Feed
from turnfeed.model.clock import to_iso
from turnfeed.model.dates import to_datetime
from turnfeed.model.platform import is_linux

WORKING, IDLE, EXITED = ("working", None), ("idle", None), ("exited", None)
PERMISSION, QUESTION = ("waiting", "permission"), ("waiting", "question")
WRITABLE = {"TURNFEED_READ_ONLY": ""}


def test_with_no_agent_it_says_so(mode):
    assert status() == []
    assert "No agent is running" in turnfeed("status").stdout


def test_each_state_of_a_claude(mode, claude, project):
    [fresh] = status()
    assert (fresh["state"], fresh["project"], fresh["run"]) == ("idle", str(project), None)
    claude.work("Clean up")
    assert states() == [WORKING]
    turnfeed("import", env=WRITABLE)
    claude.want("rm -rf build")
    [row] = status()
    assert (row["state"], row["waiting_for"], row["tool_call"]["command"]) == (*PERMISSION, "rm -rf build")
    assert (row["thread"], row["pid"], row["branch"]) == (claude.id, claude.process.pid, "main")
    assert row["since"] == to_iso(json.loads(claude.file.read_text())["statusUpdatedAt"])
    assert (row["run"]["status"], row["run"]["user"]) == ("open", "Clean up")
    claude.go_on()
    assert [(row["state"], row["tool_call"]) for row in status()] == [WORKING]
    claude.finish()
    [row], [run] = status(), json_lines("log", "--json", env=WRITABLE)
    assert (row["state"], row["run"]["id"], row["run"]["status"]) == ("idle", run["id"], "completed")
    assert row["cost_usd"] == run["cost_usd"] > 0
    claude.kill()
    assert [(row["state"], row["pid"], row["run"]["status"]) for row in status()] == [
        ("exited", None, "completed")
    ]


def test_a_codex_without_a_daemon_is_told_by_its_lock_and_rollout(mode, launch):
    codex = launch(LiveCodex, env={"TMUX_PANE": "%7"})
    codex.ask("Migrate")
    codex.call("exec_command", cmd="make db")
    [row] = status()
    # It may well be waiting for approval, but nothing says so.
    assert (row["state"], row["tool_call"]["command"]) == ("working", "make db")
    assert (row["pid"], row["pane"]) == (codex.process.pid, "%7")
    codex.call("request_user_input", questions=[{"question": "Which database?"}])
    assert states() == [QUESTION]
    assert "question: Which database?" in turnfeed("status").stdout
    codex.event("task_complete", last_agent_message="Done.")
    assert states() == [IDLE]
    codex.lock.unlink()
    codex.kill()
    assert states() == [EXITED]


def test_a_killed_codex_has_exited_even_where_locks_are_out_of_sight(codex, monkeypatch):
    monkeypatch.setenv("TURNFEED_PORTABLE", "1")
    codex.ask("Migrate")
    assert states() == [WORKING]
    codex.kill()
    assert states() == [EXITED]


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ('await tools.exec_command({cmd: "echo \\"a\\"", login: false})', 'permission: echo "a"'),
        (
            "await tools.exec_command({cmd: 'ls' + more})",
            "permission: await tools.exec_command({cmd: 'ls' + more})",
        ),
        ('tools.apply_patch("*** Begin Patch\\n*** Add File: a.py\\n+1\\n*** End Patch")', "exec a.py"),
    ],
)
def test_the_daemon_tells_of_an_approval_and_is_only_read(codex, script, shown):
    codex.ask("Migrate")
    codex.script(script)
    with daemon() as server:
        server.set(codex, "waitingOnApproval")
        eventually(lambda: shown in turnfeed("status").stdout)
        server.set(codex)
        assert states() == [WORKING]
    assert set(server.heard) == {"initialize", "initialized", "thread/loaded/list", "thread/read"}


def test_a_codex_subagents_wait_is_its_parents(codex, launch):
    codex.ask("Delegate")
    source = {"subagent": {"thread_spawn": {"parent_thread_id": codex.id}}}
    child = launch(LiveCodex, session_id=codex.id, source=source)
    child.ask("Build")
    child.call("exec_command", cmd="make")
    with daemon() as server:
        server.set(codex)
        server.set(child, "waitingOnApproval", sessionId=codex.id, parentThreadId=codex.id)
        eventually(lambda: states() == [PERMISSION])
        [row] = status()
    assert (row["thread"], row["tool_call"]["command"]) == (codex.id, "make")


def test_a_claude_subagents_call_is_shown_in_place_of_the_one_that_spawned_it(claude, project):
    claude.work("Delegate")
    claude.call("Agent", prompt="Build")
    child = Claude(project, claude.id, clock=time.time)
    child.path = claude.path.with_suffix("") / "subagents/agent-a1.jsonl"
    child.path.parent.mkdir(parents=True)
    child.prompt_id, side = claude.prompt_id, {"isSidechain": True, "agentId": "a1"}
    child.user("Build", **side)
    child.reply([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}], None, **side)
    claude.say("waiting", "permission prompt")
    assert [row["tool_call"]["command"] for row in status()] == ["make"]


@pytest.mark.parametrize("answer", ["", "not json", "[]", '{"id": 1, "error": {}}', '{"id": 1, "result": 5}'])
def test_a_daemon_that_hangs_or_babbles_is_done_without(codex, answer):
    codex.ask("Migrate")
    with daemon(answer):
        assert states() == [WORKING]


@pytest.mark.parametrize("listens", [True, False])
def test_a_daemon_that_is_stopped_or_dead_is_done_without(codex, listens):
    codex.ask("Migrate")
    with socket_path() as path, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        if listens:
            listener.listen()
        assert states() == [WORKING]


def test_status_files_that_say_nothing_usable_show_nothing(mode, claude):
    claude.work("Go")
    contents = ["", '{"pid": 1', "[]", "[" * 10**5, '{"pid": "x", "sessionId": 5}', '{"pid": 1e99}']
    contents.append(json.dumps(claude.fields | {"sessionId": "stale", "pid": 2**22 + 5, "status": "busy"}))
    contents.append(json.dumps(claude.fields | {"sessionId": "far", "pidDomain": "linux:other:pid:[1]"}))
    for number, content in enumerate(contents):
        claude.file.with_name(f"{number}x.json").write_text(content)
    os.mkfifo(claude.file.with_name("pipe.json"))
    assert [row["thread"] for row in status()] == [claude.id]
    claude.say("some new state")
    assert states() == [WORKING]
    claude.say("waiting", "some new reason")
    assert states() == [("waiting", None)]


def test_those_that_wait_come_first_and_the_table_says_what_for(launch):
    gone, idle, first, busy, second = (launch(LiveClaude) for _ in range(5))
    for agent in (gone, idle, first, busy, second):
        agent.work("Go")
    gone.kill()
    idle.finish()
    first.want("git push \x1b[2J[bold]")
    time.sleep(0.01)
    second.call("AskUserQuestion", questions=[{"question": "Keep the old API?"}])
    second.say("waiting", "input needed")
    assert [row["thread"] for row in status()] == [agent.id for agent in (first, second, busy, idle, gone)]
    eventually(lambda: status()[-1]["run"]["stop_reason"] == "host_exited")
    table = turnfeed("status").stdout.splitlines()
    assert table[1].endswith(r"permission: git push \x1b[2J[bold]")
    assert table[2].endswith("question: Keep the old API?")
    assert table[5].startswith("exited") and table[5].endswith("interrupted")


def test_a_limit_shows_with_when_it_resets(claude):
    claude.work("Go")
    at = int(time.time()) + 3 * 86400
    error = {"isApiErrorMessage": True, "error": "rate_limit", "quotaLimits": {"resetsAt": at}}
    claude.answer("You've hit your weekly limit", model="<synthetic>", **error)
    claude.say("idle")
    assert status()[0]["run"]["resets_at"] == to_iso(at * 1000)
    when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(at))
    assert f"limit resets {when}: You've hit your weekly limit" in turnfeed("status").stdout


def test_an_exit_is_shown_for_an_hour_from_when_it_happened(claude, project):
    claude.clock = lambda: time.time() - 5 * 3600
    claude.turn("Long ago", "Done.")
    os.utime(claude.path, (claude.clock(), claude.clock()))
    Claude(project).turn("A copy of an old thread", "Done.")
    assert states() == [IDLE]
    claude.kill()
    assert states() == [EXITED]
    with freeze_time(to_datetime(int(time.time() + 3700) * 1000)):
        assert Feed().status() == []


def test_an_open_turn_whose_host_is_out_of_sight_shows_only_while_it_is_heard_from(project):
    Codex(project, clock=time.time).ask("In a container")
    Codex(project, clock=lambda: time.time() - 1200).ask("Silent")
    assert [(row["state"], row["pid"], row["run"]["user"]) for row in status()] == [
        ("working", None, "In a container")
    ]


def test_hidden_and_excluded_threads_never_show(mode, launch, home):
    configure(f'exclude = ["{home / "secret"}"]')
    marked, disabled = launch(LiveClaude, entrypoint="turnfeed-disable"), {"TURNFEED_DISABLE": "1"}
    hooked, shown = launch(LiveClaude), launch(LiveClaude)
    others = [launch(LiveClaude, home / "secret"), launch(LiveClaude, env=disabled)]
    hooked.turn("Go", "Done.")
    hooked.stop(env=disabled)
    assert [row["thread"] for row in status()] == [shown.id]
    for agent in (marked, hooked, shown, *others):
        agent.work("Go")
        agent.want("make")
    launch(LiveCodex, env=disabled).ask("Go")
    launch(LiveCodex, home / "secret").ask("Go")
    assert [row["thread"] for row in status()] == [shown.id]


def test_a_forgotten_thread_shows_none_of_its_text(launch):
    claude = launch(LiveClaude, name="Plan the merger")
    claude.work("The merger")
    claude.want("cat merger.txt")
    assert status()[0]["title"] == "Plan the merger"
    turnfeed("forget", "--thread", claude.id, "--yes")
    assert states() == [PERMISSION]
    assert "merger" not in json.dumps(status())


def test_secrets_are_redacted(launch, codex):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "abcdef"
    claude = launch(LiveClaude, name=f"Use {secret}")
    claude.work(f"Use {secret}")
    claude.want(f"git clone https://{secret}@example.com/r")
    codex.ask("Go")
    codex.script(f'tools.exec_command({{cmd: "echo {secret}"}})')
    assert all(row["tool_call"] for row in status())
    assert secret not in json.dumps(status())


def test_the_filters_and_the_library(launch, home, claude, codex):
    unwritten = launch(LiveClaude, home / "other")
    claude.work("Go")
    codex.ask("Go")

    def threads(*filters):
        return {row["thread"] for row in status(*filters)}

    assert threads("--project", home / "other") == {unwritten.id}
    assert threads("--host", "claude") == {claude.id, unwritten.id}
    assert threads("--thread", codex.id[:8]) == {codex.id}
    assert threads("--branch", "main") == {claude.id}
    assert threads("--until", "1h") == set()
    assert "did you mean" in turnfeed("status", "--host", "clade", status=1).stderr
    assert [each.to_json() for each in Feed().status()] == status()
    assert [each.thread for each in Feed(claude.project).status(host="codex")] == [codex.id]


def test_a_locked_store_does_not_hold_it_up(claude):
    claude.work("Go")
    assert states() == [WORKING]
    claude.want("make")
    with locked_store():
        assert [row["tool_call"]["command"] for row in status()] == ["make"]


def test_a_read_only_look_creates_no_store(claude):
    claude.work("Go")
    assert states(env={"TURNFEED_READ_ONLY": "1"}) == [WORKING]
    assert not database().parent.exists()


def test_old_threads_are_left_unread_and_a_later_report_has_them(claude, project):
    old = Claude(project)
    old.turn("Old", "Done.")
    os.utime(old.path, (1e9, 1e9))
    claude.work("Go")
    assert states() == [WORKING]
    assert len(json_lines("log", "--json", env={"TURNFEED_READ_ONLY": "1"})) == 1
    assert len(json_lines("log", "--json")) == 2


def test_new_requests_are_priced_without_loading_the_prices_again(claude):
    claude.turn("One", "Done.")
    [before] = status()
    claude.turn("Two", "Done.")
    look = "from turnfeed.feed import Feed; import sys; print(Feed().status()[0].cost_usd, *sys.modules)"
    cost, *modules = subprocess.check_output([sys.executable, "-c", look], text=True).split()
    assert float(cost) == pytest.approx(2 * before["cost_usd"])
    assert {"genai_prices", "rich", "wsproto"}.isdisjoint(modules)
    assert ("psutil" in modules) != is_linux()
    configure('[prices."claude-sonnet-4-5"]\ninput = 1000000\noutput = 0')
    assert status()[0]["cost_usd"] == 20


def test_an_empty_table_says_that_it_is_filtered():
    assert turnfeed("status", "--host", "codex").stdout.startswith("No agent that matches is running")
