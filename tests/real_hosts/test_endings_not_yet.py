"""A turn that is silent, or whose host is out of sight, has not ended."""

import json
import subprocess

import pytest

from tests.commands import TURNFEED, turnfeed
from tests.install.files import append_stop_hook, write
from tests.real_hosts.scripted_model import Call
from tests.real_hosts.terminal import terminal
from tests.real_hosts.watching import (
    OTHER_NAMESPACE,
    PORTABLE,
    Gate,
    following,
    headless,
    logged,
    require_namespaces,
    running,
    skip_first_run_questions,
    stays_open,
)
from tests.waiting import PATIENCE

pytestmark = pytest.mark.real_host
DONE = [("completed", "work", "Done.")]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_long_silent_tool_call_also_for_a_reader_in_another_namespace(name, request, model):
    require_namespaces()
    host, gate = request.getfixturevalue(name), Gate()
    model.script(gate.call(host), "Done.")
    with following() as follower, following(PORTABLE), running(host, *headless(host, "work")):
        gate.await_start()
        stays_open(follower)
        command = [*OTHER_NAMESPACE, TURNFEED, "log", "--json"]
        outside = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True)
        assert json.loads(outside.stdout)["status"] == "open"
        gate.open()
        follower.runs()
    assert follower.outline() == DONE


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_host_in_another_namespace(name, request, model):
    require_namespaces()
    host, gate = request.getfixturevalue(name), Gate()
    model.script(gate.call(host), "Done.")
    with (
        following() as follower,
        following(PORTABLE),
        running(host, *headless(host, "work"), within=OTHER_NAMESPACE),
    ):
        gate.await_start()
        stays_open(follower)
        gate.open()
        follower.runs()
    assert follower.outline() == DONE


def test_a_permission_prompt_that_is_left_open(claude, model):
    skip_first_run_questions(claude)
    write(claude.settings, {"permissions": {"defaultMode": "default", "ask": ["Bash"]}})
    model.script(Call("Bash", {"command": "touch made"}), "Done.")
    with following() as follower, following(PORTABLE), terminal(claude) as ui:
        ui.expect("❯")
        ui.submit("work")
        ui.expect("Do you want to proceed?")
        stays_open(follower)
        ui.tmux("send-keys", "Enter")
        follower.runs()
    assert follower.outline() == DONE


@pytest.mark.parametrize(("name", "in_terminal"), [("claude", False), ("claude", True), ("codex", False)])
def test_a_slow_stop_hook_that_then_blocks(name, in_terminal, request, model):
    host = request.getfixturevalue(name)
    gate = Gate(then='mkdir "$HOME/blocked" 2>/dev/null || exit 0; echo "keep going" >&2; exit 2')
    skip_first_run_questions(host)
    turnfeed("install")
    append_stop_hook(host.settings, gate.command)
    if name == "codex":
        host.trust_hooks()
    model.script("Done?", "Done.")
    with (
        following() as follower,
        terminal(host) if in_terminal else running(host, *headless(host, "work")) as ui,
    ):
        if in_terminal:
            ui.expect("❯")
            ui.submit("work")
        gate.await_start()
        stays_open(follower)
        gate.open()
        follower.runs()
    assert follower.outline() == DONE


def test_a_claude_that_another_claudes_bash_started(claude, model):
    gate = Gate()
    # Claude keeps its key from the commands that it runs.
    inner = Call("Bash", {"command": "ANTHROPIC_API_KEY=dummy claude -p inner </dev/null"})
    model.script(inner, gate.call(claude), "Inner done.", "Outer done.")
    with following() as follower, running(claude, "-p", "outer"):
        gate.await_start()
        stays_open(follower)
        assert [(run["user"], run["status"]) for run in logged()] == [("outer", "open"), ("inner", "open")]
        gate.open()
        follower.runs(2)
    assert follower.outline() == [
        ("completed", "inner", "Inner done."),
        ("completed", "outer", "Outer done."),
    ]
