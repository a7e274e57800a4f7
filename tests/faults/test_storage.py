"""A store that is full, read-only, locked, damaged or too new, and a clock that steps back."""

import json
import random
import resource
import subprocess
import time

import apsw
import pytest

from tests.commands import TURNFEED, json_lines, turnfeed
from tests.faults.checks import assert_whole
from tests.hosts import Claude, Codex
from tests.stores import database, runs
from tests.wire import checked, cursor, failure, pairs, read
from turnfeed.feed import Feed
from turnfeed.receipts.paths import store_home

# Too much for the disk, but not so long that a hook leaves it to the next catch-up.
NOISE = random.Random(1).randbytes(150_000).hex()


def first_turn(project, **options):
    claude = Claude(project, **options)
    claude.turn("one", "re: one")
    claude.stop()
    return claude, cursor(project)


@pytest.mark.parametrize("room", [0, 40_000, 200_000])
def test_a_disk_that_takes_no_more(project, room):
    claude, after = first_turn(project)
    claude.ask(NOISE)
    claude.answer(f"re: {NOISE}")
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    assert (
        "HOOK_PROCESS_TURN_FAILED"
        in turnfeed("process-turn", stdin=claude.payload(), status=1, **full).stderr
    )
    claude.summary()
    done = turnfeed("observer-read", "--project", project, "--after-cursor", after, "--json", **full)
    assert checked("observer-read", done.stdout)["status"] == "projection_pending"
    assert "may be missing" in turnfeed("log", **full).stderr
    assert_whole({claude: ["one", NOISE]})


def on_a_mount(setup, *arguments, stdin=""):
    """Runs a command where `setup` has changed the mount of the store, `$S`. No other process sees that."""
    script = f'S="{store_home()}"; {setup} || exit 99; exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", TURNFEED, *map(str, arguments)]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    except FileNotFoundError:
        pytest.skip("no unshare")
    if done.returncode == 99 or done.stderr.startswith("unshare"):
        pytest.skip(f"cannot mount here: {done.stderr}")
    return done


@pytest.mark.parametrize(
    "setup",
    [
        'mount --bind "$S" "$S" && mount -o remount,bind,ro "$S"',
        'cp -r "$S" copy$$ && mount -t tmpfs -o size=1m,mode=700 none "$S" && cp copy$$/* "$S"'
        ' && ! cat /dev/zero >"$S/filler" 2>/dev/null',
    ],
    ids=["read-only", "full"],
)
def test_a_file_system_that_cannot_be_written(project, setup):
    claude, after = first_turn(project)
    claude.turn("two", "re: two")
    hook = on_a_mount(setup, "process-turn", stdin=json.dumps(claude.payload()))
    assert (hook.returncode, hook.stdout, "store" in hook.stderr) == (1, "", True)
    options = ("--project", project, "--json")
    page = checked(
        "observer-read", on_a_mount(setup, "observer-read", *options, "--through-cursor", after).stdout
    )
    assert pairs(page) == [("one", "re: one")]
    wake = checked(
        "observer-wait", on_a_mount(setup, "observer-wait", *options, "--after-cursor", after).stdout
    )
    assert "one" in on_a_mount(setup, "log").stdout
    assert wake["throughCursor"] == cursor(project)
    assert_whole({claude: ["one", "two"]})


def test_a_lock_held_too_long_loses_no_binding_and_no_stop(project):
    after = cursor(project)
    holder = apsw.Connection(str(database()))
    holder.execute("BEGIN IMMEDIATE")
    claude = Claude(project, version="2.1.207")
    claude.ask("one")
    claude.answer("re: one")
    assert claude.stop().stderr == ""
    assert read(project, after)["status"] == "projection_pending"
    holder.close()
    assert_whole({claude: ["one"]})


def test_the_clock_steps_back(home, project, monkeypatch):
    known = Codex(project, clock=time.time)
    known.turn("one", "re: one")
    after, place = cursor(project), Feed().follow_cursor()
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 3600 * 10**9)
    (home / "other").mkdir()
    new = Codex(home / "other", clock=lambda: time.time() - 3600)
    known.clock = new.clock
    known.turn("two", "re: two")
    new.turn("three", "re: three")
    assert {event.run.user for event in Feed().follow(place, wait=False)} == {"two", "three"}
    assert [turn.user for turn in Feed(project).read(after).turns] == ["two"]
    assert_whole({known: ["one", "two"], new: ["three"]})


@pytest.mark.parametrize("damage", ["header", "pages", "cut"])
def test_a_damaged_database_is_named_and_rebuilt(damage, home, project):
    claude, after = first_turn(project, version="2.1.207")
    hidden = Codex(project)
    hidden.turn("hidden", "1")
    hidden.stop(env={"TURNFEED_DISABLE": "1"})
    (home / "other").mkdir()
    imported = Codex(home / "other", home=home / "backup")
    imported.turn("old", "re: old")
    turnfeed("import", home / "backup")
    data = database().read_bytes()
    broken = {
        "header": b"x" * 100 + data[100:],
        "pages": data[:4096] + b"\xa5" * (len(data) - 4096),
        "cut": data[:9000],
    }
    database().write_bytes(broken[damage])
    error = failure("observer-read", "--project", project, "--json")
    assert (error["code"], "doctor --repair" in error["message"]) == ("E_OBSERVER_READ_DB_IO", True)
    assert "doctor --repair" in turnfeed("log", status=1).stderr
    claude.ask("two")
    claude.answer("re: two")
    assert "doctor --repair" in claude.stop(status=1).stderr
    turnfeed("doctor", "--repair", status=None)
    assert [path.read_bytes() for path in database().parent.glob("*.damaged-*[0-9]")] == [broken[damage]]
    assert pairs(read(project, after)) == [("two", "re: two")]
    assert_whole({claude: ["one", "two"], imported: ["old"]})


def test_a_newer_store_is_refused_untouched(project):
    claude, _ = first_turn(project)
    db = apsw.Connection(str(database()))
    db.execute("PRAGMA user_version = 99")
    db.close()
    before = database().read_bytes()
    claude.turn("two", "2")
    assert failure("observer-read", "--project", project, "--json")["code"] == "E_OBSERVER_READ_DB_SCHEMA"
    for errors in (claude.stop(status=1), turnfeed("import", status=1), turnfeed("follow", status=1)):
        assert "upgrade turnfeed" in errors.stderr
    turnfeed("doctor", "--repair", status=1)
    assert database().read_bytes() == before


def test_a_marker_cut_short_harms_no_later_one(project):
    claude, _ = first_turn(project)
    with (database().parent / "markers.jsonl").open("a") as markers:
        markers.write('\n{"mark": "hide", "host": "cla')
    assert len(json_lines("log", "--json")) == 1
    turnfeed("forget", "--thread", claude.id, "--yes")
    assert runs() == []
