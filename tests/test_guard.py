import os
from pathlib import Path

from turnfeed import hosts
from turnfeed.receipts.paths import config_file, store_home


def test_nothing_points_outside_the_throwaway_home(home, pytestconfig):
    homes = [hosts.host_named(name).home(os.environ) for name in hosts.NAMES]
    for path in (store_home(), config_file(), *homes, Path.home()):
        assert Path(path).is_relative_to(home)
    names = {name for name in os.environ if not name.startswith(("PYTEST_", "COVERAGE_PROCESS_CONFIG"))}
    asked_for = {"TURNFEED_PORTABLE"} if pytestconfig.getoption("portable") else set()
    assert names == {"HOME", "USERPROFILE", "TMPDIR", "PATH", "LANG", "TZ", *asked_for}
