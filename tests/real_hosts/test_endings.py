"""Turns that end with no Stop hook, or with no record of their end. A follower is waiting for each."""

import json
import os
import signal
import threading

import pytest

from tests.commands import turnfeed
from tests.install.files import append_stop_hook, group, load, write
from tests.real_hosts.hosts import OLD_CLAUDE_VERSION, Claude
from tests.real_hosts.observer import pairs, read, wakes
from tests.real_hosts.scripted_model import Call, Reply
from tests.real_hosts.terminal import terminal
from tests.real_hosts.watching import (
    PORTABLE,
    Gate,
    await_open_turn,
    following,
    headless,
    running,
    skip_first_run_questions,
)
from tests.waiting import PATIENCE, eventually
from turnfeed.receipts.activity import hook_last_ran
from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home

pytestmark = pytest.mark.real_host
ECHO = Call("Bash", {"command": "echo hi"})


def ending(run):
    return run["status"], run["stop_reason"], run["user"]


@pytest.mark.parametrize(
    ("name", "sent", "env"),
    [
        *((name, sent, None) for name in ("claude", "codex") for sent in ("SIGTERM", "SIGHUP", "SIGKILL")),
        ("claude", "SIGKILL", PORTABLE),
        ("codex", "SIGKILL", PORTABLE),
    ],
)
def test_a_host_that_is_killed_in_a_tool_call(name, sent, env, request, model):
    host, gate = request.getfixturevalue(name), Gate()
    model.script(gate.call(host), "Never said.")
    with following(env) as follower, running(host, *headless(host, "work")) as process:
        gate.await_start()
        await_open_turn()
        process.send_signal(getattr(signal, sent))
        [run] = follower.runs()
        gate.open()
    assert (run["status"], run["user"], run["assistant"]) == ("interrupted", "work", "")
    # Codex records that SIGTERM aborted its turn.
    assert run["stop_reason"] == "host_exited" or (name, sent) == ("codex", "SIGTERM")


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_host_that_is_killed_while_the_model_speaks(name, request, model):
    host = request.getfixturevalue(name)
    model.script(Reply("Half an ans", hold=threading.Event()))
    with following() as follower, running(host, *headless(host, "work")) as process:
        await_open_turn()
        process.kill()
        assert [ending(run) for run in follower.runs()] == [("interrupted", "host_exited", "work")]


@pytest.mark.parametrize(("name", "env"), [("claude", None), ("codex", None), ("claude", PORTABLE)])
def test_a_host_that_is_killed_after_its_answer_wakes_a_wait(name, env, request, model, project, monkeypatch):
    host, gate = request.getfixturevalue(name), Gate()
    turnfeed("install")
    append_stop_hook(host.settings, gate.command)
    if name == "codex":
        host.trust_hooks()
    for variable, value in (env or {}).items():
        monkeypatch.setenv(variable, value)
    model.script("Done.")
    with following() as follower, running(host, *headless(host, "work")) as process:
        with wakes(project, read(project)):
            gate.await_start()
            await_open_turn()
            eventually(lambda: hook_last_ran(store_home(), name))
            process.kill()
        follower.runs()
        gate.open()
    assert follower.outline() == [("completed", "work", "Done.")]


@pytest.mark.parametrize("sent", ["SIGHUP", "SIGKILL"])
def test_claudes_terminal_is_closed_or_killed(claude, model, sent):
    skip_first_run_questions(claude)
    gate = Gate()
    model.script(gate.call(claude))
    with following() as follower, terminal(claude) as ui:
        ui.expect("❯")
        ui.submit("work")
        gate.await_start()
        await_open_turn()  # The terminal can start a tool before it has written the prompt.
        os.kill(int(ui.tmux("display", "-p", "#{pane_pid}").stdout), getattr(signal, sent))
        [run] = follower.runs()
        gate.open()
    assert (run["status"], run["user"]) == ("interrupted", "work")


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_killed_thread_that_is_resumed_ends_each_turn_once(name, request, model, project):
    host, gate = request.getfixturevalue(name), Gate()
    turnfeed("install")
    model.script(gate.call(host))
    with following() as follower:
        with running(host, *headless(host, "work")) as process:
            gate.await_start()
            await_open_turn()
            process.kill()
            [run] = follower.runs()
        gate.open()
        host.ask("go on", "Done.", args=["--resume" if name == "claude" else "resume", run["thread"]])
        follower.runs(2)
    assert follower.outline() == [("interrupted", "work", ""), ("completed", "go on", "Done.")]
    assert pairs(read(project)) == [("go on", "Done.")]


def test_a_claude_that_is_killed_while_its_sub_agent_works(claude, model):
    gate = Gate()
    task = {"description": "Wait", "prompt": "wait", "run_in_background": False}
    model.script(Call("Agent", task), gate.call(claude))
    with following() as follower, running(claude, "-p", "work") as process:
        gate.await_start()
        await_open_turn()
        process.kill()
        assert [ending(run) for run in follower.runs()] == [("interrupted", "host_exited", "work")]
        gate.open()
    eventually(lambda: not any_open_run())


def any_open_run():
    with open_store(store_home()) as store:
        CatchUp(store).machine()
        return store.value("SELECT 1 FROM runs WHERE status = 'open'")


def test_escape_before_any_reply(claude, model):
    skip_first_run_questions(claude)
    turnfeed("install")
    released = threading.Event()
    model.script(lambda _: released.wait(PATIENCE) and "Never shown.")
    try:
        with following() as follower, terminal(claude) as ui:
            ui.expect("❯")
            ui.submit("work")
            await_open_turn()
            ui.tmux("send-keys", "Escape")
            follower.runs()
    finally:
        released.set()
    assert follower.outline() == [("interrupted", "work", "")]


@pytest.mark.parametrize("sent", ["SIGTERM", "SIGKILL"])
def test_an_old_claude_that_is_killed(model, project, monkeypatch, sent):
    claude, gate = Claude(model, project, monkeypatch, OLD_CLAUDE_VERSION), Gate()
    model.script(gate.call(claude))
    with following() as follower, running(claude, "-p", "work") as process:
        gate.await_start()
        await_open_turn()
        process.send_signal(getattr(signal, sent))
        assert [ending(run) for run in follower.runs()] == [("interrupted", "host_exited", "work")]
        gate.open()


@pytest.mark.parametrize("way", ["--bare", "disableAllHooks", "uninstall"])
def test_a_bound_thread_goes_on_without_our_hook(claude, project, way):
    turnfeed("install")
    with following() as follower:
        args = ["--resume", claude.ask("one", "First.")["session_id"]]
        if way == "uninstall":
            turnfeed("uninstall")
        elif way == "disableAllHooks":
            write(claude.settings, load(claude.settings) | {way: True})
        else:
            args.append(way)
        page = read(project)
        with wakes(project, page):
            claude.ask("two", "Second.", args=args)
        follower.runs(2)
    assert pairs(read(project, page)) == [("two", "Second.")]


def test_a_structured_answer(claude, project):
    turnfeed("install")
    schema = json.dumps({"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]})
    with following() as follower, wakes(project, read(project)):
        claude.ask("count", Call("StructuredOutput", {"n": 3}), args=["--json-schema", schema])
        [run] = follower.runs()
    assert (run["status"], json.loads(run["assistant"])) == ("completed", {"n": 3})


@pytest.mark.parametrize(
    ("limit", "status"), [(["--max-turns", 1], "failed"), (["--max-budget-usd", 0.0001], "interrupted")]
)
def test_a_limit_is_reached(claude, limit, status):
    turnfeed("install")
    with following() as follower:
        claude.ask("work", ECHO, ECHO, "Done.", args=limit, status=1)
        [run] = follower.runs()
    assert (run["status"], run["user"]) == (status, "work")


@pytest.mark.parametrize(("event", "status"), [("PostToolUse", "interrupted"), ("Stop", "completed")])
def test_a_hook_says_not_to_continue(claude, event, status):
    hooks = {event: [group("""echo '{"continue": false, "stopReason": "enough"}'""")]}
    write(claude.settings, load(claude.settings) | {"hooks": hooks})
    turnfeed("install")
    with following() as follower:
        claude.ask("work", ECHO, "Done.")
        [run] = follower.runs()
    assert (run["status"], run["assistant"]) == (status, "Done." * (event == "Stop"))


def test_claude_overrides_a_hook_that_always_blocks(claude, model, project):
    turnfeed("install")
    append_stop_hook(claude.settings, "echo again >&2; exit 2")
    with following() as follower, wakes(project, read(project)):
        result = claude.ask("work", *(f"Answer {number}." for number in range(1, 20)))
        follower.runs()
    last = [served.reply.text for served in model.served if not served.side][-1]
    assert follower.outline() == [("completed", "work", last)], result


def test_a_turn_that_is_sent_to_the_background(claude, model, project):
    skip_first_run_questions(claude)
    turnfeed("install")
    gate = Gate()
    model.script(gate.call(claude), "Done.")
    try:
        with following() as follower, terminal(claude) as ui:
            ui.expect("❯")
            ui.submit("work")
            gate.await_start()
            ui.submit("/background")
            eventually(lambda: not ui.is_open() or "backgrounded" in ui.screen().lower(), ui.screen)
            gate.open()
            follower.runs()
        assert follower.outline() == [("completed", "work", "Done.")]
        assert pairs(read(project, env={})) == [("work", "Done.")]
    finally:
        claude.run("daemon", "stop", "--any")
