"""The hook command outlives an upgrade by the real installers, which run offline."""

import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.conftest import BIN
from tests.install.files import commands, doctor, settings_of

UV = [BIN / "uv", "--offline", "--no-config"]


def wheel(version):
    """A release with turnfeed's entry point, which borrows the code of the environment under test."""
    info = f"turnfeed-{version}.dist-info"
    files = {
        "borrowed.pth": f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: turnfeed\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\nturnfeed = turnfeed.cli.main:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    path = Path.home() / f"turnfeed-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def by_pip(version):
    venv = Path.home() / "an environment"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-index", wheel(version))
    return venv / "bin/turnfeed"


def by_uv_tool(version):
    run(*UV, "tool", "install", "--python", sys.executable, wheel(version))
    return Path.home() / ".local/bin/turnfeed"


@pytest.mark.parametrize("install", [by_pip, by_uv_tool])
def test_an_upgrade_leaves_the_hook_runnable_and_its_text_the_same(install, home):
    assert "in a cache" not in run(install("1"), "install")
    [command] = commands(settings_of("codex"))
    assert command.lstrip("'").startswith(str(home))
    upgraded = install("2")
    assert doctor()["codex.runnable"]["status"] == "ok"
    assert run(upgraded, "install").count("already") == 2


def test_an_install_from_uvx_is_warned_that_it_will_not_last():
    shown = run(*UV, "tool", "run", "--python", sys.executable, "--from", wheel("1"), "turnfeed", "install")
    assert "in a cache" in shown
