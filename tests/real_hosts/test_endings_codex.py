"""What only Codex does: code mode, its terminal's daemon, and the migration of old rollouts."""

import base64
import json
import os
import signal
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.hosts import stamp
from tests.install.files import load, script
from tests.real_hosts.observer import read
from tests.real_hosts.scripted_model import Call
from tests.real_hosts.terminal import terminal
from tests.real_hosts.watching import Gate, following, logged, skip_first_run_questions, stays_open

pytestmark = pytest.mark.real_host
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def calls(run):
    return [(call["name"], call["status"]) for call in run["tool_calls"]]


def test_an_image_and_a_script_that_throws_are_tool_calls(codex, project):
    (project / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    view = Call("exec", f"image(await tools.view_image({json.dumps({'path': str(project / 'pixel.png')})}))")
    half = Call("exec", "await tools.exec_command({cmd: 'true'}); throw new Error('later')")
    codex.ask("look", view, Call("exec", "throw new Error('no good')"), half, "Seen.")
    [run] = logged()
    assert calls(run) == [
        ("view_image", "completed"),
        ("exec", "failed"),
        ("exec_command", "completed"),
        ("exec", "failed"),
    ]
    assert "no good" in json.dumps(run["tool_calls"][1]["output"])


def test_a_sub_agent_is_part_of_its_parents_run(codex, model):
    def answer(request):
        # The child inherits the call that spawned it, so only its task tells it from its parent.
        if any(item.get("type") == "agent_message" and "NEW_TASK" in str(item) for item in request["input"]):
            return "The child is done."
        outputs = sum(item.get("type") == "function_call_output" for item in request["input"])
        return Call("wait_agent", {"timeout_ms": 10000}, "collaboration") if outputs == 1 else "Done."

    spawn = Call("spawn_agent", {"task_name": "helper", "message": "Child task"}, "collaboration")
    with following() as follower:
        codex.ask("delegate", spawn, *[answer] * 4)
        follower.runs()
    [run] = logged()
    assert (run["assistant"], calls(run)) == (
        "Done.",
        [(f"collaboration.{name}_agent", "completed") for name in ("spawn", "wait")],
    )
    assert [child["assistant"] for child in run["subagents"]] == ["The child is done."]
    assert run["usage"]["output_tokens"] == sum(s.usage.output_tokens for s in model.served if not s.side)


def ask_for_approval(ui, model, gate):
    arguments = {"cmd": gate.command, "sandbox_permissions": "require_escalated", "justification": "May I?"}
    model.script(Call("exec", f"await tools.exec_command({json.dumps(arguments)})"), "Done.")
    ui.expect("for shortcuts")
    ui.submit("work")
    ui.expect("May I?")


def stop_daemon():
    """It outlives its terminals, and so does its updater."""
    for file in Path.home().glob(".codex/app-server-daemon/*.pid"):
        with suppress(ProcessLookupError):
            os.kill(load(file)["pid"], signal.SIGKILL)


def test_a_turn_goes_on_in_the_daemon_when_its_terminal_is_killed(codex, model):
    skip_first_run_questions(codex)
    gate = Gate()
    model.script(gate.call(codex), "Done.")
    codex.config.write_text('sandbox_mode = "danger-full-access"\n' + codex.config.read_text())
    try:
        with following() as follower, terminal(codex) as ui:
            ui.expect("for shortcuts")
            ui.submit("work")
            gate.await_start()
            os.kill(int(ui.tmux("display", "-p", "#{pane_pid}").stdout), signal.SIGKILL)
            stays_open(follower)
            gate.open()
            follower.runs()
        assert follower.outline() == [("completed", "work", "Done.")]
    finally:
        stop_daemon()


def test_an_approval_that_is_left_open_in_the_terminal(codex, model):
    skip_first_run_questions(codex)
    gate = Gate()
    gate.open()
    try:
        with following() as follower, terminal(codex) as ui:
            ask_for_approval(ui, model, gate)
            stays_open(follower)
            ui.tmux("send-keys", "y")
            follower.runs()
        assert follower.outline() == [("completed", "work", "Done.")]
    finally:
        stop_daemon()


@pytest.mark.parametrize("sent", ["SIGHUP", "SIGKILL"])
def test_a_terminal_without_a_daemon_is_closed_or_killed(codex, model, home, sent):
    skip_first_run_questions(codex)
    codex.program = script(home / "alone", f'exec "{codex.program}" --no-daemon')
    with following() as follower, terminal(codex) as ui:
        ask_for_approval(ui, model, Gate())
        os.kill(int(ui.tmux("display", "-p", "#{pane_pid}").stdout), getattr(signal, sent))
        follower.runs()
    assert follower.outline() == [("interrupted", "work", "")]


def write_old_rollout(project, turns):
    """As Codex wrote them before turns had ids."""
    thread = str(uuid.uuid4())
    meta = {"id": thread, "timestamp": stamp(), "cwd": str(project), "originator": "codex_cli_rs"}
    lines = [
        ("session_meta", meta | {"cli_version": "0.50.0", "source": "cli", "model_provider": "scripted"})
    ]
    for prompt, answer in turns:
        for role, event, kind, text in (
            ("user", "user_message", "input_text", prompt),
            ("assistant", "agent_message", "output_text", answer),
        ):
            item = {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}
            lines += [("response_item", item), ("event_msg", {"type": event, "message": text})]
    path = Path.home() / f".codex/sessions/2026/05/28/rollout-2026-05-28T10-00-00-{thread}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    records = [{"timestamp": stamp(), "type": kind, "payload": payload} for kind, payload in lines]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_a_migration_of_old_rollouts_changes_nothing(codex, project, home):
    threads = [[(f"{name} {n}", f"re: {name} {n}") for n in range(3)] for name in "abc"]
    paths = [write_old_rollout(project, turns) for turns in threads]
    before, page = logged(), read(project, env={})
    assert [(run["user"], run["assistant"]) for run in before] == sum(threads, [])
    with following() as follower:
        codex.run("migrate-rollouts", "--apply")
        assert all("rollout-2" in path.read_text() for path in paths)
        assert [(run["id"], run["status"]) for run in logged()] == [
            (run["id"], "completed") for run in before
        ]
        assert read(project, page, env={})["turns"] == []
        assert read(project, page, env={})["status"] != "resync_required"
        assert follower.events == []
    fresh = logged(env={"TURNFEED_HOME": str(home / "fresh")})
    assert [(run["user"], run["assistant"]) for run in fresh] == sum(threads, [])
