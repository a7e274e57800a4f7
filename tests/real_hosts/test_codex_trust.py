"""What install and doctor say of Codex's trust is what Codex does."""

import pytest

from tests.commands import turnfeed
from tests.install.files import append_stop_hook, doctor, failed, load, write
from tests.recorder.processes import runs
from tests.waiting import eventually

pytestmark = pytest.mark.real_host


def trust(**options):
    return doctor("--host", "codex", **options)["codex.trusted"]


def states(codex):
    with codex.server() as server:
        [listing] = server.request("hooks/list", cwds=[str(codex.project)])["data"]
    return {hook["command"]: hook["trustStatus"] for hook in listing["hooks"]}


def test_trust_is_the_users_to_give_and_outlasts_a_second_install(codex):
    config = codex.config.read_text()
    turnfeed("install")
    assert "Stop (untrusted)" in trust()["message"]
    assert codex.config.read_text() == config
    codex.trust_hooks()
    append_stop_hook(codex.settings, "true")
    turnfeed("install")
    assert trust()["status"] == "ok"


def test_turns_are_captured_without_trust(codex):
    turnfeed("install")
    codex.ask("hello", "Hi.")
    assert [run["assistant"] for run in runs()] == ["Hi."]
    assert trust()["status"] == "warning"


def test_uninstall_removes_what_codex_imported_from_claude(codex):
    turnfeed("install", "--host", "claude")
    with codex.server() as server:
        found = server.request("externalAgentConfig/detect", includeHome=True)
        server.request("externalAgentConfig/import", migrationItems=found["items"])
        eventually(lambda: codex.settings.exists() and "process-turn" in codex.settings.read_text())
    turnfeed("uninstall")
    assert load(codex.settings) == {}


def test_a_changed_or_disabled_hook_is_named(codex, home, monkeypatch):
    turnfeed("install")
    codex.trust_hooks()
    monkeypatch.setenv("TURNFEED_HOME", str(home / "moved"))
    turnfeed("install")
    assert "Stop (modified)" in trust()["message"]
    codex.trust_hooks(enabled=False)
    assert "Stop (disabled)" in trust()["message"]


def test_other_hooks_keep_their_trust_unless_uninstall_warned(codex, home):
    append_stop_hook(codex.settings, "echo earlier")
    codex.trust_hooks()
    turnfeed("install")
    assert states(codex)["echo earlier"] == "trusted"
    append_stop_hook(codex.settings, "echo later")
    codex.trust_hooks()
    turnfeed("install", env={"TURNFEED_HOME": str(home / "moved")})
    assert states(codex)["echo later"] == "trusted"

    shown = turnfeed("uninstall").stdout
    lost = [command for command, state in states(codex).items() if state != "trusted"]
    assert lost == ["echo later"]
    assert "echo later" in shown and "echo earlier" not in shown


def test_project_hooks_need_a_trusted_project(codex, project):
    turnfeed("install", "--scope", "project", cwd=project)
    assert "trust the project" in trust(cwd=project)["fix"]
    write(codex.config, f'{codex.config.read_text()}\n[projects."{project}"]\ntrust_level = "trusted"\n')
    codex.trust_hooks()
    assert trust(cwd=project)["status"] == "ok"


def test_codex_does_ignore_a_file_with_a_byte_order_mark(codex):
    write(codex.settings, "\ufeff{}")
    turnfeed("install")
    assert states(codex) == {}
    assert "byte order mark" in doctor("--host", "codex", status=1)["codex.settings"]["fix"]


def test_codex_does_drop_every_hook_when_the_feature_is_off(codex):
    turnfeed("install")
    codex.trust_hooks()
    codex.run("features", "disable", "hooks")
    assert states(codex) == {}
    assert failed(doctor("--host", "codex", status=1)) == {"codex.enabled"}
