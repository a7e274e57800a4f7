"""The state after each step in the hosts' real terminals. No hook is installed."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.commands import turnfeed
from tests.install.files import write
from tests.real_hosts.hosts import DUMMY_KEY, Claude, Codex
from tests.real_hosts.scripted_model import Call, Reply
from tests.real_hosts.terminal import terminal_of
from tests.status.agents import following, status
from tests.waiting import eventually
from turnfeed.model.clock import to_iso

pytestmark = pytest.mark.real_host

OPTIONS = [{"label": label, "description": label} for label in ("Postgres", "SQLite")]
QUESTIONS = [{"question": "Which database?", "header": "DB", "options": OPTIONS}]
# Runs until the test lets it end.
COMMAND = "touch ran; until test -e go; do sleep 0.1; done"


class ClaudeUi:
    READY, QUESTION_MODE, GRANT = "❯", None, "Enter"

    def __init__(self, model, project, monkeypatch):
        self.host = Claude(model, project, monkeypatch)
        write(self.host.settings, {"permissions": {"defaultMode": "default"}})
        monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")

    def trust(self, folders):
        answers = {
            "hasCompletedOnboarding": True,
            "projects": {str(folder): {"hasTrustDialogAccepted": True} for folder in folders},
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        }
        write(Path.home() / ".claude.json", answers)

    def command(self, line):
        return Call("Bash", {"command": line})

    def question(self):
        return Call("AskUserQuestion", {"questions": [QUESTIONS[0] | {"multiSelect": False}]})

    def limit(self, resets_at, monkeypatch):
        # Only a subscription has such limits.
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", DUMMY_KEY)
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        limit = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        return Reply("Rate limited", status=429, headers=headers, error={"type": "rate_limit_error"})


class CodexUi:
    READY, QUESTION_MODE, GRANT = "for shortcuts", "/plan", "y"

    def __init__(self, model, project, monkeypatch):
        self.host = Codex(model, project, monkeypatch)

    def trust(self, folders):
        trusted = "".join(f'[projects."{folder}"]\ntrust_level = "trusted"\n' for folder in folders)
        asking = 'approval_policy = "on-request"\nsandbox_mode = "read-only"\n'
        self.host.config.write_text(asking + self.host.config.read_text() + trusted)

    def command(self, line):
        arguments = {"cmd": line, "sandbox_permissions": "require_escalated", "justification": "May I?"}
        return Call("exec", f"await tools.exec_command({json.dumps(arguments | {'yield_time_ms': 30000})})")

    def question(self):
        return Call("request_user_input", {"questions": [QUESTIONS[0] | {"id": "db"}]})

    def limit(self, resets_at, monkeypatch):
        limit = {"used-percent": 100, "window-minutes": 300, "reset-at": resets_at}
        headers = {f"x-codex-primary-{name}": value for name, value in limit.items()}
        return Reply(
            status=429, headers=headers, error={"type": "usage_limit_reached", "resets_at": resets_at}
        )


@pytest.fixture(autouse=True)
def no_daemon_left(home):
    """Codex's daemon outlives its terminals. Only this test's processes have this home."""
    yield
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "codex" in process.name() and process.environ().get("HOME") == str(home):
                process.kill()


@pytest.fixture(params=[ClaudeUi, CodexUi], ids=["claude", "codex"])
def agent(request, model, project, monkeypatch):
    agent = request.param(model, project, monkeypatch)
    agent.trust([project])
    return agent


@contextmanager
def opened(agent, folder):
    with terminal_of(["env", agent.host.program], folder) as ui:
        ui.expect(agent.READY)
        eventually(lambda: status("--project", folder), ui.screen)
        ui.folder = folder
        yield ui


def reaches(ui, state, waiting_for=None, run="open"):
    def row():
        [row] = status("--project", ui.folder)
        found = (row["state"], row["waiting_for"], row["run"] and row["run"]["status"])
        return found == (state, waiting_for, run) and (state != "waiting" or row["tool_call"]) and row

    return eventually(row, lambda: f"{status()}\n{ui.screen().strip()}")


def ask_a_question(agent, model, ui):
    model.script(agent.question(), "Thanks.")
    if agent.QUESTION_MODE:
        ui.submit(agent.QUESTION_MODE)
        ui.expect("Plan mode")
    ui.submit("ask me")
    ui.expect("Which database?")


def press_when_settled(ui, key):
    """The hosts ignore keys in a dialog's first moments, which on a busy machine can last for seconds."""

    def is_taken():
        ui.press(key)
        until = time.monotonic() + 5
        while time.monotonic() < until:
            if all(row["state"] != "waiting" for row in status("--project", ui.folder)):
                return True
        return False

    time.sleep(1)
    eventually(is_taken, ui.screen)


def test_a_permission_granted_one_refused_and_esc(agent, model, project):
    with opened(agent, project) as ui, following("started,waiting,completed,interrupted") as events:
        model.script(agent.command(COMMAND), "Done.")
        ui.submit("first prompt")
        assert reaches(ui, "waiting", "permission")["tool_call"]["command"] == COMMAND
        assert f"permission: {COMMAND}" in turnfeed("status").stdout
        press_when_settled(ui, agent.GRANT)
        eventually((project / "ran").exists, ui.screen)
        assert reaches(ui, "working")["tool_call"]["command"] == COMMAND
        (project / "go").touch()
        reaches(ui, "idle", run="completed")

        model.script(agent.command("touch refused"))
        ui.submit("second prompt")
        reaches(ui, "waiting", "permission")
        press_when_settled(ui, "Escape")
        reaches(ui, "idle", run="interrupted")

        model.script(Reply("Half an answer\n\n", hold=threading.Event()))
        ui.submit("third prompt")
        ui.expect("Half an answer")
        assert reaches(ui, "working")["tool_call"] is None
        ui.press("Escape")
        reaches(ui, "idle", run="interrupted")
        assert [events.next()["event"] for _ in range(8)] == [
            *("started", "waiting", "completed"),
            *("started", "waiting", "interrupted"),
            *("started", "interrupted"),
        ]


def test_a_question_and_then_sigkill(agent, model, project):
    with opened(agent, project) as ui:
        ask_a_question(agent, model, ui)
        reaches(ui, "waiting", "question")
        assert "question: Which database?" in turnfeed("status").stdout
        press_when_settled(ui, "Enter")
        reaches(ui, "idle", run="completed")
        model.script(agent.question())
        ui.submit("once more")
        pid = reaches(ui, "waiting", "question")["pid"]
        assert psutil.Process(pid).environ()["HOME"] == str(Path.home())
        # Codex's terminal would start its daemon again.
        for each in {int(ui.tmux("display", "-p", "#{pane_pid}").stdout), pid}:
            os.kill(each, signal.SIGKILL)
        assert reaches(ui, "exited", run="interrupted")["run"]["stop_reason"] == "host_exited"


def test_a_rate_limit(agent, model, project, monkeypatch):
    resets_at = int(time.time()) + 7200
    model.script(agent.limit(resets_at, monkeypatch))
    with opened(agent, project) as ui:
        ui.submit("one too many")
        run = eventually(lambda: (run := status()[0]["run"]) and run["status"] == "failed" and run, ui.screen)
        assert run["resets_at"] == to_iso(resets_at * 1000)
        assert "limit resets" in turnfeed("status").stdout


def test_four_agents_at_once_in_worktrees(model, project, home, monkeypatch):
    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Begin"], check=True)
    folders = [home / name for name in ("one", "two", "three", "four")]
    for folder in folders:
        subprocess.run([*git, "worktree", "add", "-q", folder], check=True)
    claude, codex = ClaudeUi(model, project, monkeypatch), CodexUi(model, project, monkeypatch)
    for agent in (claude, codex):
        agent.trust([project, *folders])
    agents, dialect = [], model.dialects["/responses"]
    model.dialects["/responses"] = dialect._replace(
        is_side=lambda request, headers: (
            agents.append(headers["User-Agent"]) or dialect.is_side(request, headers)
        )
    )
    with ExitStack() as stack:
        uis = [stack.enter_context(opened(*pair)) for pair in zip([claude, codex] * 2, folders, strict=True)]
        for agent, ui in ((claude, uis[0]), (codex, uis[1])):
            model.script(agent.command("touch made"))
            ui.submit("make it")
            reaches(ui, "waiting", "permission")
        ask_a_question(claude, model, uis[2])
        reaches(uis[2], "waiting", "question")
        model.script(Reply("Thinking\n\n", hold=threading.Event()))
        uis[3].submit("think")
        uis[3].expect("Thinking")
        for env in ({}, {"TURNFEED_PORTABLE": "1"}, {"TURNFEED_READ_ONLY": "1"}):
            rows = status("--repo", project, env=env)
            assert [(row["host"], row["branch"], row["state"], row["waiting_for"]) for row in rows] == [
                ("claude", "one", "waiting", "permission"),
                ("codex", "two", "waiting", "permission"),
                ("claude", "three", "waiting", "question"),
                ("codex", "four", "working", None),
            ]
            assert all(row["pid"] for row in rows) and rows[0]["pane"].endswith("%0")
        print(turnfeed("status").stdout)
    # The daemon would pass a client's name on to the provider.
    assert agents and not any("turnfeed" in agent for agent in agents)
