"""Writes a store in the current format beside this file, with what it must go on showing."""

import json
import os
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

import apsw

from tests.capture.test_samples import SAMPLES, lay_out
from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.recorder.conftest import FAKE
from tests.stores import configure, database
from turnfeed.receipts.paths import store_home
from turnfeed.receipts.schema import MIGRATIONS


def lasting(entry):
    return {key: entry[key] for key in entry if key not in ("cost_usd", "unpriced_models", "machine")}


def shown():
    """All that a store shows, but for costs, which follow the price list, and this machine's name."""
    events = json_lines("follow", "--from-start", "--no-wait", "--json")
    found = {
        "runs": json_lines("export"),
        "events": [[event["event"], event["run"]["id"]] for event in events],
        "search": [run["id"] for run in json_lines("search", "question", "--json")],
        "usage": json_lines("usage", "--by", "host,model", "--json")[0]["groups"],
        "wire": json_lines("observer-read", "--project", "/", "--json")[0],
    }
    return json.loads(json.dumps(found), object_hook=lasting), events[0]["cursor"]


def fill(home):
    project = home / "project"
    project.mkdir()
    for sample in ("claude/rewind", "claude/headless_mix", "codex/tools_code_mode", "codex/subagent"):
        lay_out(SAMPLES / sample, home)
    claude = Claude(project, clock=time.time)
    claude.turn("to be forgotten", "1")
    claude.turn("日本語", "2")
    claude.ask("still open")
    claude.answer("3")
    claude.stop()
    Codex(project).stop(env={"TURNFEED_DISABLE": "1"})
    configure(f"[runtimes.fake]\ncommand = {json.dumps(FAKE)}")
    turnfeed("run", "fake", "metered hello", cwd=project)
    turnfeed("forget", "--run", json_lines("search", "forgotten", "--json")[0]["id"], "--yes")


def remove_machine_id():
    with closing(apsw.Connection(str(database()))) as connection:
        connection.execute("UPDATE launches SET domain = 'linux:elsewhere'; VACUUM")


def main():
    target = Path(__file__).with_name(f"format-{len(MIGRATIONS)}")
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ["HOME"] = home
        fill(Path(home))
        found, cursor = shown()
        remove_machine_id()
        shutil.make_archive(str(target), "zip", store_home())
    target.with_suffix(".json").write_text(json.dumps({"shown": found, "cursor": cursor}) + "\n")


if __name__ == "__main__":
    main()
