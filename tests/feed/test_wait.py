import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from tests.commands import TURNFEED, start
from tests.hosts import Claude, Codex
from tests.stores import database
from tests.waiting import eventually
from tests.wire import checked, cursor, failure, read, wait
from turnfeed.feed import Cancelled, Feed
from turnfeed.receipts import watch

READ_ONLY = {"TURNFEED_READ_ONLY": "1"}


def arguments(project, after):
    return (
        "observer-wait",
        "--project",
        str(project),
        "--after-cursor",
        after,
        "--timeout-seconds",
        "60",
        "--json",
    )


def test_a_timeout_keeps_the_cursor(project):
    after = cursor(project)
    assert wait(project, after) | {"schema": None} == {
        "schema": None,
        "status": "timeout",
        "afterCursor": after,
        "throughCursor": after,
    }


@pytest.fixture(params=["inotify", "polling"])
def pending(request, monkeypatch):
    """Starts a wait, and returns once it sleeps. With inotify, only an event can wake it."""
    asleep, sleep = threading.Event(), watch.Watcher._sleep
    monkeypatch.setattr(watch.Watcher, "_sleep", lambda *given: (asleep.set(), sleep(*given))[1])
    monkeypatch.setattr(watch, "_MIN_RECHECK", 3600)
    if request.param == "polling":
        monkeypatch.setattr(watch, "_notifier", lambda: None)
    cancel = threading.Event()

    def begin(feed):
        future = pool.submit(feed.wait, feed.read().through_cursor, cancel=cancel)
        assert asleep.wait(30)
        return future

    with ThreadPoolExecutor() as pool:
        yield begin
        cancel.set()


@pytest.mark.parametrize("read_only", [False, True])
def test_the_first_rollout_wakes_a_wait_that_began_before_its_folders_existed(pending, project, read_only):
    future = pending(Feed(project, read_only=read_only))
    Codex(project).turn("one", "1")
    assert future.result(30).through_cursor == cursor(project)


@pytest.mark.parametrize("read_only", [False, True])
def test_claudes_closing_record_wakes_a_wait(pending, project, read_only):
    future = pending(Feed(project, read_only=read_only))
    claude = Claude(project, clock=time.time)
    claude.ask("one")
    claude.answer("1")
    claude.stop()
    time.sleep(0.2)
    assert not future.done()
    claude.summary()
    assert future.result(30).status == "changed"


def test_a_revert_wakes_a_wait_to_resync(pending, project):
    codex = Codex(project)
    undone = codex.turn("one", "1")
    future = pending(Feed(project))
    codex.revert(undone)
    assert future.result(30).status == "resync_required"


def test_a_wait_holds_no_transaction(pending, home, project):
    future = pending(Feed(project))
    Codex(home / "other").turn("elsewhere", "1")
    db = apsw.Connection(str(database()))
    db.set_busy_timeout(20_000)
    assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
    db.close()
    assert not future.done()


def test_the_library_wait_can_be_cancelled(project):
    cancel = threading.Event()
    threading.Timer(0.1, cancel.set).start()
    with pytest.raises(Cancelled):
        Feed(project).wait(cursor(project), cancel=cancel)


def until_store_exists():
    eventually(database().exists)


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_command(project, kind):
    with start(*arguments(project, read(project, env=READ_ONLY)["throughCursor"])) as waiter:
        until_store_exists()
        waiter.send_signal(kind)
        output, errors = waiter.communicate(timeout=30)
    assert (waiter.returncode, output) == (1, "")
    assert checked("observer-error", errors)["code"] == "E_OBSERVER_WAIT_CANCELLED"
    assert os.listdir(database().parent) == [database().name]


def test_the_parents_death_cancels_the_command(project):
    command = [TURNFEED, *arguments(project, read(project, env=READ_ONLY)["throughCursor"])]
    script = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", script, *command], stderr=subprocess.PIPE, text=True
    ) as parent:
        until_store_exists()
        parent.kill()
        assert checked("observer-error", parent.stderr.read())["code"] == "E_OBSERVER_WAIT_CANCELLED"


@pytest.mark.parametrize(
    "options",
    [[], ["--after-cursor", "c", "--timeout-seconds", "3601"], ["--after-cursor", "c", "--limit", "1"]],
)
def test_bad_arguments(project, options):
    assert (
        failure("observer-wait", "--project", project, *options, "--json")["code"] == "E_OBSERVER_WAIT_ARGS"
    )
