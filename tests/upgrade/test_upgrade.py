"""Stores that the real 0.9.0 left, under this release."""

import json
import random
import shutil
import time
from contextlib import closing

import apsw
import pytest

from tests.capture.test_cases import check_case, each_case, lay_out_case
from tests.capture.test_samples import CLAUDE, CODEX, check, each, lay_out
from tests.commands import json_lines, start, turnfeed
from tests.faults.checks import size
from tests.hosts import Claude, Codex
from tests.stores import database, runs, stored_bytes
from tests.waiting import PATIENCE, eventually
from tests.wire import cursor, pairs, read, sha256
from turnfeed.cli.main import run as command
from turnfeed.hosts.codex import HOST, prompts
from turnfeed.receipts import corrections, health
from turnfeed.receipts.markers import apply_markers, write_marker
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.receipts.upgrade import Upgrade

READ_ONLY = {"TURNFEED_READ_ONLY": "1"}
IDE = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"
PASSWORD = "Hunter" + "2Zq9x7Kp"


def events(*options):
    return [(e["event"], e["run"]["user"]) for e in json_lines("follow", "--no-wait", "--json", *options)]


def live(host, project, **options):
    return host(project, clock=time.time, **options)


@each_case
def test_every_correction_reaches_the_store_and_no_reader_notices(case, old, home):
    before = old("follow", "--print-cursor").strip()
    lay_out_case(case, home)
    stored = old.json_lines("export")
    wire = old.read("/")["throughCursor"]
    last = old("follow", "--print-cursor").strip()
    check_case(case)
    assert events("--after", last) == events("--after", before) == []
    assert (read("/", wire)["status"], read("/", wire)["turns"]) == ("delta", [])
    # Whatever was a turn keeps its id.
    ids = {(run["thread"], run["user"]): run["id"] for run in json_lines("export")}
    assert [run for run in stored if ids.get((run["thread"], run["user"]), run["id"]) != run["id"]] == []
    assert health.inspect(store_home()).problem is None


@each(CLAUDE + CODEX)
def test_what_was_right_stays_as_it_is(sample, old, home):
    lay_out(sample, home)
    before, delivered = (
        old.json_lines("export"),
        old.json_lines("follow", "--from-start", "--no-wait", "--json"),
    )
    after = {run["id"]: run for run in json_lines("export")}
    check(sample, home)
    for run in before:
        kept = ("thread", "user", "assistant", "usage", "cost_usd", "started_at")
        assert {key: after[run["id"]][key] for key in kept} == {key: run[key] for key in kept}
    for event in delivered[-1:]:
        assert "retracted" not in dict(events("--after", event["cursor"]))


class Left:
    """A store with a wire cursor, a cursor file, a forgotten run, a deleted transcript and two open turns."""

    def __init__(self, old, home, project):
        self.codex, self.claude = live(Codex, project, legacy=True), live(Claude, home / "other")
        (home / "other").mkdir()
        self.deleted = live(Claude, home / "third")
        self.deleted.ask(f"from a file that is gone, DB_PASSWORD={PASSWORD}")
        self.deleted.tool("Bash", {"command": "cat .env"}, f"DB_PASSWORD={PASSWORD}")
        self.deleted.answer("kept")
        self.deleted.summary()
        self.codex.turn("xyzzy", "forgotten")
        self.codex.turn(f"{IDE}one", f'password: "{PASSWORD}"')
        self.claude.turn("first", "1")
        old.hook(self.claude)
        old("forget", "--run", old.json_lines("search", "xyzzy", "--json")[0]["id"], "--yes")
        self.unread_from = old.read(project)["throughCursor"]
        self.codex.turn(f"{IDE}two", "2")
        for thread in (self.codex, self.claude):
            thread.ask(f"open, with API_TOKEN={PASSWORD}")
        self.codex.answer("looking")
        self.claude.tool("Bash", {"command": "ls"}, "a")
        self.cursors = {folder: old.read(folder)["throughCursor"] for folder in (project, home / "other")}
        old("follow", "--from-start", "--no-wait", "--cursor-file", home / "place")
        old("import")
        self.ids = [run["id"] for run in old.json_lines("export")]
        self.deleted.path.unlink()
        assert PASSWORD.encode() in stored_bytes()

    def finish(self):
        self.codex.answer("done")
        self.codex.event("task_complete")
        self.claude.tool("Read", {}, "b")
        self.claude.answer("done")
        self.claude.stop()
        self.claude.summary()

    def assert_upgraded(self, home, project):
        asked = "open, with API_TOKEN=[REDACTED]"
        found = json_lines("export")
        assert [run["id"] for run in sorted(found, key=lambda run: self.ids.index(run["id"]))] == self.ids
        assert sorted((run["status"], run["user"], run["assistant"]) for run in found) == [
            ("completed", "first", "1"),
            ("completed", "from a file that is gone, DB_PASSWORD=[REDACTED]", "kept"),
            ("completed", "one", 'password: "[REDACTED]"'),
            ("completed", asked, "done"),
            ("completed", asked, "done"),
            ("completed", "two", "2"),
        ]
        whole = {run["host"]: run for run in found if run["user"] == asked}
        assert [call["name"] for call in whole["claude"]["tool_calls"]] == ["Bash", "Read"]
        assert [whole[host]["usage"]["output_tokens"] for host in ("claude", "codex")] == [15, 14]
        assert [run["tool_calls"][0]["output"] for run in found if run["assistant"] == "kept"] == [
            "DB_PASSWORD=[REDACTED]"
        ]
        assert events("--cursor-file", home / "place") == [("completed", asked)] * 2
        for folder, after in self.cursors.items():
            assert pairs(read(folder, after)) == [(asked, "done")]
        assert pairs(read(project, self.unread_from)) == [("two", "2"), (asked, "done")]
        assert len(json_lines("search", "gone", "--json")) == 1
        assert json_lines("search", "tabs", "--json") == []
        left = stored_bytes().lower()
        assert (PASSWORD.lower().encode() in left, b"xyzzy" in left) == (False, False)
        assert health.inspect(store_home()).problem is None


@pytest.mark.parametrize("upgraded_first", [False, True])
def test_a_store_in_use_is_corrected_in_place(upgraded_first, old, home, project):
    left = Left(old, home, project)
    if upgraded_first:
        turnfeed("import")
        assert events("--cursor-file", home / "place") == []
        assert [read(folder, after)["turns"] for folder, after in left.cursors.items()] == [[], []]
    left.finish()
    left.assert_upgraded(home, project)


def test_hooks_and_the_wire_go_on_without_reading_anything_again(old, home, project):
    left = Left(old, home, project)
    # Between the two ends that a checkpoint looks at.
    thread = live(Claude, home / "long")
    (home / "long").mkdir()
    for number in range(40):
        thread.turn(f"turn {number}", "ok")
    old.hook(thread)
    thread.path.write_bytes(thread.path.read_bytes().replace(b'"turn 20"', b'"turn 20 '))
    thread.turn("new", "ok")
    thread.stop()
    left.finish()
    assert (pairs(read(home / "long"))[-1], health.inspect(store_home()).skipped) == (("new", "ok"), ())
    assert [turn["assistant"] for turn in read(project, left.cursors[project])["turns"]] == ["done"]


def test_a_hook_that_stores_while_its_thread_is_read_again(old, home, project, monkeypatch):
    left = Left(old, home, project)
    monkeypatch.setattr(corrections, "BATCH_BYTES", 1)
    batches, hooked_at = [], 9

    def meanwhile(_):
        batches.append(_)
        if len(batches) == hooked_at:
            left.finish()
            cursor(project)

    runs()
    with open_store(store_home()) as store:
        Upgrade(store).run(meanwhile)
    assert len(batches) > hooked_at
    left.assert_upgraded(home, project)


@pytest.mark.parametrize("attempt", range(size(2, 30)))
def test_an_upgrade_that_is_killed_is_resumed(attempt, old, home, project):
    left, chance = Left(old, home, project), random.Random(attempt)
    shutil.copytree(store_home(), home / "trial")
    began = time.monotonic()
    turnfeed("import", env={"TURNFEED_HOME": str(home / "trial")})
    lifetime = time.monotonic() - began
    for share in sorted(chance.uniform(0.1, 0.7) for _ in range(6)):
        with start("import") as victim:
            time.sleep(share * lifetime)
            victim.kill()
        assert read(project, left.cursors[project], env=READ_ONLY)["status"] == "delta"
    left.finish()
    left.assert_upgraded(home, project)


def test_readers_that_may_not_write_get_the_right_answer_from_an_older_store(old, home, project):
    left = Left(old, home, project)
    page, before = old.read(project), database().read_bytes()
    assert read(project, limit=100, env=READ_ONLY) == page
    assert [run["id"] for run in json_lines("export", env=READ_ONLY)] == left.ids
    assert len(json_lines("search", "gone", "--json", env=READ_ONLY)) == 1
    assert json_lines("usage", "--json", env=READ_ONLY)[0]["totals"]["output_tokens"] == 41
    assert len(json_lines("follow", "--from-start", "--no-wait", "--json", env=READ_ONLY)) == 4
    checks = json.loads(turnfeed("doctor", "--json", status=None).stdout)["checks"]
    assert "runs: 6" in next(check["message"] for check in checks if check["name"] == "integrity")
    assert database().read_bytes() == before
    left.finish()
    options = ("--project", project, "--after-cursor", left.cursors[project], "--json")
    assert json_lines("observer-wait", *options, env=READ_ONLY)[0]["throughCursor"] == cursor(project)


def test_a_read_only_follower_goes_on_across_the_migration(old, home, project):
    codex = live(Codex, project)
    codex.turn("one", "1")
    old("import")
    with start(
        "follow", "--from-start", "--json", "--limit", 2, "--timeout", PATIENCE, env=READ_ONLY
    ) as follower:
        assert json.loads(follower.stdout.readline())["run"]["user"] == "one"
        codex.turn("two", "2")
        turnfeed("import")
        assert json.loads(follower.stdout.readline())["run"]["user"] == "two"


def test_a_follower_of_the_old_release_stops_and_says_why(old, home, project):
    with old.start("follow", "--cursor-file", home / "place", "--timeout", PATIENCE) as follower:
        eventually((home / "place").exists)
        turnfeed("import")
        live(Codex, project).turn("one", "1")
        output, errors = follower.communicate(timeout=2 * PATIENCE)
    assert (follower.returncode, output, "a newer turnfeed" in errors) == (1, "", True), errors
    assert events("--cursor-file", home / "place") == [("completed", "one")]


@pytest.mark.parametrize("query", ["SELECT path FROM folders", "SELECT * FROM folders WHERE host = 'codex'"])
def test_the_old_follower_is_stopped_at_whichever_step_the_upgrade_meets_it(query, old):
    """Were it given a folder's path, it would go on to watch that."""
    old("import")
    turnfeed("import")
    with (
        closing(apsw.Connection(str(database()))) as db,
        pytest.raises(apsw.SQLError, match="a newer turnfeed"),
    ):
        db.execute(query).fetchall()


@pytest.mark.parametrize("reader", ["the hook", "the upgrade"])
def test_a_turn_that_the_old_release_read_to_its_answer_is_news_once_it_stops(reader, old, project):
    claude = Claude(project, version="2.1.207", clock=time.time)
    claude.ask("one")
    claude.answer("1")
    old.hook(claude)
    after = old.read(project)["throughCursor"]
    claude.ask("two")
    row = claude.answer("2")["uuid"]
    old("import")
    if reader == "the hook":
        claude.stop()
    else:
        # A hook has noted the Stop after the upgrade's catch-up, and has yet to store the turn.
        with open_store(store_home()) as store:
            write_marker(store.home, "stop", host="claude", thread=claude.id, row=row)
            apply_markers(store)
            Upgrade(store).run(lambda _: None)
    assert pairs(read(project, after)) == [("two", "2")]


def test_a_follower_stops_when_a_newer_release_migrates_the_store(home, project):
    with start("follow", "--cursor-file", home / "place", "--timeout", PATIENCE) as follower:
        eventually((home / "place").exists)
        db = apsw.Connection(str(database()))
        db.set_busy_timeout(PATIENCE * 1000)
        db.execute("PRAGMA user_version = 99")
        live(Codex, project).turn("one", "1")
        output, errors = follower.communicate(timeout=2 * PATIENCE)
        assert db.execute("SELECT count(*) FROM runs").get == 0
        db.close()
    assert (follower.returncode, output, "a newer turnfeed" in errors) == (1, "", True)


def test_a_thread_that_a_copy_had_retracted_is_restored(old, project):
    codex = Codex(project)
    codex.turn("one", "1")
    shutil.copy(codex.path, codex.path.with_name(f"{codex.path.stem}_backup.jsonl"))
    assert [run["status"] for run in old.json_lines("export")] == ["retracted"]
    assert [run["status"] for run in json_lines("export")] == ["completed"]


def test_migrated_threads_whose_turns_had_vanished_or_doubled(old, home):
    threads = [Codex(home / name, legacy=True) for name in "ab"]
    for thread in threads:
        thread.event("user_message", message=thread.project.name)
        thread.event("agent_message", message="ok")
        thread.event("user_message", message="more")
    old("import")
    for thread in threads:
        meta, asked, *_ = map(json.loads, thread.path.read_text().splitlines())
        thread.path.write_text(json.dumps(meta) + "\n")
        thread.stamp = lambda at=None, time=asked["timestamp"]: time
        thread.turn_id = "rollout-2"
        thread.event("task_started")
        thread.event("user_message", message=thread.project.name)
        thread.event("agent_message", message="ok")
        thread.event("task_complete")
    assert len(old.json_lines("export")) == 3
    assert [(run["user"], run["status"]) for run in json_lines("export")] == [
        ("a", "completed"),
        ("b", "completed"),
    ]


def test_a_rewritten_file_retracts_no_turn_that_the_new_parser_only_words_differently(old, project):
    codex = Codex(project)
    codex.turn(f"{IDE}one", "1")
    after = old.read(project)["throughCursor"]
    codex.path.write_bytes(b"\n" + codex.path.read_bytes())
    assert (read(project, after)["status"], read(project, after)["turns"]) == ("delta", [])
    assert [turn["user_sha256"] for turn in (turnfeed("import"), read(project))[1]["turns"]] == [
        sha256("one")
    ]


def test_a_later_revision_of_a_parser_corrects_this_ones_runs(project, monkeypatch):
    Codex(project).turn("one", "1")
    after, place = cursor(project), turnfeed("follow", "--print-cursor").stdout.strip()
    turnfeed("import")
    monkeypatch.setattr(HOST, "revision", HOST.revision + 1)
    monkeypatch.setattr(prompts, "typed_in_item", lambda item: "better")
    assert command(["import"]) == 0
    assert (pairs(read(project)), cursor(project), events("--after", place)) == ([("better", "1")], after, [])
