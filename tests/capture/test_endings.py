"""Turns that end with no record of their end, and turns that only look as if they had."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.presence import process, status_file, writer_lock
from tests.stores import configure, outline, runs, stored_bytes
from tests.waiting import PATIENCE
from tests.wire import cursor, pairs, read, served
from turnfeed.feed import Feed
from turnfeed.hosts import processes
from turnfeed.hosts.codex.parser import run_id_of

QUIET, TEN_MINUTES, A_DAY = 1.5, 601, 86_401


@pytest.fixture(autouse=True, params=["linux", "portable"])
def platform(request, home, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv("TURNFEED_PORTABLE", "1")
    return request.param


def later(seconds):
    return freeze_time(datetime.now(UTC) + timedelta(seconds=seconds), tick=True)


def statuses(seconds=0):
    with later(seconds):
        return [(run.status, run.stop_reason == "host_exited") for run in runs()]


def events(after, seconds=0):
    with later(seconds):
        return [(event.event, event.run.user) for event in Feed().follow(after, wait=False)]


def working(host, project, answered=False, **options):
    thread = host(project, clock=time.time, **options)
    thread.ask("one")
    if host is Claude:
        thread.tool("Bash", {}, "")
    if answered:
        thread.answer("1")
    return thread


OPEN, COMPLETED, INTERRUPTED, EXITED = (
    [("open", False)],
    [("completed", False)],
    [("interrupted", False)],
    [("interrupted", True)],
)


@pytest.mark.parametrize("bound", [False, True])
@pytest.mark.parametrize("host", [Claude, Codex])
@pytest.mark.parametrize(
    ("answered", "silence", "ending"), [(True, 600, COMPLETED), (False, 86_400, INTERRUPTED)]
)
def test_with_nothing_known_of_the_host_silence_ends_a_turn(host, bound, answered, silence, ending, project):
    thread = working(host, project, answered)
    if bound:
        thread.stop(last_assistant_message=None)
    assert statuses(silence - 60) == OPEN
    assert statuses(silence + 1) == ending


@pytest.mark.parametrize(
    "last",
    [[{"type": "thinking", "thinking": "Hm."}], [{"type": "text", "text": "\n\n"}]],
    ids=["thinking", "blank"],
)
def test_neither_exit_nor_silence_completes_a_turn_with_no_final_answer(last, project):
    claude = working(Claude, project)
    claude.reply(last, "end_turn")
    claude.append({"type": "cost-state"})
    assert statuses(QUIET) == EXITED


def test_codexs_commentary_is_no_final_answer(project):
    codex = Codex(project, legacy=True)
    codex.ask("one")
    codex.event("agent_message", message="Let me look.", phase="commentary")
    assert statuses() == INTERRUPTED


@pytest.mark.parametrize("answered", [False, True])
@pytest.mark.parametrize("status", ["busy", "waiting"])
def test_a_claude_at_work_keeps_its_turn_open_for_as_long_as_it_lives(status, answered, project):
    claude = working(Claude, project, answered)
    with process() as host:
        status_file(claude, host.pid, status)
        assert statuses(3 * A_DAY) == OPEN
    assert statuses(3 * A_DAY) == (COMPLETED if answered else EXITED)


@pytest.mark.parametrize(("answered", "ending"), [(True, COMPLETED), (False, INTERRUPTED)])
def test_an_idle_claude_ends_its_turn_once_the_file_is_quiet(answered, ending, project):
    claude = working(Claude, project, answered)
    status_file(claude, os.getpid(), "idle")
    with freeze_time(datetime.fromtimestamp(claude.path.stat().st_mtime + 0.5, UTC)):
        assert outline()[0][0] == "open"
    assert statuses(QUIET) == ending


def test_a_turn_is_not_ended_in_the_moment_in_which_its_host_goes_idle(project):
    """The status changes first, and the answer is written after it."""
    claude = working(Claude, project)
    status_file(claude, os.getpid(), "idle", statusUpdatedAt=int((time.time() + 300) * 1000))
    assert statuses(299) == OPEN


def test_a_pid_that_another_process_has_taken_keeps_no_turn_open(project):
    status_file(working(Claude, project), os.getpid(), procStart="1", startedAt=1000)
    assert statuses(QUIET) == EXITED


def test_a_stale_status_file_does_not_speak_for_the_process_that_has_resumed_the_thread(project):
    claude = working(Claude, project)
    status_file(claude, os.getppid(), procStart="1", startedAt=1000)
    status_file(claude, os.getpid())
    assert statuses(A_DAY) == OPEN


@pytest.mark.parametrize("domain", ["linux:another-machine:pid:[4026531836]", processes.domain() + "1", None])
def test_a_process_that_may_be_elsewhere_is_not_taken_for_gone(domain, project):
    claude = working(Claude, project)
    with process() as host:
        status_file(claude, host.pid, pidDomain=domain)
    assert (statuses(TEN_MINUTES), statuses(A_DAY)) == (OPEN, INTERRUPTED)


@pytest.mark.parametrize(("version", "ending"), [("2.1.358", EXITED), ("2.0.76", OPEN)])
def test_no_trace_counts_only_for_a_version_that_leaves_one(version, ending, home, project):
    working(Claude, project, version=version)
    assert statuses(QUIET) == OPEN
    (home / ".claude/sessions").mkdir()
    assert statuses(QUIET) == ending


@pytest.mark.parametrize("content", ["", '{"pid": 1', "[]", '{"sessionId": 5, "pid": "x"}'])
def test_a_status_file_that_cannot_be_read_ends_nothing_while_its_process_lives(content, project):
    status_file(working(Claude, project), os.getpid()).write_text(content)
    assert statuses(QUIET) == OPEN


def test_a_background_sub_agent_works_on_while_its_parent_is_idle(project):
    claude, agent = working(Claude, project, answered=True), Claude(project, clock=time.time)
    claude.summary()
    agent.id, agent.prompt_id = claude.id, claude.prompt_id
    agent.path = claude.path.with_suffix("") / "subagents/agent-a1.jsonl"
    agent.path.parent.mkdir(parents=True)
    agent.user("count", isSidechain=True)
    status_file(claude, os.getpid(), "idle")
    with later(QUIET):
        runs()
    assert [child["status"] for child in json_lines("show", runs()[0].id, "--json")[0]["subagents"]] == [
        "open"
    ]


@pytest.mark.parametrize("host", [Claude, Codex])
def test_session_end_says_that_the_host_is_gone(host, project):
    thread = working(host, project)
    thread.stop(hook_event_name="SessionEnd")
    assert statuses(QUIET) == EXITED


@pytest.mark.parametrize("host", [Claude, Codex])
def test_session_end_does_not_speak_for_the_process_that_has_resumed_the_thread(host, project):
    thread = working(host, project)
    thread.stop(hook_event_name="SessionEnd")
    assert statuses(QUIET) == EXITED
    with later(60):
        thread.clock = time.time  # The frozen one.
        thread.ask("two")
        os.utime(thread.path, (time.time(),) * 2)
    assert statuses(60 + QUIET)[1:] == OPEN


@pytest.mark.parametrize("host", [Claude, Codex])
def test_records_from_a_fast_clock_keep_no_turn_open(host, project):
    thread = host(project, clock=lambda: time.time() + 30 * A_DAY)
    thread.ask("one")
    thread.answer("1")
    assert (statuses(), statuses(TEN_MINUTES)) == (OPEN, COMPLETED)


@pytest.mark.parametrize("host", [Claude, Codex])
def test_an_old_file_that_is_in_mid_line_is_given_a_moment(host, project):
    thread = host(project)
    thread.ask("one")
    thread.answer("1")
    thread.append(b'{"type": ')
    with freeze_time(datetime.fromtimestamp(thread.path.stat().st_mtime, UTC)):
        assert outline() == [("open", "one", "1")]
    assert statuses(QUIET) == COMPLETED


def test_a_stop_is_not_the_end_while_another_hook_may_block_it(project):
    claude, after = working(Claude, project, answered=True), cursor(project)
    status_file(claude, os.getpid())
    claude.stop()
    assert statuses(TEN_MINUTES) == OPEN
    claude.block()
    claude.answer("2")
    claude.summary()
    assert pairs(read(project, after)) == [("one", "2")]


def test_codex_is_at_work_while_its_lock_is_held_and_gone_once_it_is_not(project):
    codex = working(Codex, project, cli_version="0.177.4")
    with writer_lock(codex):
        assert statuses(3 * A_DAY) == OPEN
    assert statuses(3 * A_DAY) == EXITED


def test_a_lock_whose_holder_could_be_out_of_sight_ends_nothing(project, monkeypatch):
    codex = working(Codex, project, cli_version="0.177.4")
    with writer_lock(codex):
        pass
    monkeypatch.setattr(processes, "_FIRST_NAMESPACE", "another")
    assert statuses(QUIET) == OPEN


@pytest.mark.parametrize(("version", "ending"), [("0.177.4", EXITED), ("0.120.0", OPEN), ("1.17.7", OPEN)])
def test_no_lock_counts_only_for_a_codex_that_keeps_them(version, ending, home, project):
    working(Codex, project, cli_version=version)
    (home / ".codex/thread-writer-locks").mkdir()
    assert statuses(QUIET) == ending


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_turn_that_was_taken_for_interrupted_completes_as_the_same_run(host, project):
    after, thread = Feed().follow_cursor(), working(host, project)
    assert events(after, A_DAY) == [("interrupted", "one")]
    first = runs()[0].id
    time.sleep(0.002)
    thread.answer("1")
    assert outline() == [("open", "one", "1")]
    thread.stop()
    thread.summary() if host is Claude else thread.event("task_complete")
    assert events(after) == [("interrupted", "one"), ("completed", "one")]
    assert ([(run.id, run.stop_reason != "host_exited") for run in runs()], served(project)) == (
        [(first, True)],
        [("one", "1")],
    )


@pytest.mark.parametrize("host", [Claude, Codex])
def test_the_hosts_own_record_of_a_guessed_ending_makes_no_second_event(host, project):
    after, thread = Feed().follow_cursor(), working(host, project)
    statuses(A_DAY)
    thread.turn("two", "2")
    thread.ask("three")
    thread.answer("3")
    statuses(TEN_MINUTES)
    thread.summary() if host is Claude else thread.event("task_complete")
    assert events(after) == [("interrupted", "one"), ("completed", "two"), ("completed", "three")]


@pytest.mark.parametrize("host", [Claude, Codex])
def test_what_follows_a_guessed_completion_is_a_continuation(host, project):
    thread = working(host, project, answered=True)
    assert statuses(TEN_MINUTES) == COMPLETED
    thread.answer("more")
    thread.summary() if host is Claude else thread.event("task_complete")
    expected = [("user", "one", "1"), ("continuation", "", "more")]
    assert [(run.trigger, run.user, run.assistant) for run in runs()] == expected
    thread.path.write_bytes(b"\n" + thread.path.read_bytes())
    assert [(run.trigger, run.user, run.assistant) for run in runs()] == expected


def test_a_turn_that_has_waited_for_days_is_news_when_its_host_is_killed(project):
    claude = Claude(project, clock=lambda: time.time() - 3 * A_DAY)
    claude.ask("one")
    with process() as host:
        status_file(claude, host.pid, "waiting")
        after = Feed().follow_cursor()
    assert events(after, QUIET) == [("interrupted", "one")]


def test_a_turn_whose_stop_hooks_were_running_when_the_cursor_was_taken_is_news(project):
    claude = working(Claude, project, answered=True)
    time.sleep(0.002)
    after = Feed().follow_cursor()
    claude.append({"type": "cost-state"})
    assert events(after) == [("completed", "one")]


def test_a_turn_ends_although_its_file_is_gone(project):
    claude = working(Claude, project, answered=True)
    runs()
    claude.path.unlink()
    assert (statuses(), statuses(TEN_MINUTES), outline()) == (OPEN, COMPLETED, [("completed", "one", "1")])


def test_a_turn_that_was_handed_to_a_process_which_never_came_ends_too(project):
    working(Claude, project).append({"type": "continued-in", "continuedInSessionId": "other"})
    assert (statuses(TEN_MINUTES), statuses(A_DAY), outline()) == (
        OPEN,
        INTERRUPTED,
        [("interrupted", "one", "")],
    )


@pytest.mark.parametrize("read_only", [False, True])
def test_waiting_readers_learn_of_a_killed_host_with_no_file_being_written(read_only, project):
    claude = working(Claude, project, answered=True)
    with ThreadPoolExecutor() as pool, process() as host:
        status_file(claude, host.pid)
        claude.stop()
        feed = Feed(project, read_only=read_only)
        waiters = [pool.submit(feed.wait, cursor(project), timeout=PATIENCE)]
        if not read_only:
            waiters.append(pool.submit(next, feed.follow(timeout=PATIENCE)))
        time.sleep(1.6)
        assert not any(waiter.done() for waiter in waiters)
        host.kill()
        assert [waiter.result()[0] for waiter in waiters] == ["changed", "completed"][: len(waiters)]


def test_a_turn_is_visible_from_its_prompt_on(project):
    for host in (Claude, Codex):
        host(project, clock=time.time).ask(host.__name__)
    assert outline() == [("open", "Claude", ""), ("open", "Codex", "")]


@pytest.mark.parametrize("config", ['exclude = ["~/project"]', 'hosts = ["gemini"]'])
@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_turn_ends_although_its_file_is_no_longer_read(host, config, project):
    thread = working(host, project, **({"version": "2.0.0"} if host is Claude else {}))
    assert statuses() == [("open", False)]
    configure(config)
    thread.answer("xyzzy")
    assert statuses(A_DAY) == [("interrupted", False)]
    assert b"xyzzy" not in stored_bytes()
    configure("")
    assert statuses(A_DAY) == [("completed", False)]


def test_an_answered_turn_that_was_given_up_completes_once_its_file_is_read_again(project):
    claude = Claude(project, version="2.0.0", clock=time.time)
    claude.ask("one")
    claude.answer("1")
    assert statuses() == [("open", False)]
    configure('exclude = ["~/project"]')
    assert statuses(TEN_MINUTES) == [("interrupted", False)]
    configure("")
    assert statuses(TEN_MINUTES) == [("completed", False)]


def test_a_codex_turn_that_is_silent_from_its_very_start_is_still_one_turn(project):
    codex = Codex(project)
    codex.turn_id = "slow"
    codex.event("task_started")
    assert runs() == []
    codex.event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "one"}]})
    codex.answer("1")
    codex.event("task_complete")
    assert [(run.id, run.user, run.assistant) for run in runs()] == [(run_id_of("slow"), "one", "1")]


def test_an_old_codex_that_answers_late_leaves_the_ids_of_its_turns_alone(project):
    codex = Codex(project, legacy=True)
    codex.event("user_message", message="one")
    assert statuses() == [("interrupted", False)]
    codex.answer("1")
    for number in "23":
        codex.event("user_message", message=number)
        codex.answer(number)
    assert outline() == [("completed", "one", "1"), ("completed", "2", "2"), ("completed", "3", "3")]
    read_whole = json_lines("export", env={"TURNFEED_HOME": str(project / "store")})
    assert [run.id for run in runs()[1:]] == [run["id"] for run in read_whole[1:]]
    turnfeed("forget", "--run", runs()[0].id, "--yes")
    codex.path.write_bytes(b"\n" + codex.path.read_bytes())
    assert [run.user for run in runs()] == ["2", "3"]
