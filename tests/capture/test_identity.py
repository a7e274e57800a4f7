"""Copies, rewrites, migrations and moves: a turn stays one turn, and its thread's."""

import json
import os
import shutil
import time

import pytest
from freezegun import freeze_time

from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.stores import outline, runs
from tests.wire import cursor, pairs, read, served
from turnfeed.feed import Feed

each_host = pytest.mark.parametrize("host", [Claude, Codex])
COPIES = [
    "{}.sync-conflict-20270102-101010-ABCDEFG",
    "{} (1)",
    "{}_backup",
    "{}_1",
    "{} 2",
    "{}_20270102",
    "{}_3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b",
    "{}-LAPTOP",
]


def events(after):
    return [(event.event, event.run.user) for event in Feed().follow(after, wait=False)]


def bound(host, project, *prompts):
    thread = host(project, clock=time.time)
    for prompt in prompts:
        thread.turn(prompt, "ok")
    thread.stop()
    return thread


def lines(thread):
    return thread.path.read_bytes().splitlines(keepends=True)


@each_host
@pytest.mark.parametrize("name", COPIES)
def test_a_copy_adds_no_turn_takes_none_and_retracts_none(host, name, project):
    thread = bound(host, project, "one")
    after, place = cursor(project), Feed().follow_cursor()
    thread.turn("two", "ok")
    thread.ask("three")
    copy = thread.path.with_name(name.format(thread.path.stem) + ".jsonl")
    shutil.copy(thread.path, copy)
    os.utime(copy, (1, 1))
    runs()
    thread.answer("ok")
    thread.summary() if host is Claude else thread.event("task_complete")
    assert events(place) == [("completed", "two"), ("completed", "three")]
    assert pairs(read(project, after)) == [("two", "ok"), ("three", "ok")]
    assert [(run.thread, run.usage.output_tokens > 7) for run in runs()] == [(thread.id, False)] * 3


def test_a_copy_that_has_gone_its_own_way_retracts_nothing(project):
    claude = bound(Claude, project, "one")
    fork = claude.tip
    claude.turn("two", "ok")
    copy = Claude(project, claude.id, clock=time.time)
    copy.path = shutil.copy(claude.path, claude.path.with_name(f"{claude.id} (conflict).jsonl"))
    copy.tip = fork
    copy.turn("elsewhere", "ok")
    assert [status for status, _, _ in outline()] == ["completed"] * 3


@each_host
def test_a_stale_backup_does_not_end_the_turn_that_is_running(host, home, project):
    thread = host(project, clock=time.time)
    thread.ask("one")
    thread.answer("draft")
    shutil.copytree(home / f".{host.__name__.lower()}", home / "backup")
    for path in (home / "backup").rglob("*.jsonl"):
        os.utime(path, (1, 1))
    turnfeed("import", home / "backup")
    assert outline() == [("open", "one", "draft")]


@each_host
def test_a_new_turn_in_the_place_of_a_published_one_retracts_it(host, project):
    thread = bound(host, project, "one")
    kept, tip, early = thread.path.read_bytes(), getattr(thread, "tip", None), cursor(project)
    thread.turn("two", "ok")
    late, place = cursor(project), Feed().follow_cursor()
    thread.path.write_bytes(kept)
    assert (events(place), cursor(project)) == ([], late)
    thread.tip = tip
    thread.turn("other", "ok")
    assert read(project, late)["status"] == "resync_required"
    assert pairs(read(project, early)) == [("other", "ok")]
    assert sorted(events(place)) == [("completed", "other"), ("retracted", "two")]


@each_host
def test_a_turn_that_is_replaced_in_the_middle_is_retracted_alone(host, project):
    thread = bound(host, project, "one", "two", "three")
    id = (
        json.loads(lines(thread)[3])["uuid"]
        if host is Claude
        else json.loads(lines(thread)[6])["payload"]["turn_id"]
    )
    other = thread.path.read_bytes().replace(id.encode(), id[::-1].encode()).replace(b'"two"', b'"other"')
    thread.path.write_bytes(other)
    assert {user: status for status, user, _ in outline()} == {
        **dict.fromkeys(("one", "other", "three"), "completed"),
        "two": "retracted",
    }


@each_host
@pytest.mark.parametrize("lost", range(1, 13))
def test_a_file_that_lost_its_start_retracts_nothing(host, lost, project):
    thread = bound(host, project, "one", "two")
    after, place = cursor(project), Feed().follow_cursor()
    thread.path.write_bytes(b"".join(lines(thread)[lost:]))
    thread.turn("three", "ok")
    assert (events(place), pairs(read(project, after))) == ([("completed", "three")], [("three", "ok")])
    assert len(runs()) == 3


@each_host
def test_a_file_that_is_copied_back_over_itself_retracts_nothing_meanwhile(host, project):
    thread = bound(host, project, "one", "two", "three")
    before, after, place, whole = runs(), cursor(project), Feed().follow_cursor(), thread.path.read_bytes()
    for size in range(0, len(whole) + 97, 97):
        thread.path.write_bytes(whole[:size])
        assert (runs(), events(place)) == (before, [])
    assert cursor(project) == after


@each_host
def test_the_same_words_at_another_time_are_another_turn(host, project):
    thread = host(project, clock=lambda: time.time() - 60)
    thread.turn("one", "1")
    start, tip = thread.path.read_bytes(), getattr(thread, "tip", None)
    thread.turn("again", "ok")
    runs()
    thread.path.write_bytes(start)
    thread.tip, thread.clock = tip, time.time
    thread.turn("again", "ok")
    assert [status for status, user, _ in outline() if user == "again"] == ["retracted", "completed"]


def test_a_fork_that_was_taken_in_mid_turn_does_not_end_the_original_s_turn(project):
    claude, fork = Claude(project, clock=time.time), Claude(project, clock=time.time)
    rows = [claude.ask("one"), claude.answer("draft")]
    runs()
    for row in rows:
        origin = {"sessionId": claude.id, "messageUuid": row["uuid"]}
        fork.append(row | {"sessionId": fork.id, "forkedFrom": origin})
    fork.tip = claude.tip
    fork.turn("aside", "ok")
    assert outline() == [("open", "one", "draft"), ("completed", "aside", "ok")]
    claude.block()
    claude.answer("final")
    claude.summary()
    assert sorted(outline()) == [("completed", "aside", "ok"), ("completed", "one", "final")]


def unmarked(codex, *prompts):
    for prompt in prompts:
        codex.event("user_message", message=prompt)
        codex.event("agent_message", message=f"re: {prompt}")


def migrate(codex, dropping=()):
    """As `codex migrate-rollouts` does: every thread's turns get the same ids."""
    meta, *records = map(json.loads, lines(codex))
    codex.path.write_text(
        json.dumps(meta | {"payload": meta["payload"] | {"history_mode": "paginated"}}) + "\n"
    )
    codex.legacy, said = False, [record for record in records if "message" in record["payload"]]
    for number, (asked, answered) in enumerate(zip(said[::2], said[1::2], strict=True)):
        if asked["payload"]["message"] not in dropping:
            codex.turn_id, codex.stamp = f"rollout-{2 + 6 * number}", lambda _, at=asked["timestamp"]: at
            codex.event("task_started")
            for kind, record in (("UserMessage", asked), ("AgentMessage", answered)):
                codex.event(
                    "item_completed", item={"type": kind, "content": [{"text": record["payload"]["message"]}]}
                )
            codex.event("task_complete")


@pytest.mark.parametrize("read_before", [False, True])
def test_migrated_rollouts_keep_each_threads_turns_once(read_before, home):
    threads = [Codex(home / name, legacy=True) for name in "ab"]
    for thread in threads:
        unmarked(thread, f"{thread.project.name} 1", f"{thread.project.name} 2")
    before = [run.id for run in runs()] if read_before else None
    for thread in threads:
        migrate(thread)
    assert outline() == [("completed", user, f"re: {user}") for user in ("a 1", "a 2", "b 1", "b 2")]
    assert before in (None, [run.id for run in runs()])


def test_a_migration_that_leaves_out_a_rolled_back_turn_shifts_no_other(project):
    codex = Codex(project, legacy=True)
    unmarked(codex, "one", "undone")
    codex.event("thread_rolled_back", num_turns=1)
    unmarked(codex, "two", "three")
    before, after = runs(), cursor(project)
    migrate(codex, dropping=["undone"])
    assert (runs(), cursor(project)) == (before, after)


def test_a_gateway_that_repeats_its_ids_loses_no_tokens(project):
    for number in range(2):
        claude, codex = Claude(project), Codex(project)
        claude.ask("one")
        codex.ask("one")
        for step in range(2):
            usage = {"input_tokens": 10 + step + 2 * number, "output_tokens": 5}
            call = [{"type": "tool_use", "id": "call_0", "name": "Bash", "input": {}}]
            claude.reply(call, "tool_use", usage=usage, id="same", requestId="same")
            claude.user([{"type": "tool_result", "tool_use_id": "call_0", "content": ""}])
            codex.line(
                "token_usage_record", {"turn_id": codex.turn_id, "response_id": "same", "usage": usage}
            )
    assert [run.usage.output_tokens for run in runs()] == [10] * 4


@each_host
@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_thread_that_is_resumed_in_its_renamed_project_reaches_readers_there(
    host, hooked, read_only, home, project
):
    thread = bound(host, project, "one")
    thread.project = project.rename(home / "renamed")
    after = cursor(thread.project)
    thread.ask("two")
    if host is Codex:
        thread.line("turn_context", {"cwd": str(thread.project), "turn_id": thread.turn_id})
    thread.answer("2")
    if hooked:
        thread.stop()
    thread.summary() if host is Claude else thread.event("task_complete")
    wake = Feed(thread.project, read_only=read_only).wait(after, timeout=0)
    assert wake.through_cursor == cursor(thread.project) != after
    assert served(thread.project) == [("one", "ok"), ("two", "2")]


def test_an_agent_that_only_changes_folder_moves_no_thread(home, project):
    claude = bound(Claude, project, "one")
    claude.project = home / "tmp"
    claude.turn("two", "2")
    assert {run.project for run in runs()} == {str(project)}


@each_host
def test_an_old_thread_that_is_restored_and_resumed_gives_one_event(host, project):
    place, thread = Feed().follow_cursor(), host(project)
    for number in range(40):
        thread.turn(f"old {number}", "ok")
        if number == 20:
            runs()
    thread.clock = time.time
    thread.turn("new", "ok")
    thread.stop()
    assert events(place) == [("completed", "new")]


def test_it_is_history_also_to_a_follower_that_began_before_it(project):
    place = Feed().follow_cursor().split(".")
    place[4] = "1"
    runs()
    Codex(project).turn("from another machine, months ago", "ok")
    assert events(".".join(place)) == []


def test_a_follower_that_was_away_for_weeks_misses_nothing(project):
    with freeze_time("2026-05-01"):
        place = Feed().follow_cursor()
        runs()
    Codex(project).turn("while it was away", "ok")
    assert events(place) == [("completed", "while it was away")]


def test_a_read_only_readers_cursors_are_a_normal_ones_for_a_fork_into_another_project(home, project):
    original = bound(Claude, home / "tmp", "one", "two")
    fork = Claude(project, clock=time.time)
    fork.append(original.path.read_bytes().replace(b'/tmp"', b'/project"'))
    fork.tip = original.tip
    fork.turn("three", "ok")
    with (home / ".local/state/turnfeed/markers.jsonl").open("a") as markers:
        bind = {"mark": "bind", "host": "claude", "thread": fork.id, "path": str(fork.path)}
        markers.write(json.dumps(bind) + "\n")
    empty = Feed(project, home=home / "none").read().through_cursor
    assert Feed(project, read_only=True).wait(empty, timeout=0).through_cursor == cursor(project)
    assert served(project) == [("three", "ok")]


def test_files_written_on_windows_keep_their_paths(project):
    claude = Claude("C:\\Users\\dev\\shop")
    claude.ask("one")
    claude.tool("Edit", {"file_path": "C:\\Users\\dev\\shop\\a.py"}, "ok")
    Codex("D:/work").turn("two", "2")
    assert [run.project for run in runs()] == ["C:\\Users\\dev\\shop", "D:/work"]
    assert len(json_lines("log", "--json", "--project", "C:\\Users\\dev\\shop")) == 1
