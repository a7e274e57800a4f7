import os
import shutil

import pytest

from tests.conftest import BIN


@pytest.fixture(autouse=True)
def no_real_host(home, monkeypatch):
    """A PATH without the claude or codex that this machine may have in /usr/local/bin."""
    tools = home / "tools"
    tools.mkdir()
    for name in ("sh", "git", "dirname", "realpath"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tools), str(BIN)]))
