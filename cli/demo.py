"""turnfeed demo"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ..model.errors import TurnfeedError
from .arguments import command_parser
from .demo_hosts import ClaudeActor, CodexActor

_SCRIPT = (
    ("claude", "Why does the login test fail?", "The token expires a second early: `<=` should be `<`."),
    ("claude", "Fix it, please.", "Fixed in auth.py. All 42 tests pass."),
    ("codex", "Review the last change.", "The fix is right. Add a test for the exact expiry second."),
)


def main(argv: list[str]) -> int:
    command_parser("demo").parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="turnfeed-demo-") as folder:
        _Demo(Path(folder).resolve()).play()
    print("The temporary home is gone. `turnfeed install` does the same for your own agents.")
    return 0


class _Demo:
    def __init__(self, home: Path) -> None:
        self._home, self._project = home, home / "shop"
        self._project.mkdir()
        # Nothing of the user's own environment may steer these commands to the real store or hosts.
        self._env = {
            name: os.environ[name] for name in ("SYSTEMROOT", "TZ", "PYTHONPATH") if name in os.environ
        }
        self._env |= dict.fromkeys(("HOME", "USERPROFILE"), str(home))
        self._env |= {"TURNFEED_HOME": str(home / "store"), "TURNFEED_CONFIG": str(home / "config.toml")}

    def play(self) -> None:
        print("Two pretend hosts talk in a temporary home, and a supervisor waits on the feed.\n")
        claude, codex = ClaudeActor(self._home, self._project), CodexActor(self._home, self._project)
        actors = {"claude": claude, "codex": codex}
        cursor = self._answer(self._observe("observer-read"))["throughCursor"]
        for host, prompt, answer in _SCRIPT:
            actor = actors[host]
            with self._observe(
                "observer-wait", "--after-cursor", cursor, "--timeout-seconds", "30"
            ) as waiting:
                payload = actor.answer(prompt, answer)
                self._finish(self._start(actor.hook), json.dumps(payload))
                actor.close_turn()
                woken = self._answer(waiting)
            page = self._answer(self._observe("observer-read", "--after-cursor", cursor))
            print(f"{actor.hook} ran; observer-wait: {woken['status']}; observer-read: {page['status']}")
            for turn in page["turns"]:
                print(f"  {'user':>6}: {turn['user']}\n  {turn['host']:>6}: {turn['assistant']}\n")
            cursor = page["throughCursor"]
        self._show("log")
        self._show("usage", "--by", "host,model")
        print("Now four agents are open at once, and two of them need you.\n")
        claude.announce("idle")
        codex.work("Add that test.", "pytest tests/test_auth.py")
        api, docs = (ClaudeActor(self._home, self._home / name) for name in ("api", "docs"))
        api.wait("Ship it.", "permission prompt", "Bash", command="git push origin main")
        time.sleep(0.002)  # The longer wait is listed first.
        docs.wait(
            "Tidy the guide.", "input needed", "AskUserQuestion", questions=[{"question": "Keep the FAQ?"}]
        )
        self._show("status")

    def _show(self, *command: str) -> None:
        print(f"$ turnfeed {' '.join(command)}\n{self._finish(self._start(*command))}")

    def _observe(self, command: str, *options: str) -> subprocess.Popen[str]:
        return self._start(command, "--project", str(self._project), *options, "--json")

    def _answer(self, process: subprocess.Popen[str]) -> Any:
        return json.loads(self._finish(process))

    def _start(self, *arguments: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        command = [sys.executable, "-P", "-m", "turnfeed.cli", *arguments]
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=self._env, encoding="utf-8"
        )

    def _finish(self, process: subprocess.Popen[str], stdin: str = "") -> str:
        output, errors = process.communicate(stdin)
        if process.returncode:
            raise TurnfeedError(f"a step of the demo failed: {errors.strip()}")
        return output
