"""Every test runs in a throwaway home, with an environment built from nothing."""

import os
import sys
from pathlib import Path

import pytest

# Only for the fixtures that fetch packages; no host and no turnfeed process ever gets it.
OUTER_ENVIRONMENT = dict(os.environ)
BIN = Path(sys.executable).parent
# Under `make coverage`, the second makes each Python process measure itself. `python -E` leaves it alone.
TOOL_VARIABLES = ("PYTEST_", "COVERAGE_PROCESS_CONFIG")


def pytest_addoption(parser):
    parser.addoption("--portable", action="store_true", help="give every test TURNFEED_PORTABLE=1")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, pytestconfig):
    home = tmp_path_factory.mktemp("home").resolve()
    (home / "tmp").mkdir()
    for name in list(os.environ):
        if not name.startswith(TOOL_VARIABLES):
            monkeypatch.delenv(name)
    fresh = {
        "HOME": home,
        "USERPROFILE": home,
        "TMPDIR": home / "tmp",
        "PATH": os.pathsep.join([str(BIN), "/usr/local/bin", "/usr/bin", "/bin"]),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
    }
    if pytestconfig.getoption("portable"):
        fresh["TURNFEED_PORTABLE"] = "1"
    for name, value in fresh.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def project(home):
    (home / "project").mkdir()
    return home / "project"
