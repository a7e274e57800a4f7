import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.test_layers import FOLDERS

ROOT = Path(__file__).parent.parent


@pytest.fixture
def wheel(home):
    junk = shutil.ignore_patterns(".*", "build", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, home / "source", ignore=junk)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", home / "dist", home / "source"]
    subprocess.run(build, check=True, capture_output=True)
    return next((home / "dist").glob("*.whl"))


def test_the_wheel_holds_everything_under_one_name(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {name.split("/")[0] for name in names} == {"turnfeed", "turnfeed-0.10.0.dist-info"}
    sources = [
        path
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".json", ".typed")
    ]
    assert {f"turnfeed/{path.relative_to(ROOT)}" for path in sources} <= names
