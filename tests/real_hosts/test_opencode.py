"""The real OpenCode, headless and in the terminal. tests/recorder/test_real_agents.py has it over ACP."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest

from tests import stores
from tests.commands import json_lines, start, turnfeed
from tests.real_hosts.scripted_model import Call, Reply
from tests.real_hosts.terminal import terminal
from tests.recorder import records_server
from tests.recorder.agents import OpenCode
from tests.recorder.editor import editor
from tests.waiting import PATIENCE, eventually

pytestmark = pytest.mark.real_host

DELEGATE = Call("task", {"description": "look", "prompt": "Look around", "subagent_type": "general"})


@pytest.fixture
def opencode(model, project, monkeypatch):
    return OpenCode(model, project, monkeypatch)


def following(count, *options):
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()
    return start("follow", "--after", cursor, "--json", "--limit", count, "--timeout", PATIENCE, *options)


def test_a_headless_turn_reaches_a_follower_whole(opencode, project):
    def git(*arguments, **options):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, **options)

    (project / "a.py").write_text("def f():\n" + "".join(f"    x = {n}\n" for n in range(20)))
    (project / "b.txt").write_text("old\n")
    for command in ("init", "add .", "commit -m start"):
        git(*command.split())
    opencode.model.script(
        Call("edit", {"filePath": str(project / "a.py"), "oldString": "x = 12", "newString": "y = 12"}),
        Call("write", {"filePath": str(project / "b.txt"), "content": "new\n"}),
        DELEGATE,
        opencode.shell("echo made > c.txt; exit 3"),
        "Looked.",
        Call("read", {"filePath": str(project / "c.txt")}),
        "All done.",
    )
    with following(1) as follower:
        opencode.run("run", "Work")
        run = json.loads(follower.stdout.readline())["run"]
    assert (run["status"], run["user"], run["assistant"]) == ("completed", "Work", "All done.")
    assert (run["project"], run["usage"]) == (str(project), opencode.served())
    assert [call["exit_code"] for call in run["subagents"][0]["tool_calls"]] == [3]
    git("apply", "--reverse", input="".join(change["diff"] for change in run["changes"]).encode())
    assert git("status", "--porcelain").stdout == b""


def test_a_resume_and_a_fork_count_once(opencode):
    opencode.model.script("One.", "Two.", "Three.")
    opencode.run("run", "first")
    opencode.run("run", "--continue", "second")
    opencode.run("run", "--continue", "--fork", "third")
    first, second, third = runs = stores.runs()
    assert first.thread == second.thread != third.thread
    assert [run.usage._asdict() for run in runs] == [opencode.served(slice(n, n + 1)) for n in range(3)]


def test_a_compaction_in_mid_turn(opencode):
    # The second request that is served, after the title's, passes this limit.
    opencode.configure(context=1650)
    opencode.model.script(opencode.shell("true"), "Done.", "Nothing more.", Reply("Enough", status=400))
    opencode.run("run", "Work", status=1)
    runs = stores.runs()
    assert [(run.status, run.trigger, run.user, run.assistant) for run in runs[:2]] == [
        ("completed", "user", "Work", "Done."),
        ("completed", "continuation", "", "Nothing more."),
    ]
    all_but_the_title = sum(served.usage.output_tokens for served in opencode.model.served[1:])
    assert sum(run.usage.output_tokens for run in runs) == all_but_the_title


def test_a_killed_turn_ends(opencode):
    opencode.model.script(opencode.shell("true"), Reply("Half", hold=threading.Event()))
    command = [opencode.program, "run", "Work"]
    with following(1) as follower, subprocess.Popen(command, stdin=subprocess.DEVNULL) as host:
        eventually(lambda: any(served.reply.hold for served in opencode.model.served))
        assert stores.outline() == [("open", "Work", "")]
        host.kill()
        run = json.loads(follower.stdout.readline())["run"]
    assert (run["status"], run["stop_reason"], run["usage_partial"]) == ("interrupted", "host_exited", True)


def test_the_terminal_with_an_interruption_a_command_and_an_undo(opencode):
    def has_ended(count):
        return len([run for run in stores.runs() if run.status != "open"]) == count

    opencode.model.script("Answer one.", Reply("Half of it", hold=threading.Event()), "Oops.", "Better.")
    with terminal(opencode) as ui:
        ui.expect("Ask anything")
        ui.submit("first question")
        eventually(lambda: has_ended(1), ui.screen)
        ui.submit("second question")
        ui.expect("Half of it")
        ui.tmux("send-keys", "Escape")
        ui.expect("again to interrupt")
        ui.tmux("send-keys", "Escape")
        eventually(lambda: has_ended(2), ui.screen)
        ui.tmux("send-keys", "!")
        ui.expect("Shell")
        ui.submit("echo mine")
        eventually(lambda: has_ended(3), ui.screen)
        ui.submit("third question")
        eventually(lambda: has_ended(4), ui.screen)
        ui.submit("/undo")
        ui.expect("reverted")
        ui.submit(" anew")
        eventually(lambda: has_ended(5), ui.screen)
    assert stores.outline() == [
        ("completed", "first question", "Answer one."),
        ("interrupted", "second question", "Half of it"),
        ("completed", "!echo mine", ""),
        ("retracted", "third question", "Oops."),
        ("completed", "third question anew", "Better."),
    ]


def test_a_reviewer_does_not_review_itself_and_leaves_its_session_usable(opencode):
    explore = Call("task", DELEGATE.arguments | {"subagent_type": "explore"})
    opencode.model.script("Done.", explore, "Looked.", "Reviewed.", "Resumed.")
    with following(1, "--exec", "TURNFEED_DISABLE=1 opencode run --agent plan Review") as follower:
        opencode.run("run", "Work")
        output, errors = follower.communicate(timeout=PATIENCE)
    assert follower.returncode == 0 and "Reviewed." in output, errors
    assert stores.outline() == [("completed", "Work", "Done.")]
    assert b"Look around" not in stores.stored_bytes()
    assert "turnfeed-disable" not in json.dumps([served.request for served in opencode.model.served])
    assert "Resumed." in opencode.run("run", "--continue", "More").stdout


def test_run_keeps_what_the_user_s_settings_deny(opencode, project):
    opencode.configure(permission={"bash": {"touch *": "deny"}})
    write = Call("write", {"filePath": str(project / "written"), "content": "x"})
    opencode.model.script(opencode.shell("touch made"), write, "Done.")
    [run] = json_lines("run", "opencode", "Work", "--json", "--allow", "execute", status=3)
    assert [call["status"] for call in run["tool_calls"]] == ["failed", "failed"]
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("key", ["bash", "*"])
def test_run_asks_about_what_the_user_s_settings_leave_open(key, opencode, project):
    opencode.configure(permission={key: {"touch a*": "allow", "touch a-secret*": "deny"}})
    opencode.model.script(*(opencode.shell(f"touch {name}") for name in ("a", "a-secret", "b")), "Done.")
    done = turnfeed("run", "opencode", "Work", status=3)
    assert [path.name for path in project.iterdir()] == ["a"]
    assert [line for line in done.stderr.splitlines() if "refused" in line] == [
        "turnfeed: refused execute: touch b (`--allow execute` grants it)"
    ]


@pytest.mark.parametrize(
    ("server", "rules", "options"),
    [("my.records", {}, []), ("records", {"*_lookup": "deny"}, ["--allow", "other"])],
)
def test_run_lets_no_mcp_tool_through_that_is_unasked_or_denied(server, rules, options, opencode):
    records = {"type": "local", "command": [sys.executable, records_server.__file__]}
    opencode.configure(mcp={server: records}, permission=rules)
    opencode.model.script(Call(f"{server.replace('.', '_')}_lookup", {"query": "a"}), "Done.")
    [run] = json_lines("run", "opencode", "Work", "--json", *options, status=None)
    assert [call["name"] for call in run["tool_calls"] if call["status"] == "completed"] in ([], ["invalid"])
    assert run["tool_calls"]


def test_run_reads_long_settings(opencode, project):
    opencode.configure(command={f"c{n}": {"template": "word " * 2000} for n in range(200)})
    opencode.model.script(opencode.shell("touch made"), "Done.")
    assert "refused execute" in turnfeed("run", "opencode", "Work", status=3).stderr


def test_what_it_did_while_hosts_left_it_out_is_history_and_an_acp_turn_stays_one_run(opencode):
    stores.configure('hosts = ["claude"]')
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()
    opencode.model.script("One.", opencode.shell("true"), "Two.", "Three.")
    opencode.run("run", "first")
    turnfeed("run", "opencode", "second", "--allow", "all")
    assert [(run.user, run.usage_partial) for run in stores.runs()] == [("second", True)]
    stores.configure("")
    opencode.run("run", "third")
    events = json_lines("follow", "--after", cursor, "--no-wait", "--json")
    assert len(events) == 2 and events[-1]["run"]["user"] == "third"
    _, second, _ = stores.runs()
    assert (second.usage._asdict(), second.usage_partial) == (opencode.served(slice(1, 3)), False)


def test_status_follows_a_session_in_the_terminal(opencode):
    def shown():
        threads = json_lines("status", "--json")
        return [(each["host"], each["state"], each["waiting_for"]) for each in threads]

    options = [{"label": "Yes", "description": "Go on"}]
    question = Call(
        "question", {"questions": [{"question": "Shall I?", "header": "Ask", "options": options}]}
    )
    hold = threading.Event()
    opencode.model.script(Reply("Thinking aloud", [question], hold=hold), "Done.")
    with terminal(opencode) as ui:
        ui.expect("Ask anything")
        ui.submit("first question")
        ui.expect("Thinking aloud")
        assert shown() == [("opencode", "working", None)]
        hold.set()
        ui.expect("Go on")
        assert shown() == [("opencode", "waiting", "question")]
        ui.tmux("send-keys", "Enter")
        eventually(lambda: shown() == [("opencode", "idle", None)], shown)
    eventually(lambda: shown() in ([], [("opencode", "exited", None)]), shown)


def test_run_s_exit_status_tells_a_refusal_from_a_failed_call(opencode, project):
    (project / "a").write_text("x")
    opencode.model.script(
        Reply("", [opencode.shell("touch made"), Call("read", {"filePath": str(project / "a")})])
    )
    turnfeed("run", "opencode", "Work", status=3)
    opencode.model.script(Call("read", {"filePath": str(project / "missing")}), Reply(""))
    turnfeed("run", "opencode", "Read")
    assert [run.status for run in stores.runs()] == ["interrupted", "completed"]


def test_a_prompt_that_joined_a_turn_which_then_failed_is_no_second_run(opencode, project):
    opencode.model.script(opencode.shell("touch begun; sleep 4"), Reply("scripted failure", status=400))

    async def converse():
        async with editor("opencode") as client:
            first = asyncio.create_task(client.ask("one"))
            await asyncio.to_thread(eventually, (project / "begun").exists)
            await asyncio.gather(first, client.ask("two"), return_exceptions=True)

    asyncio.run(converse())
    assert [(run.status, run.user) for run in stores.runs()] == [("failed", "one\n\ntwo")]
