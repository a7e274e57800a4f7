"""The released 0.9.0, out of this repository's history."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.commands import Process
from tests.real_hosts.npm import unavailable
from tests.waiting import PATIENCE

RELEASE = "ff4911e"
FOLDERS = ("cli", "feed", "hooks", "install", "model", "receipts", "recorder", "runs", "transcripts")


class OldRelease:
    def __init__(self, folder):
        self._folder = folder

    def start(self, *args):
        command = [sys.executable, "-P", "-m", "turnfeed.cli", *map(str, args)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return Process(command, env={**os.environ, "PYTHONPATH": str(self._folder)}, text=True, **pipes)

    def __call__(self, *args, stdin=None):
        with self.start(*args) as process:
            output, errors = process.communicate(json.dumps(stdin), PATIENCE)
        assert process.returncode == 0, errors
        return output

    def json_lines(self, *args):
        return [json.loads(line) for line in self(*args).splitlines()]

    def hook(self, thread):
        self("process-turn" if hasattr(thread, "prompt_id") else "codex-hook", stdin=thread.payload())

    def read(self, project):
        return json.loads(self("observer-read", "--project", project, "--limit", 100, "--json"))


@pytest.fixture(scope="session")
def old_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "-c", "safe.directory=*", "-C", Path(__file__).parents[2], "archive", RELEASE, *FOLDERS]
    archive = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    if archive.returncode:
        unavailable("this checkout lacks the released commit")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder / "turnfeed", filter="data")
    (folder / "turnfeed/__init__.py").touch()
    return folder


@pytest.fixture
def old(old_source):
    release = OldRelease(old_source)
    assert release("--version") == "0.9.0\n"
    return release
