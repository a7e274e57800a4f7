import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.commands import json_lines, start, turnfeed
from tests.hosts import Claude, Codex
from tests.waiting import eventually
from turnfeed.feed import CursorError, Feed, InputError
from turnfeed.receipts import watch


def live(host, project, **options):
    return host(project, clock=time.time, **options)


def backlog(*options):
    return [
        (line["event"], line["run"]["user"]) for line in json_lines("follow", "--json", "--no-wait", *options)
    ]


def now():
    return turnfeed("follow", "--print-cursor").stdout.strip()


def test_every_kind_of_event(project):
    codex = live(Codex, project)
    undone = codex.turn("fine", "1")
    codex.ask("stopped")
    codex.event("turn_aborted")
    codex.ask("broken")
    codex.event("task_complete", error={"message": "HTTP 400"})
    codex.ask("still open")
    assert backlog("--from-start") == [
        ("completed", "fine"),
        ("interrupted", "stopped"),
        ("failed", "broken"),
    ]
    after = now()
    codex.revert(undone)
    assert backlog("--after", after)[0] == ("retracted", "fine")


def test_it_starts_from_now_and_old_history_does_not_flood_it(home, project):
    claude = live(Claude, project)
    claude.turn("ended before, and not stored yet", "1")
    after = now()
    Codex(project, home=home / "old").turn("imported", "1")
    Codex(project).turn("restored from a backup", "1")
    turnfeed("import", home / "old")
    claude.turn("news", "2")
    assert backlog("--after", after) == [("completed", "news")]
    assert len(backlog("--from-start")) == 4


def test_resuming_skips_nothing_and_repeats_nothing(home, project):
    threads = [host(home / name) for host in (Claude, Codex) for name in "ab"]
    for number in range(150):
        for index, thread in enumerate(threads):
            thread.turn(f"{index} {number}", "ok")
    seen = []
    while batch := backlog("--from-start", "--cursor-file", home / "place", "--limit", 170):
        seen += [user for _, user in batch]
    for index in range(4):
        assert [user for user in seen if user[0] == str(index)] == [f"{index} {n}" for n in range(150)]


def test_filters(home, project):
    claude = Claude(project)
    claude.turn("claude", "1")
    Codex(home / "other").turn("codex", "2", at=1_790_000_000)
    for options, user in (
        (("--project", project), "claude"),
        (("--host", "codex"), "codex"),
        (("--thread", claude.id), "claude"),
        (("--since", "2026-09-21"), "codex"),
        (("--until", "2026-09-20"), "claude"),
    ):
        assert backlog("--from-start", *options) == [("completed", user)]


def test_events_are_flushed_as_they_come(home, project):
    with start("follow", "--json", "--cursor-file", home / "place", "--limit", 2) as follower:
        eventually((home / "place").exists)
        for host in (Codex, Claude):
            live(host, project).turn(host.__name__, "ok")
            event = json.loads(follower.stdout.readline())
            assert (list(event), event["run"]["user"]) == (["event", "cursor", "run"], host.__name__)
    assert (follower.returncode, (home / "place").read_text()) == (0, event["cursor"] + "\n")


def test_another_process_storing_a_run_wakes_it(home, project, monkeypatch):
    monkeypatch.setattr(watch, "_MIN_RECHECK", 3600)
    events = Feed(read_only=False).follow(timeout=0)
    with pytest.raises(TimeoutError):
        next(events)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(next, Feed(read_only=True).follow(timeout=50))
        time.sleep(0.5)
        live(Codex, project, home=home / "unwatched").turn("one", "1")
        turnfeed("import", home / "unwatched")
        assert future.result(40).run.user == "one"


def test_time_alone_ends_an_unbound_turn(project):
    after = now()
    claude = Claude(project, clock=lambda: time.time() - 598)
    claude.ask("one")
    claude.answer("1")
    assert next(Feed().follow(after, timeout=50)).run.user == "one"


def test_exec_advances_only_on_success(home, project):
    codex = Codex(project)
    for user in ("one", "two"):
        codex.turn(user, "ok")
    options = ("follow", "--from-start", "--no-wait", "--cursor-file", home / "place", "--exec")
    assert "exited with 1" in turnfeed(*options, "tee -a seen | grep -qv '\"two\"'", status=1).stderr
    turnfeed(*options, "cat >> seen")
    assert [json.loads(line)["run"]["user"] for line in (home / "seen").open()] == ["one", "two", "two"]


def test_the_library_advances_after_the_loops_body(home, project):
    codex = Codex(project)
    for user in ("one", "two"):
        codex.turn(user, "ok")
    options = {"from_start": True, "wait": False, "cursor_file": home / "place"}
    with pytest.raises(ZeroDivisionError):
        for event in Feed().follow(**options):
            assert 1 / (event.run.user == "one")
    assert [event.run.user for event in Feed().follow(**options)] == ["two"]


def test_the_async_form_yields_and_can_be_cancelled(project):
    async def main():
        seen = asyncio.Queue()

        async def follow():
            async for event in Feed(project).afollow(from_start=True):
                seen.put_nowait(event.run.user)

        task = asyncio.create_task(follow())
        Codex(project).turn("one", "1")
        user = await asyncio.wait_for(seen.get(), 50)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return user, task.cancelled()

    assert asyncio.run(main()) == ("one", True)


def test_a_timeout_has_its_own_exit_status():
    assert turnfeed("follow", "--timeout", "0.2", status=124).stdout == ""


def test_cursors_that_cannot_be_resumed(home, project):
    codex = live(Codex, project)
    before = now()
    codex.turn("one", "1")
    codex.stop()
    (event,) = Feed().follow(from_start=True, wait=False)
    with pytest.raises(CursorError, match="another store"):
        Feed(home=home / "elsewhere").follow(event.cursor)
    with pytest.raises(CursorError, match="ahead"):
        Feed().follow(event.cursor.replace(".1.", ".7."))
    assert "not a follow cursor" in turnfeed("follow", "--after", "tlc1.x", status=1).stderr
    codex.turn("two", "2")
    turnfeed("prune", "--before", "0d", "--yes")
    assert "pruned" in turnfeed("follow", "--no-wait", "--after", event.cursor, status=1).stderr
    assert "pruned" in turnfeed("follow", "--no-wait", "--after", before, status=1).stderr
    assert backlog("--from-start") == []


def test_a_cursor_file_saved_by_an_editor(home, project):
    (home / "place").write_bytes(b"\xef\xbb\xbf" + now().encode() + b"\r\n")
    live(Codex, project).turn("one", "1")
    assert backlog("--cursor-file", home / "place") == [("completed", "one")]


def test_an_old_file_that_is_caught_in_mid_copy_does_not_flood_it(project):
    after, codex = now(), Codex(project)
    for number in range(6):
        codex.turn(str(number), "ok")
    whole = codex.path.read_bytes()
    codex.path.write_bytes(whole[: whole.index(b'"text": "2"')])
    assert backlog("--after", after) == []
    codex.path.write_bytes(whole)
    assert backlog("--after", after) == []


def test_a_timeout_ends_a_backlog_too(project):
    codex = Codex(project)
    for user in ("one", "two"):
        codex.turn(user, "ok")
    assert len(json_lines("follow", "--from-start", "--timeout", 0, "--json", status=124)) == 1


@pytest.mark.parametrize("events", ["failed", "failed,started"])
def test_pruned_events_of_a_kind_that_is_not_wanted_are_no_gap(events, project):
    after, codex = now(), live(Codex, project)
    codex.turn("not wanted", "1")
    turnfeed("prune", "--before", "0d", "--yes")
    codex.ask("broken")
    codex.event("task_complete", error={"message": "HTTP 400"})
    [line] = json_lines("follow", "--json", "--after", after, "--events", events, "--limit", 1)
    assert line["run"]["user"] == "broken"


@pytest.mark.parametrize("options", [{"thread": ""}, {"repo": ""}, {"host": ""}, {"limit": -1}])
def test_a_bad_argument_is_refused_at_the_call(options):
    for method in (Feed().follow, Feed().runs):
        with pytest.raises(InputError):
            method(**options)
