"""A follower that waits while a real host works, and hosts that are left running."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.commands import json_lines, start, turnfeed
from tests.install.files import load, script, write
from tests.real_hosts.hosts import DUMMY_KEY, Claude
from tests.real_hosts.scripted_model import Call
from tests.waiting import PATIENCE, eventually

PORTABLE = {"TURNFEED_PORTABLE": "1"}
# Longer than a follower takes to end the turn of a host that it believes idle or gone.
SILENCE = 2.5
OTHER_NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]


class Follower:
    def __init__(self, process):
        self.process, self.events = process, []
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with suppress(ValueError):
            for line in self.process.stdout:
                self.events.append(json.loads(line))

    def outline(self):
        return [(event["event"], event["run"]["user"], event["run"]["assistant"]) for event in self.events]

    def runs(self, count=1):
        """Waits for so many events, and checks that a new reader is given those and no more."""
        eventually(lambda: len(self.events) >= count or self.process.poll() is not None, self.outline)
        again = json_lines("follow", "--from-start", "--no-wait", "--json")
        assert [event["cursor"].split(".")[2:4] for event in again] == [
            event["cursor"].split(".")[2:4] for event in self.events
        ]
        assert len(again) == count, self.outline()
        return [event["run"] for event in self.events]


@contextmanager
def following(env=None):
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()
    with start("follow", "--after", cursor, "--json", env=env) as process:
        try:
            yield Follower(process)
        finally:
            process.kill()


class Gate:
    """A program that says when it has begun, and then is silent until it is let through."""

    def __init__(self, name="gate", then="echo through"):
        self._began, self._open = (Path.home() / f"{name}.{state}" for state in ("began", "open"))
        wait = f'for _ in $(seq {PATIENCE * 10}); do [ -e "{self._open}" ] && break; sleep 0.1; done'
        self.command = str(script(Path.home() / name, f'touch "{self._began}"\n{wait}\n{then}'))

    def call(self, host):
        if isinstance(host, Claude):
            return Call("Bash", {"command": self.command})
        arguments = json.dumps({"cmd": self.command, "yield_time_ms": 30000})
        return Call(
            "exec", f'// @exec: {{"yield_time_ms": 30000}}\ntext(await tools.exec_command({arguments}))'
        )

    def await_start(self):
        eventually(self._began.exists)

    def open(self):
        self._open.touch()


def headless(host, prompt):
    if isinstance(host, Claude):
        return ["-p", prompt]
    return ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", prompt]


@contextmanager
def running(host, *args, env=None, within=(), stdin=subprocess.DEVNULL):
    with subprocess.Popen(
        [*within, host.program, *args],
        cwd=host.project,
        env={**os.environ, **(env or {})},
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def logged(env=None):
    """Oldest first."""
    return json_lines("log", "--json", env=env)[::-1]


def await_open_turn():
    eventually(lambda: any(run["status"] == "open" for run in logged()), logged)


def stays_open(follower):
    await_open_turn()
    time.sleep(SILENCE)
    assert (follower.outline(), logged()[-1]["status"]) == ([], "open")


def skip_first_run_questions(host):
    if isinstance(host, Claude):
        answers = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "projects": {str(host.project): {"hasTrustDialogAccepted": True}},
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        }
        write(Path.home() / ".claude.json", answers)
        # The terminal would otherwise ask the model whether each call is safe.
        write(
            host.settings,
            load(host.settings) | {"permissions": {"defaultMode": "default", "allow": ["Bash"]}},
        )
    else:
        with host.config.open("a") as config:
            config.write(f'\n[projects."{host.project}"]\ntrust_level = "trusted"\n')


def require_namespaces():
    with suppress(FileNotFoundError):
        if subprocess.run([*OTHER_NAMESPACE, "true"], capture_output=True).returncode == 0:
            return
    pytest.skip("a process namespace cannot be made here")
