"""The hosts take the entries that install writes on Windows. Only their shells differ here."""

import pytest

from tests.install.files import doctor
from turnfeed.cli.main import run
from turnfeed.install import command

pytestmark = pytest.mark.real_host


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_hook_runs(name, request, monkeypatch):
    host = request.getfixturevalue(name)
    monkeypatch.setattr(command, "WINDOWS", True)
    assert run(["install", "--host", name]) == 0
    if name == "codex":
        host.trust_hooks()
    host.ask("hello", "Hi.")
    assert doctor("--host", name)[f"{name}.last_ran"]["status"] == "ok"
