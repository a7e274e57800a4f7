"""The rules of the wire, for observer-read."""

import base64
import json
import os

import apsw
import pytest

from tests.commands import turnfeed
from tests.hosts import Claude, Codex
from tests.stores import configure, database, stored_bytes
from tests.wire import cursor, failure, pairs, read, served, sha256, wait
from turnfeed.feed import Feed, InputError
from turnfeed.receipts import mirror
from turnfeed.receipts.paths import store_home

READ_ONLY = {"TURNFEED_READ_ONLY": "1"}


def many(thread, count, start=0, **fields):
    for number in range(start, start + count):
        thread.turn(str(number), "ok", **fields)
    return thread


def users(page):
    return [turn["user"] for turn in page["turns"]]


def series(project, after, limit=100):
    pages = [read(project, after, limit=limit)]
    while pages[-1]["page"]["nextToken"]:
        pages.append(read(project, after, pages[0]["throughCursor"], pages[-1]["page"]["nextToken"], limit))
    return pages


def test_version():
    done = turnfeed("--version")
    assert (done.stdout, done.stderr) == ("0.10.0\n", "")


def test_an_empty_project_has_a_baseline(project):
    page = read(project)
    assert (page["status"], page["host"], page["thread_sha256"], page["turns"]) == (
        "snapshot",
        None,
        None,
        [],
    )
    assert read(project, page["throughCursor"])["status"] == "delta"
    codex = Codex(project)
    codex.turn("one", "1", at=1_790_000_000.123)
    page = read(project, page["throughCursor"])
    (turn,) = page["turns"]
    assert (page["status"], page["host"], page["thread_sha256"]) == ("delta", "codex", sha256(codex.id))
    assert (turn["origin_sha256"], turn["completed_at"]) == (sha256(f"codex:{codex.id}"), 1_790_000_000_123)


def test_a_cursor_holds_no_text_path_or_id(project):
    claude = Claude(project)
    claude.turn("secret words", "1")
    claude.stop()
    page = read(project)
    decoded = base64.urlsafe_b64decode(page["throughCursor"][5:] + "==").decode()
    assert json.loads(decoded)["schema"] == "throughline.observer_cursor.v1"
    assert not any(private in decoded for private in ("secret", str(project), claude.id))
    assert page["turns"][0]["origin_sha256"] == sha256(claude.id)


def test_a_snapshot_holds_the_newest_turns(project):
    many(Codex(project), 12)
    page = read(project)
    assert (users(page), page["historyTruncated"]) == ([str(n) for n in range(2, 12)], True)
    assert read(project, limit=12)["historyTruncated"] is False


def test_a_series_ends_where_its_through_cursor_does(project):
    after = cursor(project)
    codex = many(Codex(project), 5)
    first = read(project, after, limit=2)
    many(codex, 1, start=5)
    Codex(project).turn("another thread", "ok")
    through = first["throughCursor"]
    second = read(project, after, through, first["page"]["nextToken"], 2)
    third = read(project, after, through, second["page"]["nextToken"], 2)
    assert [users(page) for page in (first, second, third)] == [["0", "1"], ["2", "3"], ["4"]]
    assert (third["page"], third["throughCursor"]) == ({"complete": True, "nextToken": None}, through)
    assert users(read(project, through=through, limit=2)) == ["3", "4"]


def test_a_token_is_bound_to_its_project_cursors_and_place(home, project):
    after = cursor(project)
    codex = many(Codex(project), 3)
    first = read(project, after, limit=1)
    through, token = first["throughCursor"], first["page"]["nextToken"]
    many(codex, 1, start=3)
    for folder, *given in (
        (home, after, through, token),
        (project, after, cursor(project), token),
        (project, through, through, token),
        (project, after, through, token.replace(".1.", ".2.")),
        (project, after, through, "junk"),
    ):
        options = zip(("--after-cursor", "--through-cursor", "--page-token"), given, strict=True)
        error = failure(
            "observer-read", "--project", folder, *(part for pair in options for part in pair), "--json"
        )
        assert error["code"] == "E_OBSERVER_READ_INPUT"


def test_a_thread_is_finished_before_it_is_left(project):
    first = many(Codex(project), 1)
    after = cursor(project)
    many(first, 1, start=1)
    many(Codex(project), 2, start=10)
    page = read(project, after)
    assert (page["status"], users(page)) == ("delta", ["1"])
    assert wait(project, after)["throughCursor"] == page["throughCursor"]
    page = read(project, page["throughCursor"])
    assert (page["status"], users(page)) == ("thread_switched", ["10", "11"])
    many(Claude(project), 1, start=20).stop()
    page = read(project, page["throughCursor"])
    assert (page["status"], page["host"], users(page)) == ("host_switched", "claude", ["20"])
    many(first, 1, start=2)
    assert users(read(project, page["throughCursor"])) == ["0", "1", "2"]


def test_a_tie_between_the_hosts_is_ambiguous(project):
    after = cursor(project)
    for name in "ab":
        Codex(project, name).turn(name, "ok", at=1_790_000_000)
    through = cursor(project)
    assert served(project) == [("b", "ok")]
    many(Claude(project), 1, at=1_790_000_000).stop()
    assert {read(project)["status"], read(project, after)["status"], wait(project, through)["status"]} == {
        "ambiguous_parent"
    }
    assert users(read(project, after, through)) == ["b"]
    assert read(project, "tlc1.junk")["status"] == "resync_required"


def test_completion_time_never_decreases_along_a_thread(project):
    codex = Codex(project)
    for at in (2000, 1000, 3000):
        codex.turn("one", "1", at=1_790_000_000 + at)
    assert [turn["completed_at"] // 1000 % 10_000 for turn in read(project)["turns"]] == [2000, 2000, 3000]


def test_cursors_that_cannot_be_honoured(home, project):
    codex = many(Codex(project), 1)
    good = cursor(project)
    undone = codex.turn("undone", "ok")
    past_retracted = cursor(project)
    many(codex.revert(undone), 2, start=5)
    Codex(project).turn("a switch is checked later", "ok")
    for bad in (
        "",
        "junk",
        "tlc1.",
        "tlc2." + good[5:],
        good[:-2],
        good + "A" * 5000,
        cursor(home),
        past_retracted,
    ):
        assert read(project, bad)["status"] == "resync_required"
        assert read(project, good, bad)["status"] == "resync_required"
    assert users(page := read(project, good)) == ["5", "6"]
    assert read(project, page["throughCursor"], good)["status"] == "resync_required"


def test_a_long_text_keeps_its_start_and_its_end(project):
    whole = "start" + "語" * 20_000 + "end"
    Codex(project).turn("é" * 8000, whole)
    (turn,) = read(project)["turns"]
    assert (turn["truncated"], turn["user"], turn["assistant_sha256"]) == (True, "é" * 8000, sha256(whole))
    assert (len(turn["assistant"]), turn["assistant"][:5], turn["assistant"][-3:]) == (8000, "start", "end")


def test_a_page_ends_early_rather_than_pass_the_size_limit(project):
    after, codex = cursor(project), Codex(project)
    for number in range(20):
        codex.turn(f"{number}" + "\x01" * 7990, "😀" * 8000)
    pages = series(project, after)
    assert len(pages) > 1
    assert [user.rstrip("\x01") for page in pages for user in users(page)] == [str(n) for n in range(20)]
    snapshot = read(project, limit=100)
    assert (users(snapshot)[-1][:2], snapshot["historyTruncated"]) == ("19", True)


def test_only_a_cursor_whose_next_turn_is_below_the_floor_must_resync(project):
    codex = many(Codex(project), 1)
    behind = cursor(project)
    many(codex, 1, start=1)
    at_the_edge = cursor(project)
    first = read(project, behind)
    many(codex, 256, start=2)
    assert {read(project, behind)["status"], wait(project, behind)["status"]} == {"resync_required"}
    assert read(project, behind, first["throughCursor"])["status"] == "resync_required"
    pages = series(project, at_the_edge)
    assert [user for page in pages for user in users(page)] == [str(n) for n in range(2, 258)]
    first = read(project, at_the_edge, limit=1)
    many(codex, 2, start=258)
    token = first["page"]["nextToken"]
    assert read(project, at_the_edge, first["throughCursor"], token)["status"] == "resync_required"


def test_a_switch_to_a_thread_that_starts_below_the_floor_pages_from_the_floor(project):
    many(Codex(project), 1)
    after = cursor(project)
    many(Codex(project), 300)
    pages = series(project, after)
    assert {(page["status"], page["historyTruncated"]) for page in pages} == {("thread_switched", True)}
    assert [user for page in pages for user in users(page)] == [str(n) for n in range(44, 300)]


def test_old_history_and_other_projects_do_not_disturb_a_reader(home, project):
    codex = many(Codex(project), 1)
    after, above = cursor(project), cursor(home)
    many(codex, 1, start=1)
    cursor(project)
    many(Codex(project), 300, at=1_700_000_000)
    many(Codex(home / "other"), 300)
    assert users(read(project, after)) == users(read(home, above)) == ["1"]


def test_history_limit_widens_the_window(project):
    configure("history_limit = 400")
    codex = many(Codex(project), 1)
    after = cursor(project)
    many(codex, 399, start=1)
    assert users(read(project, after, limit=1)) == ["1"]


def test_a_sibling_folder_with_a_longer_name_is_another_project(home, project):
    for name in ("project-2", "project0", "Project"):
        Codex(home / name).turn("elsewhere", "ok")
    assert served(project) == []


def test_a_read_only_reader_needs_no_store_and_gives_the_same_cursors(project):
    after = read(project, env=READ_ONLY)["throughCursor"]
    many(Codex(project), 2)
    through = wait(project, after, env=READ_ONLY)["throughCursor"]
    assert read(project, after, through, env=READ_ONLY)["status"] == "projection_pending"
    assert read(project, through, env=READ_ONLY)["status"] == "delta"
    assert not os.path.exists(store_home())
    assert cursor(project) == through
    assert users(read(project, after, through, env=READ_ONLY)) == ["0", "1"]


def test_a_read_only_reader_copies_the_store_only_when_something_is_new(project, monkeypatch):
    thread, copies, mirror_of = many(Codex(project), 2), [], mirror.mirror_of
    monkeypatch.setattr(
        "turnfeed.feed._view.mirror_of", lambda *source: copies.append(1) or mirror_of(*source)
    )
    after, before, feed = cursor(project), stored_bytes(), Feed(project, read_only=True)
    assert (feed.read().through_cursor, copies) == (after, [])
    many(Codex(project), 1)
    many(thread, 1)
    through = feed.wait(after, timeout=0).through_cursor
    assert copies == [1] and stored_bytes() == before
    assert after != through == cursor(project)


@pytest.mark.parametrize("host", [Claude, Codex])
@pytest.mark.parametrize("locked", [False, True])
def test_a_reader_that_cannot_write_serves_what_the_stop_hook_stored(host, locked, project):
    after, thread = cursor(project), host(project)
    thread.ask("one")
    thread.answer("1")
    thread.stop()
    thread.summary() if host is Claude else thread.event("task_complete")
    before, env = stored_bytes(), None if locked else READ_ONLY
    writer = apsw.Connection(str(database()))
    writer.execute("BEGIN IMMEDIATE" if locked else "SELECT 1")
    page = read(project, after, env=env)
    assert pairs(page) == [("one", "1")]
    thread.turn("no hook saw this", "2")
    assert read(project, page["throughCursor"], env=env)["status"] == "projection_pending"
    writer.close()
    assert stored_bytes() == before
    assert users(read(project, page["throughCursor"])) == ["no hook saw this"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("--json", "ARGS"),
        ("--project P", "ARGS"),
        ("--project P --json --json", "ARGS"),
        ("--project P --project P --json", "ARGS"),
        ("--proj P --json", "ARGS"),
        ("--project P --json P", "ARGS"),
        ("--project P --json --limit", "ARGS"),
        ("--project P --json --limit 0", "ARGS"),
        ("--project P --json --limit 101", "ARGS"),
        ("--project P --json --limit ５", "ARGS"),
        ("--project P --json --after-cursor c --page-token t", "ARGS"),
        ("--project project --json", "INPUT"),
        ("--project P/missing --json", "INPUT"),
    ],
)
def test_bad_arguments(arguments, code, project):
    error = failure("observer-read", *(part.replace("P", str(project)) for part in arguments.split()))
    assert error["code"] == f"E_OBSERVER_READ_{code}"
    assert str(project) not in error["message"]


def test_stored_text_is_checked_against_the_receipt(project):
    many(Codex(project), 1)
    cursor(project)
    with apsw.Connection(str(database())) as db:
        db.execute("UPDATE texts SET assistant = 'tampered'")
    db.close()
    assert failure("observer-read", "--project", project, "--json")["code"] == "E_OBSERVER_READ_DB_IO"


def test_the_library_gives_what_the_command_prints(project):
    many(Codex(project), 3)
    page = Feed(project).read(limit=2)
    assert page.to_json() == read(project, limit=2)
    assert [turn.user for turn in page.turns] == ["1", "2"]
    for feed, options in ((Feed(project), {"limit": 0}), (Feed(), {}), (Feed(project), {"page_token": "t"})):
        with pytest.raises(InputError):
            feed.read(**options)
