import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from freezegun import freeze_time

from tests.commands import json_lines
from tests.hosts import Codex
from tests.released.make import shown
from tests.stores import runs
from tests.wire import pairs, read
from turnfeed.receipts import health
from turnfeed.receipts.paths import store_home

HERE = Path(__file__).parent


def within(found, before):
    """Without the keys that later releases have added."""
    if isinstance(found, dict) and isinstance(before, dict):
        return {key: within(found[key], before[key]) for key in before}
    if isinstance(found, list) and isinstance(before, list) and len(found) == len(before):
        return [within(*pair) for pair in zip(found, before, strict=True)]
    return found


@pytest.mark.parametrize("number", sorted(int(path.stem[7:]) for path in HERE.glob("format-*.zip")))
def test_a_store_of_every_format_opens_whole_without_the_hosts_files(number, project):
    archive = Path(__file__).with_name(f"format-{number}.zip")
    shutil.unpack_archive(archive, store_home())
    expected = json.loads(archive.with_suffix(".json").read_text())
    before = expected["shown"]
    # Its last turn was open. Silence ends it, however recently the archive was made.
    [left_open] = [run for run in before["runs"] if run["status"] == "open"]
    with freeze_time(datetime.fromisoformat(left_open["started_at"]) + timedelta(hours=1), tick=True):
        runs()
    found = shown()[0]
    ended = next(run for run in found["runs"] if run["id"] == left_open["id"])
    left_open |= {"status": "completed", "completed_at": ended["completed_at"]}
    if number > 1:
        left_open["capture"]["guessed"] = True
    before["events"].append(["completed", left_open["id"]])
    since = read("/", before["wire"].pop("throughCursor"))
    assert (since["status"], pairs(since)) == ("delta", [("still open", "3")] if number > 1 else [])
    before["wire"]["turns"] += since["turns"]
    assert within(found, before) == before
    resumed = json_lines("follow", "--after", expected["cursor"], "--no-wait", "--json")
    assert [[event["event"], event["run"]["id"]] for event in resumed] == expected["shown"]["events"][1:]
    Codex(project).turn("new", "1")
    assert len(runs()) == len(expected["shown"]["runs"]) + 1
    assert health.inspect(store_home()).problem is None
