"""The command that install writes, and the plugin's, run as a host runs them."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import TURNFEED, json_lines, turnfeed
from tests.install.files import TURN, commands, load, script, settings_of, stop_payload, write
from turnfeed.install.claude import CLAUDE
from turnfeed.install.codex import CODEX
from turnfeed.install.host_checks import PLUGIN_FOLDERS
from turnfeed.model.version import VERSION

ROOT = Path(__file__).resolve().parents[2]
PLUGINS = {".claude-plugin": CLAUDE, ".codex-plugin": CODEX}
AWKWARD = 'it\'s a "$dir" `x` #1; 日本語'


def fire(command, project, **env):
    """Run a Stop hook for a one-turn transcript, with a desktop app's bare environment."""
    return subprocess.run(
        ["/bin/sh", "-c", command],
        input=json.dumps(stop_payload(project)),
        cwd=project,
        env={"HOME": os.environ["HOME"], "PATH": "/usr/bin:/bin", **env},
        capture_output=True,
        text=True,
        timeout=120,
    )


def assert_captured(done, project, **options):
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    [page] = json_lines("observer-read", "--project", project, "--json", **options)
    assert [(turn["user"], turn["assistant"]) for turn in page["turns"]] == [TURN]


def installed_command(**options):
    turnfeed("install", **options)
    return commands(settings_of("claude"))[0]


def plugin_hooks(folder):
    return ROOT / load(ROOT / folder / "plugin.json")["hooks"]


def install_from_a_copy(folder):
    """Install the hooks from an executable that the test may delete."""
    folder.mkdir()
    copy = Path(shutil.copy(TURNFEED, folder))
    subprocess.run([copy, "install"], check=True, capture_output=True)
    return copy


def test_awkward_paths_survive_the_shell_and_the_store_is_the_shells(home, project, monkeypatch):
    monkeypatch.setenv("TURNFEED_HOME", str(home / AWKWARD / "store"))
    install_from_a_copy(home / AWKWARD)
    assert_captured(fire(commands(settings_of("claude"))[0], project), project)
    turnfeed("uninstall")
    assert load(settings_of("claude")) == {}


def test_the_projects_python_files_and_variables_do_not_reach_the_hook(project):
    for name in ("json.py", "re.py", "turnfeed.py"):
        write(project / name, "raise SystemExit(2)")
    assert_captured(fire(installed_command(), project, PYTHONPATH=".", PYTHONHOME="/nowhere"), project)


def test_the_hook_runs_in_a_deleted_folder(home, project):
    gone = shlex.quote(str(home / "gone"))
    assert_captured(fire(f"mkdir {gone}; cd {gone}; rmdir {gone}; {installed_command()}", project), project)


def test_a_hook_that_outlives_turnfeed_exits_1_and_never_2(home, project):
    install_from_a_copy(home / "old").unlink()
    for host in ("claude", "codex"):
        done = fire(commands(settings_of(host))[0], project)
        assert (done.returncode, done.stdout) == (1, "")


def test_the_command_is_the_same_through_a_link(home):
    command = installed_command()
    assert shlex.split(command)[:3] == [sys.executable, "-E", os.path.realpath(TURNFEED)]
    (home / "turnfeed").symlink_to(TURNFEED)
    subprocess.run([home / "turnfeed", "install"], check=True, capture_output=True)
    assert commands(settings_of("claude")) == [command]


@pytest.mark.parametrize("folder", PLUGINS)
def test_a_plugin_has_the_packages_version_and_installs_events(folder):
    assert load(ROOT / folder / "plugin.json")["version"] == VERSION
    events = load(plugin_hooks(folder))["hooks"]
    timeouts = {event: groups[0]["hooks"][0]["timeout"] for event, groups in events.items()}
    assert timeouts == PLUGINS[folder].timeouts


def test_doctor_looks_for_turnfeed_where_the_plugin_does():
    folders = ":".join(PLUGIN_FOLDERS).replace("~", "$HOME")
    assert f'PATH="$PATH:{folders}"' in (ROOT / ".claude-plugin/hook.sh").read_text()


def test_the_plugin_finds_turnfeed_beyond_a_short_path(home, project):
    script(home / ".local/bin/turnfeed", f'exec {shlex.quote(TURNFEED)} "$@"')
    write(project / "json.py", "raise SystemExit(2)")
    [command] = commands(plugin_hooks(".claude-plugin"))
    assert_captured(fire(command, project, CLAUDE_PLUGIN_ROOT=str(ROOT), PYTHONPATH="."), project)


@pytest.mark.parametrize("folder", PLUGINS)
@pytest.mark.parametrize("event", ["Stop", "SessionEnd"])
def test_without_turnfeed_the_plugin_says_how_to_get_it(project, folder, event):
    if shutil.which("turnfeed", path=":".join(["/usr/bin", *PLUGIN_FOLDERS])):
        pytest.skip("this machine has a system-wide turnfeed")
    [command] = commands(plugin_hooks(folder), event)
    done = fire(command, project, CLAUDE_PLUGIN_ROOT=str(ROOT), PLUGIN_ROOT=str(ROOT))
    assert (done.returncode, done.stdout) == (1, "")
    assert "uv tool install" in done.stderr
    assert fire(command, project).returncode == 1, "a missing launcher must not read as a block"
