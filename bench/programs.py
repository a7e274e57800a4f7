"""The programs under test, and the throwaway homes that they run in."""

import copy
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from unittest import mock

from platformdirs import user_state_dir

from .history.homes import History
from .history.thread import Thread
from .process import Process, Sample

CHECKOUT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)


class Home:
    """One program's own empty home, from which it sees a history that all programs share."""

    def __init__(self, program: Program, history: History, scratch: Path) -> None:
        self.program, self.name = program, program.name
        self.path = Path(tempfile.mkdtemp(prefix=f"{program.name}-", dir=scratch))
        with mock.patch.dict(os.environ, {"HOME": str(self.path)}, clear=True):
            self.store = user_state_dir("turnfeed", appauthor=False)
        self.env = {
            "HOME": str(self.path),
            # Throughline's hook would start any `claude` or `codex` that it found, to write summaries.
            "PATH": str(self.path / "bin"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "CLAUDE_CONFIG_DIR": str(history.root / ".claude"),
            "CLAUDE_PROJECTS_DIR": str(history.root / ".claude/projects"),
            "CODEX_HOME": str(history.root / ".codex"),
            "CODEX_SESSIONS_DIR": str(history.root / ".codex/sessions"),
            **program.env,
        }

    def start(self, *arguments: object, stdin: bytes = b"", **env: str) -> Process:
        return Process([*self.program.command, *map(str, arguments)], self.env | env, stdin)

    def run(self, *arguments: object, stdin: bytes = b"", **env: str) -> Sample:
        with self.start(*arguments, stdin=stdin, **env) as process:
            return process.finish()

    def hook(self, thread: Thread) -> Sample:
        """Run the Stop hook through a shell, as a host does. Ours is the line that `install` writes."""
        if self.name == "turnfeed":
            line = self._installed_hooks[thread.hook]
        else:
            line = shlex.join([*self.program.command, thread.hook])
        return self.running(Program(self.name, ["/bin/sh", "-c"])).run(line, stdin=thread.payload)

    @cached_property
    def _installed_hooks(self) -> dict[str, str]:
        """The settings go into a folder of their own, since the history is shared with the peers."""
        with tempfile.TemporaryDirectory() as folder:
            self.run("install", "--host=claude", "--host=codex", CLAUDE_CONFIG_DIR=folder, CODEX_HOME=folder)
            files = {"process-turn": "settings.json", "codex-hook": "hooks.json"}
            settings = {hook: json.loads(Path(folder, name).read_text()) for hook, name in files.items()}
        return {hook: found["hooks"]["Stop"][0]["hooks"][0]["command"] for hook, found in settings.items()}

    def running(self, program: Program) -> Home:
        """The same folder and environment, for another program."""
        twin = copy.copy(self)
        twin.program = program
        return twin

    def empty(self) -> None:
        shutil.rmtree(self.path)
        self.path.mkdir()


def install_wheel(scratch: Path) -> Path:
    """Build from a copy, so that no stale `build/` gets in and none is left behind. pip compiles bytecode."""
    source, venv = scratch / "source", scratch / "venv"
    litter = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__", "node_modules")
    shutil.copytree(CHECKOUT, source, ignore=litter)
    pip = [sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", scratch, source], check=True)
    # Without pip and setuptools, as `uv tool` and pipx install it: a .pth file of theirs slows every start.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run([*pip, "--python", venv / "bin/python", "install", *scratch.glob("*.whl")], check=True)
    return venv / "bin/turnfeed"
