"""A follower's cursor file, its output and its command, when things go wrong around them."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.commands import TURNFEED, start, turnfeed
from tests.hosts import Codex
from tests.recorder.processes import is_running
from tests.stores import database
from tests.waiting import PATIENCE, eventually
from turnfeed.feed import CursorError, Feed

BACKLOG = ("follow", "--from-start", "--cursor-file", "place")


@pytest.fixture
def codex(project):
    codex = Codex(project, clock=time.time)
    codex.turn("one", "1")
    return codex


def test_the_store_is_on_the_disk_before_any_cursor_into_it_is(codex, home, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda fd: (synced.append(os.readlink(f"/proc/self/fd/{fd}")), fsync(fd))
    )
    events = Feed().follow(cursor_file=home / "place", limit=1, timeout=PATIENCE)
    codex.turn("two", "2")
    assert len(list(events)) == 1
    assert synced == [f"{database()}-wal", f"{home}/place.new"] * 2


def test_a_second_follower_on_one_cursor_file_is_refused(codex, home):
    with start(*BACKLOG, "--timeout", PATIENCE) as first:
        assert "one" in first.stdout.readline()
        assert "another follower" in turnfeed(*BACKLOG, "--no-wait", status=1).stderr
        with pytest.raises(CursorError, match="another follower"):
            Feed().follow(cursor_file=home / "place")
        first.kill()
    codex.turn("two", "2")
    assert "two" in turnfeed(*BACKLOG, "--no-wait").stdout


def test_a_loop_that_breaks_lets_go_of_its_cursor_file(codex, home):
    for _ in range(2):
        for event in Feed().follow(from_start=True, cursor_file=home / "place"):
            assert event.run.user == "one"
            break


def test_a_program_that_leaves_a_stream_open_still_exits(codex):
    script = "from turnfeed.feed import Feed; events = Feed().follow(from_start=True); next(events)"
    assert subprocess.run([sys.executable, "-c", script], timeout=PATIENCE).returncode == 0


def test_with_stdout_closed_no_event_is_consumed(codex):
    done = subprocess.run(
        ["sh", "-c", '"$@" >&-', "sh", TURNFEED, *BACKLOG, "--no-wait"], capture_output=True, timeout=PATIENCE
    )
    assert (done.returncode, b"stdout is closed" in done.stderr) == (1, True)
    assert "one" in turnfeed(*BACKLOG, "--no-wait").stdout


@pytest.mark.parametrize(
    ("closing", "arguments", "status"), [(">&-", ["log", "--json"], 0), ("2>&-", ["show", "nothing"], 1)]
)
def test_what_is_meant_for_a_closed_stream_goes_nowhere(closing, arguments, status, codex):
    command = ["sh", "-c", f'"$@" {closing}', "sh", TURNFEED, *arguments]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout, done.stderr) == (status, b"", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_full_stdout_gives_one_message_and_consumes_nothing(codex):
    command = ["sh", "-c", '"$@" >/dev/full', "sh", TURNFEED, *BACKLOG, "--no-wait"]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert "one" in turnfeed(*BACKLOG, "--no-wait").stdout


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, "timeout"])
def test_the_command_ends_with_the_follower_and_the_cursor_stays(how, codex, home):
    command = "(trap '' TERM; sleep 600 & echo $$ $! >pids.new; mv pids.new pids; wait); exit 0"
    with start(*BACKLOG, "--exec", command, "--timeout", 5 if how == "timeout" else PATIENCE) as follower:
        eventually((home / "pids").exists)
        if how != "timeout":
            follower.send_signal(how)
        assert follower.wait(PATIENCE) == (124 if how == "timeout" else 128 + how)
    assert not any(map(is_running, (home / "pids").read_text().split()))
    assert "one" in turnfeed(*BACKLOG, "--no-wait").stdout


@pytest.mark.parametrize(("prefix", "marks"), [("TURNFEED_DISABLE=1", 2), ("", 0)])
def test_only_a_command_that_asks_for_it_has_its_agents_marked(prefix, marks, codex):
    printed = turnfeed("follow", "--from-start", "--no-wait", "--exec", f"{prefix} env").stdout
    names = ("CLAUDE_CODE_ENTRYPOINT", "CODEX_INTERNAL_ORIGINATOR_OVERRIDE")
    assert sum(f"{name}=turnfeed-disable\n" in printed for name in names) == marks


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prctl")
def test_a_pipeline_that_has_died_is_not_waited_for_until_someone_reaps_it(codex):
    # As a container's first process may, it adopts orphans (PR_SET_CHILD_SUBREAPER) and never reaps them.
    adopt = "import ctypes, subprocess, sys; ctypes.CDLL(None).prctl(36, 1); "
    adopt += f"print(subprocess.call(sys.argv[1:], timeout={PATIENCE}))"
    follow = "from turnfeed.cli import hand_over, main; hand_over._TERM_SECONDS = 3600; main.main()"
    pipeline = "(echo; exec sleep 600) | (read line; kill $PPID; exec cat)"
    command = [sys.executable, "-c", adopt, sys.executable, "-c", follow, *BACKLOG, "--exec", pipeline]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout == f"{128 + signal.SIGTERM}\n"


def test_a_timeout_of_a_month_goes_with_a_command(codex):
    assert "one" in turnfeed(*BACKLOG, "--limit", 1, "--timeout", 31 * 86_400, "--exec", "cat").stdout


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_plain_file_can_be_a_cursor_file(make, codex, home):
    make(home / "place")
    assert "not a plain file" in turnfeed(*BACKLOG, "--no-wait", status=1).stderr
    assert not (home / "place.lock").exists()
