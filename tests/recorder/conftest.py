import json
import sys

import pytest

from tests.recorder import fake_agent

FAKE = [sys.executable, fake_agent.__file__]


@pytest.fixture
def config(home, project, monkeypatch):
    """A config with the runtime `fake`. Call it to put more before that."""
    path = home / "config.toml"

    def write(text=""):
        path.write_text(f"{text}\n[runtimes.fake]\ncommand = {json.dumps(FAKE)}\n")

    write()
    monkeypatch.setenv("TURNFEED_CONFIG", str(path))
    monkeypatch.setenv("TURNFEED_HOME", str(home / "store"))
    monkeypatch.chdir(project)
    return write
