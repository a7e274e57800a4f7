"""Turns that start or end in an unusual way. Each is stored as it was, and none troubles the hook."""

import json
import time

import pytest

from tests.commands import turnfeed
from tests.install.files import write
from tests.real_hosts.hosts import CLAUDE_VERSION, OLD_CLAUDE_VERSION, Claude
from tests.real_hosts.observer import pairs, read
from tests.real_hosts.scripted_model import Call, Reply
from tests.real_hosts.terminal import terminal
from tests.real_hosts.watching import following, logged, running, skip_first_run_questions, stays_open
from turnfeed.receipts.activity import failures
from turnfeed.receipts.paths import store_home

pytestmark = pytest.mark.real_host


@pytest.fixture
def claude(claude):
    """A hook that waits for an answer in vain records a failure."""
    skip_first_run_questions(claude)
    turnfeed("install")
    yield claude
    assert list(failures(store_home())) == []


def said(runs):
    return [(run["status"], run["trigger"], run["user"], run["assistant"]) for run in runs]


def test_a_scheduled_turn(claude, model, project):
    overdue = {"id": "a1b2c3d4", "cron": "* * * * *", "prompt": "check the build", "recurring": True}
    tasks = [overdue | {"createdAt": int(time.time() - 600) * 1000}]
    write(project / ".claude/scheduled_tasks.json", {"tasks": tasks})
    model.script("It is green.")
    with following() as follower, terminal(claude) as ui:
        ui.expect("It is green.")
        assert said(follower.runs()) == [("completed", "scheduled", "check the build", "It is green.")]
    assert pairs(read(project)) == [("check the build", "It is green.")]


def test_a_turn_that_a_peers_message_starts(claude, model):
    def answer(request):
        return "Pong." if "cross-session-message" in json.dumps(request["messages"][-2:]) else "Sent."

    with following() as follower, terminal(claude) as ui:
        ui.expect("❯")
        ui.submit("/rename listener")
        ui.expect("renamed")
        send = Call("SendMessage", {"to": "listener", "summary": "ping", "message": "ping from a peer"})
        claude.ask("tell it", send, answer, answer, args=["--permission-mode", "default"])
        ui.expect("Pong.")
        [woken] = [run for run in follower.runs(2) if run["user"] != "tell it"]
    assert (woken["status"], woken["trigger"], woken["assistant"]) == ("completed", "peer", "Pong.")
    assert "ping from a peer" in woken["user"]


@pytest.fixture
def forked_skill(project):
    skill = "---\nname: audit\ndescription: Audits\ncontext: fork\n---\nAudit $ARGUMENTS\n"
    write(project / ".claude/skills/audit/SKILL.md", skill)


def test_a_skill_that_runs_in_a_fork(claude, forked_skill):
    with following() as follower:
        claude.ask("/audit the parser", "All in order.")
        [run] = follower.runs()
    assert said([run]) == [("completed", "user", "/audit the parser", "All in order.")]
    assert run["usage"]["output_tokens"] > 0


def test_the_terminal_runs_such_a_skill_in_the_background(claude, model, forked_skill):
    model.script("All in order.", "The audit found nothing.")
    with following() as follower, terminal(claude) as ui:
        ui.expect("❯")
        ui.submit("/audit the parser")
        started, woken = follower.runs(2)
    assert (started["status"], started["user"]) == ("completed", "/audit the parser")
    assert (woken["trigger"], woken["assistant"]) == ("notification", "The audit found nothing.")
    assert sum(run["usage"]["output_tokens"] for run in logged()) == sum(
        served.usage.output_tokens for served in model.served if not served.side
    )


@pytest.mark.parametrize("version", [CLAUDE_VERSION, OLD_CLAUDE_VERSION])
def test_a_thread_that_is_not_saved(model, project, monkeypatch, version):
    claude = Claude(model, project, monkeypatch, version)
    turnfeed("install")
    claude.ask("work", "Done.", args=["--no-session-persistence"])
    assert (list(failures(store_home())), logged()) == ([], [])


def test_a_brief_answer(claude, project):
    message = Call("SendUserMessage", {"message": "In short: yes.", "status": "normal"})
    claude.ask("well?", message, "Noted for myself.", args=["--brief"], env={"CLAUDE_CODE_BRIEF": "1"})
    assert pairs(read(project)) == [("well?", "In short: yes.")]


def test_an_answer_that_goes_on_after_max_tokens(claude, project):
    claude.ask("write", Reply("The first half, ", stop_reason="max_tokens"), "and the second.")
    assert pairs(read(project)) == [("write", "The first half, and the second.")]


def test_a_long_paste(claude, model):
    pasted = "\n".join(f"line {number} of a long log" for number in range(200))
    model.script("I see.")
    with following() as follower, terminal(claude) as ui:
        ui.expect("❯")
        ui.tmux("set-buffer", pasted)
        ui.tmux("paste-buffer", "-p")
        ui.expect("Pasted text")
        ui.submit("explain")
        [run] = follower.runs()
    assert (run["user"].split(), run["assistant"]) == ([*pasted.split(), "explain"], "I see.")
    assert pasted in run["user"]


def test_a_turn_is_visible_while_claude_retries(claude, model):
    model.script(Reply("overloaded", status=500))
    with following() as follower, running(claude, "-p", "work"):
        stays_open(follower)
        assert logged()[0]["user"] == "work"
        model.script("Done.")
        assert said(follower.runs()) == [("completed", "user", "work", "Done.")]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_thread_that_is_resumed_after_its_project_was_renamed(name, request, home):
    host = request.getfixturevalue(name)
    thread = host.ask("one", "First.")
    read(host.project, env={})
    host.project = host.project.rename(home / "renamed")
    page = read(host.project, env={})
    # Unless it is told otherwise, `codex exec resume` goes on in the folder that is gone.
    resume = (
        ["--resume", thread["session_id"]] if name == "claude" else ["-C", host.project, "resume", thread]
    )
    host.ask("two", "Second.", args=resume)
    assert pairs(read(host.project, page, env={}))[-1:] == [("two", "Second.")]
    assert [run["user"] for run in logged()] == ["one", "two"]
