import shutil
from pathlib import Path

import pytest

from tests.commands import turnfeed
from tests.install.files import doctor
from tests.real_hosts.observer import pairs, read

pytestmark = pytest.mark.real_host

PLUGIN = "turnfeed@turnfeed"


@pytest.fixture
def clone(home):
    """The repository without its environments and caches, which a host would copy too."""
    ignored = shutil.ignore_patterns(
        ".git", ".venv", ".*cache", ".hypothesis", "__pycache__", "build", "tests"
    )
    return shutil.copytree(Path(__file__).resolve().parents[2], home / "a clone", ignore=ignored)


def test_the_repository_is_a_valid_claude_plugin(claude, clone):
    for target in (clone, clone / ".claude-plugin/plugin.json"):
        assert "Validation passed" in claude.run("plugin", "validate", target).stdout


def test_the_claude_plugin_captures_a_turn_and_beside_the_settings_only_once(claude, clone, project):
    claude.run("plugin", "marketplace", "add", clone)
    claude.run("plugin", "install", PLUGIN)
    thread = claude.ask("one", "By the plugin.")["session_id"]
    assert pairs(read(project)) == [("one", "By the plugin.")]
    assert PLUGIN in doctor("--host", "claude")["claude.installed"]["message"]

    turnfeed("install")
    claude.ask("two", "By both.", args=["--resume", thread])
    assert pairs(read(project)) == [("one", "By the plugin."), ("two", "By both.")]
    checks = doctor("--host", "claude")
    assert (checks["claude.doubled"]["status"], checks["store.failures"]["status"]) == ("warning", "ok")


def test_the_codex_plugin_captures_a_turn_once_trusted(codex, clone, project):
    codex.run("plugin", "marketplace", "add", clone)
    codex.run("plugin", "add", PLUGIN)
    checks = doctor("--host", "codex")
    assert PLUGIN in checks["codex.installed"]["message"]
    assert checks["codex.trusted"]["status"] == "warning"

    codex.trust_hooks()
    codex.ask("one", "By the plugin.")
    assert pairs(read(project)) == [("one", "By the plugin.")]
    assert {check["status"] for check in doctor("--host", "codex").values()} == {"ok"}
