"""The repair as a user meets it: what it says, and what goes on around it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import apsw
import pytest

from tests.commands import json_lines, start, turnfeed
from tests.hosts import Claude, Codex
from tests.install.files import doctor
from tests.repair.damage import (
    PAGE,
    Snapshot,
    delete_host_files,
    events,
    history,
    page_of,
    repair,
    spoil,
    wire_cursor,
)
from tests.stores import database, runs, stored_bytes
from tests.waiting import PATIENCE
from turnfeed.feed import Feed
from turnfeed.receipts import repair as rebuilding
from turnfeed.receipts import schema
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home

RELEASED = Path(__file__).parents[1] / "released"
SECRET = "correct-horse-9f3Kx2"
KILLED_AT = """
import os, signal, sys
from turnfeed.receipts import health, repair
from turnfeed.receipts.paths import store_home
owner = os if sys.argv[1] == "replace" else repair
setattr(owner, sys.argv[1], lambda *_: os.kill(os.getpid(), signal.SIGKILL))
health.repair(store_home())
"""


def set_aside():
    return list(database().parent.glob("*.damaged-*"))


def repair_check():
    [report] = json_lines("doctor", "--repair", "--json", status=None)
    return next(check for check in report["checks"] if check["name"] == "repair")


def sql(statement, *values):
    with open_store(store_home()) as store:
        return store.rows(statement, *values)


def test_doctor_says_how_many_runs_were_kept_and_how_many_could_not_be_read(home):
    history(home, 5)
    delete_host_files()
    spoil(page_of("runs_by_launch"))
    check = repair_check()
    assert check["status"] == "ok" and "kept: 9; runs that could not be read: 0;" in check["message"]
    spoil(page_of("texts", "overflow"))
    check = repair_check()
    assert check["status"] == "warning" and "kept: 8; runs that could not be read: 1;" in check["message"]


@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_garbled_text_that_sqlite_takes_for_intact_is_read_again(home, filling):
    history(home, 5)
    before = runs()
    with database().open("r+b") as file:
        file.seek((page_of("texts", "overflow") - 1) * PAGE + 100)
        file.write(filling * 50)
    assert doctor(status=1)["store.integrity"]["status"] == "failed"
    assert (repair().lost, runs()) == (0, before)


@pytest.mark.parametrize(("place", "filling"), [(0, b"x" * 100), (16, b"\0\3")])
def test_a_damaged_header_loses_nothing_that_is_only_in_the_wal(home, project, place, filling):
    history(home, 3)
    with open_store(store_home()):
        Codex(project).turn("in the WAL", "1")
        before, snapshot = runs(), Snapshot()
    snapshot.restore()
    delete_host_files()
    with database().open("r+b") as file:
        file.seek(place)
        file.write(filling)
    repair()
    assert runs() == before


def test_cursors_of_runs_that_an_upgrade_corrected_stay_good(home):
    claude, _ = history(home, 5)
    # As after an upgrade: the links were made from other words than the files give today.
    sql("UPDATE receipts SET chain = lower(hex(randomblob(32)))")
    cursor = wire_cursor(claude)
    spoil(page_of("runs"))
    repair()
    claude.turn("next", "1")
    assert [turn.user for turn in Feed(claude.project).read(cursor).turns] == ["next"]


@pytest.mark.parametrize("more", [(), ("threads",), ("threads", "threads_by_digest")])
def test_texts_are_read_again_from_a_file_that_the_store_no_longer_knows(home, more):
    history(home, 5)
    before = runs()
    tables = ("sources", "sqlite_autoindex_sources_1", "sources_by_thread", *more)
    spoil(*map(page_of, tables), page_of("texts"))
    assert (repair().lost, runs()) == (0, before)


def test_a_table_that_a_later_change_adds_is_carried(home, monkeypatch):
    added = (*schema.MIGRATIONS[:-1], schema.MIGRATIONS[-1] + "CREATE TABLE notes (run INTEGER, note TEXT);")
    for module in ("store", "opening", "layouts"):
        monkeypatch.setattr(f"turnfeed.receipts.{module}.MIGRATIONS", added)
    history(home, 3)
    sql("INSERT INTO notes (run, note) VALUES (1, 'kept')")
    spoil(1)
    repair()
    assert sql("SELECT run, note FROM notes") == [(1, "kept")]


@pytest.mark.parametrize(
    ("step", "is_header"),
    [("salvage", False), ("_refill", False), ("_without_files", False), ("replace", True)],
)
def test_a_repair_that_is_killed_loses_nothing(home, step, is_header):
    history(home, 5)
    before = runs()
    delete_host_files()
    spoil(1 if is_header else page_of("checkpoints"))
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, step], timeout=PATIENCE)
    assert killed.returncode == -signal.SIGKILL
    repair()
    assert runs() == before and len(set_aside()) == 1


def test_a_hook_and_a_follower_go_on_through_a_repair(home, monkeypatch):
    claude, codex = history(home, 3)
    place, cursor, broken = events()[-1].cursor, wire_cursor(claude), page_of("reads_by_record")
    salvage = rebuilding.salvage

    def with_a_hook_meanwhile(*arguments):
        losses = salvage(*arguments)
        claude.turn("meanwhile", "1")
        assert claude.stop().stderr == ""
        assert is_locked()
        return losses

    monkeypatch.setattr(rebuilding, "salvage", with_a_hook_meanwhile)
    spoil(broken)
    with start("follow", "--after", place, "--json", "--limit", 3, "--timeout", PATIENCE) as follower:
        codex.turn("before", "1")
        first = follower.stdout.readline()
        repair()
        codex.turn("after", "1")
        lines = [first, *follower.stdout]
    assert sorted(json.loads(line)["run"]["user"] for line in lines) == ["after", "before", "meanwhile"]
    assert [turn.user for turn in Feed(claude.project).read(cursor).turns] == ["meanwhile"]


def is_locked():
    script = "import apsw, sys; apsw.Connection(sys.argv[1]).execute('BEGIN IMMEDIATE')"
    tried = subprocess.run([sys.executable, "-c", script, database()], capture_output=True, text=True)
    return "BusyError" in tried.stderr


def test_a_pruned_turn_that_went_on_is_not_pruned_again(project):
    claude = Claude(project)
    claude.ask("waited for long")
    runs()
    turnfeed("prune", "--before", "2d", "--yes")
    assert runs() == []
    claude.answer("done", at=time.time())
    claude.summary()
    before = runs()
    spoil(page_of("meta"))
    repair()
    assert runs() == before and len(before) == 1


@pytest.mark.parametrize("command", [("forget", "--project", "Codex"), ("prune", "--before", "2d")])
def test_erasing_reaches_the_database_that_was_set_aside(home, command):
    history(home, 3)
    spoil(page_of("runs_by_launch"))
    repair()
    turnfeed(*command, "--dry-run")
    assert set_aside()
    assert turnfeed(*command, "--yes").stderr == ""
    assert b"codex 0" not in stored_bytes() and not set_aside()


def leave_as_the_first_release_did():
    """Its repair renamed the database, and made an empty one. One of the runs has a secret that it missed."""
    shutil.unpack_archive(RELEASED / "format-1.zip", store_home())
    db = apsw.Connection(str(database()))
    db.execute("UPDATE texts SET error = ? WHERE user = '日本語'", [f"DB_PASSWORD={SECRET}"])
    db.close()
    spoil(page_of("runs_by_alias"))
    os.rename(database(), f"{database()}.damaged-1798900000000000000")
    return json.loads((RELEASED / "format-1.json").read_text())["shown"]["runs"]


def test_the_runs_that_the_first_release_set_aside_come_back_redacted(project):
    before = leave_as_the_first_release_did()
    Codex(project).turn("since then", "1")
    place = Feed().follow_cursor()
    after = {run["id"]: run for run in json_lines("export")}
    for run in before:
        same = ("user", "assistant", "usage", "parent", "thread", "project", "reads")
        assert [after[run["id"]][key] for key in same] == [run[key] for key in same]
        assert len(after[run["id"]]["tool_calls"]) == len(run["tool_calls"])
    assert len(after) == len(before) + 1
    assert not set_aside() and SECRET.encode() not in stored_bytes()
    assert events(place) == []
    assert len(json_lines("search", "日本語", "--json")) == 1


def test_what_was_forgotten_since_does_not_come_back_from_there():
    before = leave_as_the_first_release_did()
    [run] = [run for run in before if run["user"] == "日本語"]
    marker = {"mark": "forget", "runs": [], "thread": run["thread"], "before": int(time.time() * 1000)}
    with database().with_name("markers.jsonl").open("a") as markers:
        print(json.dumps(marker), file=markers)
    threads = {run["thread"] for run in json_lines("export")}
    assert threads == {run["thread"] for run in before} - {run["thread"]}
    assert "日本語".encode() not in stored_bytes()
