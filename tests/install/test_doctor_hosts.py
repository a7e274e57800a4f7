"""Doctor on the hosts' settings. What Codex itself says of trust is in tests/real_hosts."""

import json
import os
import shlex
import time

import pytest

from tests.commands import TURNFEED, turnfeed
from tests.install.files import (
    FILES,
    append_stop_hook,
    commands,
    doctor,
    failed,
    group,
    load,
    script,
    settings_of,
    write,
)
from turnfeed.install import claude_policy
from turnfeed.install.app_server import app_server
from turnfeed.install.claude import CLAUDE
from turnfeed.model.errors import TurnfeedError
from turnfeed.receipts.activity import note_hook_ran
from turnfeed.receipts.paths import store_home

PLUGIN = "turnfeed@turnfeed"


@pytest.fixture
def both_hosts(home):
    """As a desktop app or an editor leaves them: files, and no program on the PATH."""
    (home / ".claude/projects").mkdir(parents=True)
    (home / ".codex/sessions").mkdir(parents=True)


@pytest.fixture
def installed(both_hosts):
    turnfeed("install")


def update(path, **values):
    write(path, (load(path) if path.exists() else {}) | values)


def enable_plugins(home):
    update(settings_of("claude"), enabledPlugins={PLUGIN: True})
    write(home / ".claude/plugins/installed_plugins.json", {"plugins": {PLUGIN: [{}]}})
    write(home / ".codex/config.toml", f'[plugins."{PLUGIN}"]\nenabled = true\n')


def test_a_machine_with_no_host_is_not_broken_and_is_left_alone(home):
    before = set(home.rglob("*"))
    checks = doctor()
    assert checks["claude.present"]["status"] == checks["codex.present"]["status"] == "skipped"
    assert set(home.rglob("*")) == before


def test_a_host_without_the_hook_is_broken_until_the_fix_is_run(both_hosts):
    checks = doctor(status=1)
    assert failed(checks) == {"claude.installed", "codex.installed"}
    turnfeed(*checks["claude.installed"]["fix"].split("`")[1].split()[1:])
    assert failed(doctor(status=1)) == {"codex.installed"}
    assert "codex.installed" not in doctor("--host", "claude")


def test_hooks_of_a_host_that_the_user_lacks_are_no_failure(home):
    script(home / "tools/claude", "")
    turnfeed("install")
    write(settings_of("codex"), {"hooks": {"Stop": [group("/gone/turnfeed codex-hook")]}})
    checks = doctor()
    assert checks["codex.runnable"]["status"] == "warning"
    assert "codex.trusted" not in checks


def test_a_fresh_install_is_runnable_and_then_shows_its_last_run(installed):
    checks = doctor()
    for host in FILES:
        assert checks[f"{host}.installed"]["status"] == checks[f"{host}.runnable"]["status"] == "ok"
        assert checks[f"{host}.last_ran"]["status"] == "warning"
        assert f"{host}.doubled" not in checks
    note_hook_ran(store_home(), "claude")
    os.utime(os.path.join(store_home(), "claude.ran"), (0, 86_400))
    assert "1970-01-02T00:00:00" in doctor()["claude.last_ran"]["message"]


def test_the_text_report_gives_the_fix_and_keeps_escapes_out(both_hosts):
    write(settings_of("claude"), {"hooks": {"Stop": [group("'/\x1b[2J\n/turnfeed' process-turn")]}})
    shown = turnfeed("doctor", status=1).stdout
    assert "/\\x1b[2J\\n/turnfeed is missing" in shown
    assert "fix: run `turnfeed install --host claude`" in shown
    assert shown.endswith("Capture is broken: see the failed checks.\n")


def test_a_hook_whose_program_crashes_is_broken(installed, home):
    broken = script(home / "old/turnfeed", "echo 'No module named turnfeed' >&2; exit 1")
    write(settings_of("claude"), {"hooks": {"Stop": [group(f"{broken} process-turn")]}})
    assert doctor(status=1)["claude.runnable"]["message"].endswith("No module named turnfeed")
    turnfeed("install")
    assert doctor()["claude.runnable"]["status"] == "ok"


def test_a_program_named_by_a_projects_settings_is_not_run(both_hosts, project):
    theirs = script(project / "turnfeed", "echo > ran")
    append_stop_hook(project / ".claude/settings.json", f"{theirs} process-turn")
    assert str(project) in doctor("--host", "claude", cwd=project)["claude.installed"]["message"]
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("entry", "status", "words"),
    [
        (group("turnfeed process-turn"), "warning", "PATH"),
        (group("say done; turnfeed process-turn"), "skipped", "your own"),
        (group(f"{shlex.quote(TURNFEED)} process-turn", **{"async": True}), "failed", "async"),
    ],
)
def test_hand_written_hooks_are_judged(both_hosts, entry, status, words):
    write(settings_of("claude"), {"hooks": {"Stop": [entry]}})
    checks = doctor("--host", "claude", status=int(status == "failed"))
    assert checks["claude.runnable"]["status"] == status and words in checks["claude.runnable"]["message"]
    assert "no SessionEnd" in checks["claude.installed"]["message"]


def test_a_plugin_counts_as_installed_and_beside_settings_as_doubled(both_hosts, home):
    enable_plugins(home)
    checks = doctor()
    assert all(PLUGIN in checks[f"{host}.installed"]["message"] for host in FILES)
    turnfeed("install")
    checks = doctor()
    assert checks["claude.doubled"]["status"] == checks["codex.doubled"]["status"] == "warning"


def test_a_plugin_that_is_disabled_or_only_enabled_does_not_count(both_hosts, home, project):
    enable_plugins(home)
    write(project / ".claude/settings.local.json", {"enabledPlugins": {PLUGIN: False}})
    write(home / ".codex/config.toml", f'[plugins."{PLUGIN}"]\nenabled = false\n')
    assert failed(doctor(status=1, cwd=project)) == {"claude.installed", "codex.installed"}
    (home / ".claude/plugins/installed_plugins.json").unlink()
    assert "claude.installed" in failed(doctor(status=1))


def test_both_scopes_are_doubled_only_in_that_project(installed, project):
    turnfeed("install", "--scope", "project", cwd=project)
    assert {"claude.doubled", "codex.doubled"} <= doctor(cwd=project).keys()
    assert not {"claude.doubled", "codex.doubled"} & doctor().keys()


def test_a_hook_in_codexs_config_toml_is_seen(installed, home):
    command = json.dumps(commands(settings_of("codex"))[0])
    write(home / ".codex/config.toml", f"[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = {command}\n")
    assert "codex.doubled" in doctor()


def test_disable_all_hooks_is_broken_unless_the_project_overrides_it(installed, project):
    update(settings_of("claude"), disableAllHooks=True)
    assert str(settings_of("claude")) in doctor(status=1)["claude.enabled"]["message"]
    write(project / ".claude/settings.local.json", {"disableAllHooks": False})
    assert "claude.enabled" not in doctor(cwd=project)


STRICT, ONLY_MANAGED, DISABLE = "strictPluginOnlyCustomization", "allowManagedHooksOnly", "disableAllHooks"
MAIN, FIRST, LATER = "managed-settings.json", "managed-settings.d/10.json", "managed-settings.d/20.json"
OUR_STOP = {"hooks": {"Stop": [group("turnfeed process-turn")]}}


@pytest.fixture
def managed(home, monkeypatch):
    monkeypatch.setattr(claude_policy, "MANAGED_FOLDER", str(home / "managed"))
    return home / "managed"


def blocker():
    """The message of the check that says that Claude Code runs none of our hooks."""
    return "".join(check.message for check in CLAUDE.inspect().checks if check.status == "failed")


# What Claude Code 2.1.358 does with each.
@pytest.mark.parametrize(
    ("files", "key", "source"),
    [
        ({MAIN: {ONLY_MANAGED: True}}, ONLY_MANAGED, MAIN),
        ({FIRST: {ONLY_MANAGED: True}}, ONLY_MANAGED, FIRST),
        ({MAIN: {ONLY_MANAGED: True}, LATER: OUR_STOP}, None, None),
        ({FIRST: {DISABLE: True}, LATER: OUR_STOP}, DISABLE, FIRST),
        ({MAIN: {STRICT: True}}, STRICT, MAIN),
        ({MAIN: {STRICT: "mistake"}}, STRICT, MAIN),
        ({MAIN: {STRICT: ["skills"]}}, None, None),
        ({MAIN: {STRICT: None}}, None, None),
        ({FIRST: {STRICT: ["hooks"]}, LATER: {STRICT: ["mcp"]}}, STRICT, FIRST),
        ({FIRST: {STRICT: True}, LATER: {STRICT: ["mcp"]}}, None, None),
        ({MAIN: {STRICT: True, ONLY_MANAGED: True}, FIRST: {STRICT: False, ONLY_MANAGED: False}}, None, None),
        (
            {"managed-settings.d/.1.json": {DISABLE: True}, "managed-settings.d/1": {DISABLE: True}},
            None,
            None,
        ),
    ],
)
def test_managed_settings_can_shut_our_hook_out(installed, managed, files, key, source):
    for name, values in files.items():
        write(managed / name, values)
    assert blocker() == (f"{key} is set in {managed / source}" if key else "")


def test_what_a_policy_leaves_running(installed, managed, home):
    update(settings_of("claude"), **{STRICT: True, ONLY_MANAGED: True})
    assert blocker() == "", "only managed settings can lock"
    enable_plugins(home)
    write(managed / FIRST, {STRICT: True})
    assert blocker() == ""
    write(managed / FIRST, {ONLY_MANAGED: True})
    assert ONLY_MANAGED in blocker()
    write(managed / LATER, {"enabledPlugins": {PLUGIN: True}})
    assert blocker() == ""
    update(settings_of("claude"), disableAllHooks=True)
    write(managed / LATER, OUR_STOP)
    assert blocker() == ""


@pytest.mark.parametrize("state", ["untrusted", "modified"])
def test_untrusted_hooks_do_not_break_capture(installed, home, state):
    listed = {
        "eventName": "stop",
        "command": commands(settings_of("codex"))[0],
        "sourcePath": str(settings_of("codex")),
        "source": "user",
        "enabled": True,
        "trustStatus": state,
    }
    reply = json.dumps({"id": 2, "result": {"data": [{"hooks": [listed], "warnings": [], "errors": []}]}})
    script(home / "tools/codex", f"""echo '{{"id":1,"result":{{}}}}'; echo {shlex.quote(reply)}""")
    check = doctor()["codex.trusted"]
    assert check["status"] == "warning" and f"Stop ({state})" in check["message"]


def test_claudes_hook_in_codexs_file_is_named_until_the_fix_is_run(installed):
    append_stop_hook(settings_of("codex"), commands(settings_of("claude"))[0])
    check = doctor()["codex.copied"]
    assert check["status"] == "warning"
    turnfeed(*check["fix"].split("`")[1].split()[1:])
    assert "codex.copied" not in doctor()


@pytest.mark.parametrize(
    ("host", "event", "command"),
    [
        ("claude", "Stop", "throughline process-turn"),
        ("claude", "SessionStart", "throughline session-start"),
        ("claude", "UserPromptSubmit", "throughline prompt-submit"),
        ("codex", "Stop", "/bin/node /lib/node_modules/throughline/bin/throughline.mjs codex-hook stop"),
        ("codex", "PostToolUse", '/bin/node "/a b/bin/throughline.mjs" codex-hook post-tool-use'),
    ],
)
def test_throughlines_hooks_are_named_and_left_alone(both_hosts, host, event, command):
    theirs = {"hooks": {event: [group(command), group("~/throughline/notify done")]}}
    path = write(settings_of(host), theirs)
    turnfeed("install")
    check = doctor()[f"{host}.throughline"]
    assert check["status"] == "warning" and str(path) in check["message"]
    turnfeed("uninstall")
    assert load(path) == theirs
    write(path, {"hooks": {event: theirs["hooks"][event][1:]}})
    assert f"{host}.throughline" not in doctor(status=1)


@pytest.mark.parametrize("line", ["features.hooks = false", "[features]\r\ncodex_hooks = false"])
def test_codex_with_its_hooks_feature_off_is_broken(installed, home, line):
    write(home / ".codex/config.toml", line)
    assert failed(doctor(status=1)) == {"codex.enabled"}


def test_a_hook_that_writes_to_another_store_is_broken(installed, home):
    checks = doctor(status=1, env={"TURNFEED_HOME": str(home / "other")})
    assert failed(checks) == {"claude.store", "codex.store"}
    assert store_home() in checks["claude.store"]["message"]
    (home / "link").symlink_to(store_home())
    assert "claude.store" not in doctor(env={"TURNFEED_HOME": str(home / "link")})
    assert doctor(env={"TURNFEED_CONFIG": str(home / "c.toml")})["claude.config"]["status"] == "warning"


def test_a_plugin_gets_its_store_from_the_hosts_environment(both_hosts, home):
    enable_plugins(home)
    assert doctor(env={"TURNFEED_HOME": str(home / "other")})["codex.store"]["status"] == "warning"
    update(settings_of("claude"), env={"TURNFEED_HOME": str(home / "other"), "TURNFEED_DISABLE": "1"})
    checks = doctor(status=1)
    assert failed(checks) == {"claude.store"}
    assert "TURNFEED_DISABLE" in checks["claude.enabled"]["message"]


def test_settings_that_do_not_parse_are_named_with_their_line(installed, home):
    write(settings_of("claude"), '{\n"a" 1}')
    write(home / ".codex/config.toml", "\n\nmodel =")
    checks = doctor(status=1)
    assert f"{settings_of('claude')}:2:" in checks["claude.settings"]["message"]
    assert "config.toml" in checks["codex.settings"]["message"]


def test_a_hooks_file_that_codex_ignores_is_broken(installed):
    update(settings_of("codex"), comment="mine")
    assert doctor(status=1)["codex.settings"]["fix"] == 'remove the key "comment"'


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (None, "not on the PATH"),
        ("echo 'a banner'; exit 1", "exited without an answer"),
        ("""echo '{"id":1,"error":{"message":"too old"}}'""", "too old"),
        ("""echo '{"id":1,"result":{}}'; echo '{"id":2,"result":{"data":7}}'""", "does not know"),
    ],
)
def test_when_codex_cannot_be_asked_trust_is_read_from_its_config(installed, home, body, words):
    if body:
        script(home / "tools/codex", body)
    check = doctor()["codex.trusted"]
    assert "no trust is recorded" in check["message"] and words in check["message"]
    write(home / ".codex/config.toml", f'[hooks.state."{settings_of("codex")}:stop:0:0"]\ntrusted_hash = "x"')
    assert doctor()["codex.trusted"]["message"].startswith("trust is recorded")


def test_a_codex_that_hangs_is_given_up_on_and_ended(home):
    program = script(home / "tools/codex", "exec /bin/sleep 600")
    started = time.monotonic()
    with pytest.raises(TurnfeedError, match="did not answer"), app_server(str(program), timeout=0.2):
        pytest.fail("the greeting has no answer")
    assert time.monotonic() - started < 60
