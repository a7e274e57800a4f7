import json
import shutil
from pathlib import Path

import pytest

from tests.commands import json_lines
from tests.hosts import Codex
from tests.released.make import shown
from tests.stores import runs
from turnfeed.receipts import health
from turnfeed.receipts.paths import store_home
from turnfeed.receipts.schema import MIGRATIONS


@pytest.mark.parametrize("number", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_every_format_opens_whole_without_the_hosts_files(number, project):
    archive = Path(__file__).with_name(f"format-{number}.zip")
    shutil.unpack_archive(archive, store_home())
    expected = json.loads(archive.with_suffix(".json").read_text())
    assert shown()[0] == expected["shown"]
    resumed = json_lines("follow", "--after", expected["cursor"], "--no-wait", "--json")
    assert [[event["event"], event["run"]["id"]] for event in resumed] == expected["shown"]["events"][1:]
    Codex(project).turn("new", "1")
    assert len(runs()) == len(expected["shown"]["runs"]) + 1
    assert health.inspect(store_home()).problem is None
