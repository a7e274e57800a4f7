"""What install writes on Windows. Real hosts run it in tests/real_hosts."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.install.files import FILES, group, load, settings_of, write
from turnfeed.cli.main import run
from turnfeed.install import command

PYTHON = r"C:\Users\me\venv\Scripts\python.exe"
STORE = r"C:\Users\me\AppData\Local\turnfeed"
CONFIG = rf"{STORE}\config.toml"
ARGUMENTS = ["-E", "-P", "-m", "turnfeed.cli"]


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(command, "WINDOWS", True)


@pytest.fixture
def windows_paths(monkeypatch):
    monkeypatch.setattr(sys, "executable", PYTHON)
    monkeypatch.setattr(command, "store_home", lambda: STORE)
    monkeypatch.setattr(command, "config_file", lambda: CONFIG)


def stop_hook(host):
    [[hook]] = [group["hooks"] for group in load(settings_of(host))["hooks"]["Stop"]]
    return hook


def test_claude_gets_no_shell_and_codex_a_line_that_either_shell_runs(windows_paths):
    assert run(["install"]) == 0
    paths = ["--home", STORE, "--config", CONFIG]
    assert (stop_hook("claude")["command"], stop_hook("claude")["args"]) == (
        PYTHON,
        [*ARGUMENTS, "process-turn", *paths],
    )
    assert stop_hook("codex")["commandWindows"] == " ".join([PYTHON, *ARGUMENTS, "codex-hook", *paths])


def test_an_awkward_path_is_quoted_for_powershell(windows_paths, monkeypatch):
    monkeypatch.setattr(sys, "executable", "C:\\Program Files\\O'Neil\u2019s $x\\python.exe")
    assert run(["install"]) == 0
    line = stop_hook("codex")["commandWindows"]
    assert line.startswith("& 'C:\\Program Files\\O''Neil\u2019\u2019s $x\\python.exe' -E ")
    assert command.parse(line, "codex-hook") == ([sys.executable, *ARGUMENTS], STORE, CONFIG)


@pytest.mark.parametrize("python", [PYTHON, r"C:\Program Files\python.exe"])
def test_the_entries_replace_those_of_0_9_0_and_are_known_again(windows_paths, monkeypatch, capsys, python):
    monkeypatch.setattr(sys, "executable", python)
    for host, name in (("claude", "process-turn"), ("codex", "codex-hook")):
        old = shlex.join([python, "-E", r"C:\venv\turnfeed.EXE", name, "--home", STORE]) + " || exit 1"
        write(settings_of(host), {"hooks": {"Stop": [group(old)]}})
    assert run(["install"]) == run(["install"]) == 0
    assert capsys.readouterr().out.count("already") == 2
    assert all("exit 1" not in stop_hook(host)["command"] for host in FILES)
    assert run(["uninstall"]) == 0
    assert [load(settings_of(host)) for host in FILES] == [{}, {}]


def test_doctor_runs_the_windows_entries(home, monkeypatch, capsys):
    monkeypatch.setenv("TURNFEED_HOME", str(home / "it's here"))
    assert run(["install"]) == 0
    capsys.readouterr()
    assert run(["doctor", "--json"]) == 0
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [check["status"] for check in checks if check["name"] in ("runnable", "store")] == ["ok", "ok"]


def test_a_hook_that_outlives_turnfeed_exits_1_and_runs_nothing_of_the_projects(project):
    write(project / "turnfeed/cli/__main__.py", "raise SystemExit(2)")
    python, *arguments = command.launcher()
    # -S hides the installed packages.
    done = subprocess.run([python, "-S", *arguments], cwd=project, capture_output=True, timeout=120)
    assert done.returncode == 1 and b"No module named" in done.stderr
