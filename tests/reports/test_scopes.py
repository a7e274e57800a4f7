"""What `exclude`, `--repo`, `forget` and `prune` cover, and what they must leave."""

import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.commands import TURNFEED, json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.presence import process, status_file
from tests.stores import configure, database, outline, runs, stored_bytes
from tests.waiting import PATIENCE
from tests.wire import cursor, pairs, read
from turnfeed.cli.main import run as command
from turnfeed.feed import Feed
from turnfeed.hosts.protocol import HIDDEN_MARK

REMOTE = "https://bob:made-up-word@example.com/acme/shop.git"
TWO_DAYS = 2 * 86_400


def git(folder, *arguments):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    subprocess.run(
        ["git", *identity, "-C", folder, *arguments], check=True, capture_output=True, timeout=PATIENCE
    )


@pytest.fixture
def repo(home):
    (repo := home / "clients/shop").mkdir(parents=True)
    git(repo, "init")
    git(repo, "commit", "--allow-empty", "-m", "first")
    git(repo, "remote", "add", "origin", "git@example.com:acme/shop.git")
    return repo


@pytest.fixture(params=["there", "by its remote", "by its name", "by git's record"])
def worktree_thread(request, home, repo):
    """A thread in a worktree, and two that only look like one."""
    folder = home / (".codex/worktrees/a1b2/shop" if request.param == "by its name" else "feature")
    git(repo, "worktree", "add", "--detach", folder)
    git_facts = {"repository_url": REMOTE} if request.param == "by its remote" else {}
    thread = Codex(folder / "src", git=git_facts, clock=lambda: time.time() - 1)
    thread.turn("confidential", "1")
    if request.param == "by git's record":
        shutil.rmtree(folder)
    elif request.param != "there":
        git(repo, "worktree", "remove", folder)
    other = {"repository_url": "https://example.com/other/shop"}
    Codex(home / ".codex/worktrees/c3d4/shop", git=other).turn("another remote", "1")
    Codex(home / "gone/shop").turn("no worktree", "1")
    return thread


@pytest.mark.parametrize("folder", ["~/clients/shop", "~/clients"])
def test_exclude_covers_worktrees(folder, worktree_thread):
    configure(f'exclude = ["{folder}"]')
    assert [user for _, user, _ in outline()] == ["another remote", "no worktree"]
    assert (b"confidential" in stored_bytes(), b"made-up-word" in stored_bytes()) == (False, False)


def test_repo_covers_worktrees(worktree_thread, repo):
    assert [run["user"] for run in json_lines("log", "--json", "--repo", repo)] == ["confidential"]


def test_forgetting_a_project_covers_its_worktrees(worktree_thread, home, repo):
    shutil.copytree(home / ".codex", home / "backup")
    later = Codex(worktree_thread.project, home=home / "backup", git={"repository_url": REMOTE})
    later.turn("confidential too", "2")
    assert "1 run" in turnfeed("forget", "--project", repo, "--yes").stdout
    turnfeed("import", home / "backup")
    assert [user for _, user, _ in outline()] == ["another remote", "no worktree"]
    assert b"confidential" not in stored_bytes()


def test_one_folder_under_two_names_is_one_folder(home, project):
    """As on macOS, where case does not matter. Here a bind mount gives the second name."""
    (home / "PROJECT").mkdir()
    Codex(project / "src").turn("confidential", "1")
    script = """mount --bind project PROJECT || exit 99
        "$0" log --json --project PROJECT; "$0" forget --project PROJECT --yes"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, TURNFEED], capture_output=True, text=True, timeout=PATIENCE
    )
    if done.returncode == 99 or done.stderr.startswith("unshare"):
        pytest.skip(f"cannot mount here: {done.stderr}")
    assert ("confidential" in done.stdout, "Erased 1 run" in done.stdout) == (True, True)


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_turn_that_was_pruned_while_it_was_silent_is_delivered_whole_when_it_finishes(host, project):
    thread = host(project, clock=lambda: time.time() - TWO_DAYS)
    thread.ask("xyzzy")
    if host is Claude:
        thread.tool("Bash", {}, "before")
    assert outline() == [("interrupted", "xyzzy", "")]
    place, after = Feed().follow_cursor(), cursor(project)
    turnfeed("prune", "--before", "1d", "--yes")
    assert (runs(), b"xyzzy" in stored_bytes()) == ([], False)
    thread.clock = time.time
    thread.answer("done")
    thread.stop()
    thread.summary() if host is Claude else thread.event("task_complete")
    [event] = Feed().follow(place, wait=False)
    assert (event.event, event.run.user, len(event.run.tool_calls)) == ("completed", "xyzzy", host is Claude)
    assert pairs(read(project, after)) == [("xyzzy", "done")]


def test_prune_spares_a_turn_that_is_known_to_be_waiting(project):
    claude = Claude(project, clock=lambda: time.time() - TWO_DAYS)
    claude.ask("one")
    with process() as host:
        status_file(claude, host.pid, "waiting")
        assert "Erased 0 runs" in turnfeed("prune", "--before", "1d", "--yes").stdout


def test_a_pruned_turn_that_a_later_prompt_cuts_off_stays_erased(project):
    claude = Claude(project, clock=lambda: time.time() - TWO_DAYS)
    claude.ask("xyzzy")
    turnfeed("prune", "--before", "1d", "--yes")
    claude.clock = time.time
    claude.turn("later", "1")
    assert (outline(), b"xyzzy" in stored_bytes()) == ([("completed", "later", "1")], False)


@pytest.mark.parametrize("erasure", [["forget", "--project", "project"], ["prune", "--before", "0d"]])
def test_erasing_under_a_fast_clock_swallows_no_later_turn(erasure, project):
    with freeze_time(datetime.now(UTC) + timedelta(days=3), tick=True):
        Codex(project, clock=lambda: time.time() - 1).turn("xyzzy", "1")
        assert command([*erasure, "--yes"]) == 0
    Codex(project, clock=time.time).turn("new", "2")
    assert outline() == [("completed", "new", "2")]
    # Nor in a database that is rebuilt once the true time has passed the false one.
    for path in database().parent.glob(f"{database().name}*"):
        path.unlink()
    with freeze_time(datetime.now(UTC) + timedelta(days=4), tick=True):
        assert outline() == [("completed", "new", "2")]


def test_queued_words_are_forgotten_too(project):
    claude = Claude(project, clock=lambda: time.time() - 1)
    claude.ask("one")
    claude.append(
        {"type": "queue-operation", "operation": "enqueue", "content": "xyzzy", "timestamp": claude.stamp()}
    )
    runs()
    assert b"xyzzy" in stored_bytes()
    turnfeed("forget", "--run", runs()[0].id, "--yes")
    assert b"xyzzy" not in stored_bytes()


def test_a_thread_that_bears_the_mark_is_never_stored(project):
    Claude(project).ask("xyzzy", entrypoint=HIDDEN_MARK)
    marked = Codex(project, originator=HIDDEN_MARK)
    marked.turn("xyzzy", "1")
    Codex(project, source={"subagent": "review"}, session_id=marked.id).turn("xyzzy", "1")
    assert (runs(), b"xyzzy" in stored_bytes()) == ([], False)


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_thread_that_starts_hidden_is_never_stored_although_no_stop_comes(host, project):
    thread = host(project)
    thread.stop(env={"TURNFEED_DISABLE": "1"}, hook_event_name="SessionStart")
    thread.ask("xyzzy")
    assert (runs(), b"xyzzy" in stored_bytes()) == ([], False)
