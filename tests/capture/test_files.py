"""Damaged, huge, moved and shortened files."""

import json
import os
import tracemalloc
from compression import zstd
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.commands import turnfeed
from tests.hosts import Claude, Codex
from tests.stores import outline, runs, stored_bytes
from tests.wire import cursor, pairs, read, served
from turnfeed.hosts import jsonl
from turnfeed.receipts import health
from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home


def skipped():
    return sum(lines for _, lines in health.inspect(store_home()).skipped)


def test_the_last_line_counts_once_it_lacks_only_its_newline(project):
    codex = Codex(project)
    codex.turn("one", "1")
    whole = codex.path.read_bytes()
    codex.path.write_bytes(whole[:-2])
    assert served(project) == []
    codex.path.write_bytes(whole[:-1])
    assert served(project) == [("one", "1")]
    codex.append(b"\n")
    codex.turn("two", "2")
    assert (len(served(project)), skipped()) == (2, 0)


@pytest.mark.parametrize("host", [Claude, Codex])
@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (b'{"type":"user","message":{"type":"user","content":"cut', 1),
        (b'{"type":"user","a":[{"type":"user","message":{"content":"nested"}},', 1),
        (b'{"type":"user","message":', 1),
        (b"\0" * 4096, 1),
        (b"\xff\xfe garbage\n", 1),
        (b'{"type":"two records on a line"}', 0),
        (b'[1]\n5\nnull\n\n{"type":[],"payload":3,"message":"x","parentUuid":{}}\n', 0),
    ],
    ids=range(7),
)
def test_damage_harms_no_whole_record(host, damage, lost, project):
    thread = host(project)
    thread.turn("one", "1")
    thread.append(damage)
    thread.turn("two", "2")
    assert outline() == [("completed", "one", "1"), ("completed", "two", "2")]
    assert skipped() == lost


def test_a_huge_image_is_not_stored(project):
    claude = Claude(project)
    image = {"type": "image", "source": {"type": "base64", "data": "iVBORw0K" * 1_200_000}}
    claude.ask([image, {"type": "text", "text": "what \udcb2?"}])
    claude.tool("Read", {}, [image])
    claude.answer("A cat.")
    claude.summary()
    (run,) = runs()
    assert (run.user, run.tool_calls[0].output) == ("[image]\nwhat \ufffd?", "[image]")
    assert len(stored_bytes()) < 1_000_000


def test_a_line_over_the_limit_is_skipped_and_counted(project, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE", 100_000)
    codex = Codex(project)
    codex.line("compacted", {"message": "x" * 3_000_000})
    codex.turn("one", "1")
    assert (outline(), skipped()) == ([("completed", "one", "1")], 1)


def test_a_long_file_is_read_in_bounded_memory(project):
    codex = Codex(project)
    for number in range(200):
        codex.ask(str(number))
        codex.event("item_completed", item={"type": "CommandExecution", "aggregated_output": "x" * 300_000})
        codex.event("task_complete")
    cursor(project.parent / "tmp")
    tracemalloc.start()
    try:
        assert len(runs()) == 200
        assert tracemalloc.get_traced_memory()[1] < codex.path.stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_only_new_bytes_are_read(project):
    claude = Claude(project)
    for number in range(50):
        claude.turn(f"turn {number}", "ok")
    claude.stop()
    claude.path.write_bytes(claude.path.read_bytes().replace(b'"turn 25"', b'"turn 25 '))
    claude.turn("new", "ok")
    claude.stop()
    assert (served(project)[-1], skipped()) == (("new", "ok"), 0)


def test_a_transcript_cut_short_in_place_gives_no_turn_twice(project):
    claude = Claude(project)
    claude.turn("one", "1")
    kept, tip = claude.path.read_bytes(), claude.tip
    claude.ask("withdrawn")
    claude.tool("Bash", {}, "x" * 500)
    after = (claude.stop(last_assistant_message=None), cursor(project))[1]
    claude.path.write_bytes(kept)
    claude.tip = tip
    for number in "234":
        claude.turn(number, "ok")
    assert pairs(read(project, after)) == [("2", "ok"), ("3", "ok"), ("4", "ok")]
    assert sum(run.usage.output_tokens for run in runs()) == 5 * 5


def test_a_moved_transcript_is_followed(home, project):
    claude = Claude(project)
    claude.turn("one", "1")
    claude.stop()
    after = cursor(project)
    (folder := home / ".claude/projects/-worktree").mkdir()
    claude.path = claude.path.rename(folder / claude.path.name)
    claude.turn("two", "2")
    assert pairs(read(project, after)) == [("two", "2")]


def test_a_rollout_that_is_empty_when_first_seen(project):
    codex = Codex(project)
    meta = codex.path.read_bytes()
    codex.path.write_bytes(b"")
    assert served(project) == []
    codex.append(meta)
    codex.turn("one", "1")
    assert served(project) == [("one", "1")]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("rollout-a.jsonl.zst", b"not zstd"),
        ("rollout-b.jsonl", json.dumps({"type": "session_meta"}).encode("utf-16")),
    ],
    ids=["zst", "utf-16"],
)
def test_a_file_that_cannot_be_understood_is_named_and_harms_no_other(name, data, project):
    codex = Codex(project)
    codex.turn("one", "1")
    codex.path.with_name(name).write_bytes(data + b"\n")
    assert served(project) == [("one", "1")]
    assert "skipped" in turnfeed("import").stdout
    assert [path for path, _ in health.inspect(store_home()).unread] == [str(codex.path.with_name(name))]


def settle(folder):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (1_780_000_000,) * 2)


@pytest.mark.parametrize("host", [Claude, Codex])
def test_new_threads_are_found_after_a_hosts_folder_was_away(host, home, project):
    host(project).turn("one", "1")
    [folder] = home.glob(".c[lo]*")
    with freeze_time(datetime.now(UTC) + timedelta(hours=1)):
        runs()
        folder.rename(home / "away")
        runs()
        (home / "away").rename(folder)
        host(project).turn("two", "2")
        assert len(runs()) == 2


def test_a_file_is_found_although_its_folders_time_was_put_back(home, project):
    """As rsync -a does."""
    Claude(project).turn("one", "1")
    settle(home / ".claude")
    with freeze_time(datetime.now(UTC) + timedelta(hours=1)):
        runs()
        Claude(project).turn("two", "2")
        settle(home / ".claude")
        assert len(runs()) == 2


def test_a_compressed_file_that_is_cut_short_is_not_read_again_until_it_changes(project):
    codex = Codex(project)
    for _ in range(300):
        codex.turn(os.urandom(500).hex(), "1")
    packed, whole = codex.path.with_suffix(".jsonl.zst"), zstd.compress(codex.path.read_bytes())
    codex.path.unlink()
    packed.write_bytes(whole[:-1000])
    runs()
    assert [path for path, _ in health.inspect(store_home()).unread] == [str(packed)]
    with open_store(store_home()) as store:
        assert CatchUp(store).survey() == {}
    packed.write_bytes(whole)
    assert len(runs()) == 300


@pytest.mark.parametrize("file", ["projects/shop/data.jsonl", "tmp/notes.txt", "sessions/2026/list.txt"])
def test_a_folder_is_not_taken_for_a_hosts_by_a_name_alone(file, home):
    (home / "mine" / file).parent.mkdir(parents=True)
    (home / "mine" / file).write_text('{"a": 1}\n')
    assert "not a host's config folder" in turnfeed("import", home / "mine", status=1).stderr
