"""Transcripts in the odd shapes that Claude Code leaves them in."""

import json
import time

import pytest

from tests.commands import json_lines, turnfeed
from tests.hosts import Claude
from tests.stores import outline, runs
from tests.wire import served
from turnfeed.receipts import health
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home


def test_a_rewind_retracts_every_turn_that_it_undid(project):
    claude = Claude(project)
    claude.turn("one", "1")
    second = claude.turn("two", "2")
    for number in range(60):
        claude.turn(f"filler {number}", "ok")
    claude.stop()
    claude.tip = second["parentUuid"]
    claude.turn("two again", "2b")
    assert served(project) == [("one", "1"), ("two again", "2b")]
    assert [run.status for run in runs()] == ["completed", *["retracted"] * 61, "completed"]


def test_a_rewind_to_the_first_prompt(project):
    claude = Claude(project)
    claude.turn("one", "1")
    claude.tip = None
    claude.turn("over", "2")
    assert outline() == [("retracted", "one", "1"), ("completed", "over", "2")]


def test_a_local_command_in_a_stale_terminal_rewinds_nothing(project):
    claude = Claude(project)
    claude.turn("one", "1")
    stale = claude.tip
    claude.turn("two", "2")
    current, claude.tip = claude.tip, stale
    claude.ask("<command-name>/exit</command-name>")
    claude.user("<local-command-stdout>Bye</local-command-stdout>")
    claude.tip = current
    claude.turn("three", "3")
    assert [status for status, _, _ in outline()] == ["completed"] * 3


def test_a_turn_that_descends_from_a_retracted_one_is_published(project):
    claude = Claude(project)
    claude.turn("one", "1")
    fork = claude.tip
    claude.turn("left", "2")
    left, claude.tip = claude.tip, fork
    claude.turn("right", "3")
    claude.stop()
    claude.tip = left
    claude.turn("left goes on", "4")
    assert served(project) == [("one", "1"), ("right", "3"), ("left goes on", "4")]


def test_two_terminals_interleave_their_rows(project):
    left = Claude(project)
    left.turn("one", "1")
    right = Claude(project, left.id)
    right.tip = left.tip
    left.ask("left")
    right.ask("right")
    left.answer("L")
    right.answer("R")
    right.summary()
    left.summary()
    left.stop()
    assert served(project) == [("one", "1"), ("right", "R"), ("left", "L")]


def test_rows_appended_again_after_a_compaction_count_once(project):
    claude = Claude(project)
    for number in range(30):
        claude.turn(f"turn {number}", "ok")
    before = runs()
    rows = [json.loads(line) for line in claude.path.open()]
    claude.row("system", subtype="compact_boundary", parentUuid=None)
    claude.user("A summary.", isCompactSummary=True)
    for row in rows[3:9] + rows[-5:-3]:
        claude.append(row)
    claude.tip = rows[-4]["uuid"]
    claude.turn("after", "ok")
    assert runs()[:-1] == before
    assert outline()[-1] == ("completed", "after", "ok")


def test_an_sdk_fork_with_new_uuids_copies_no_turn(project):
    original, fork = Claude(project), Claude(project)
    original.turn("one", "1")
    for row in map(json.loads, original.path.open()):
        copied = {key: row[key] for key in ("message", "subtype", "timestamp") if key in row}
        fork.row(row["type"], forkedFrom={"sessionId": original.id, "messageUuid": row["uuid"]}, **copied)
    fork.turn("two", "2")
    fork.stop()
    assert served(project) == [("two", "2")]
    assert [(run.thread, run.usage.output_tokens) for run in runs()] == [(original.id, 5), (fork.id, 5)]


def test_a_fork_retracts_none_of_the_turns_it_copied(project):
    original, fork = Claude(project), Claude(project)
    original.turn("one", "1")
    second = original.turn("two", "2")
    runs()
    fork.append(original.path.read_bytes())
    fork.tip = second["parentUuid"]
    fork.turn("other two", "2b")
    assert [status for status, _, _ in outline()] == ["completed"] * 3


def test_the_users_text_is_what_the_person_typed(project):
    claude = Claude(project)
    claude.ask(
        [
            {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"},
            {"type": "image", "source": {"type": "base64", "data": "QUJD" * 1000}},
            {"type": "text", "text": "Cafe\u0301?\r\nYes.\n<system-reminder>Be brief.</system-reminder>"},
        ]
    )
    claude.tool("Bash", {}, "")
    claude.append({"type": "queue-operation", "reason": "absorbed_mid_turn", "content": "and this"})
    claude.answer("  a\udcb2b\0c\u2028d ")
    claude.summary()
    claude.stop(last_assistant_message="a\udcb2b\0c\u2028d")
    assert served(project) == [("[image]\nCafé?\nYes.\n\nand this", "a\ufffdb\ufffdc\u2028d")]


@pytest.mark.parametrize("queue_first", [True, False])
def test_queued_words_count_once_although_the_turn_was_taken_to_be_over_between_their_records(
    queue_first, project
):
    claude = Claude(project)
    claude.ask("one")
    claude.tool("Bash", {}, "")
    records = [
        lambda: claude.append({"type": "queue-operation", "operation": "remove", "content": "and this"}),
        lambda: claude.row("attachment", attachment={"type": "queued_command", "prompt": "and this"}),
    ]
    records[not queue_first]()
    assert outline() == [("interrupted", "one\n\nand this", "")]
    records[queue_first]()
    claude.answer("1")
    claude.summary()
    assert outline() == [("completed", "one\n\nand this", "1")]


def test_usage_counts_once_a_message_and_keeps_the_largest(project):
    claude = Claude(project)
    claude.ask("one")
    claude.answer("a", id="m", usage={"input_tokens": 7, "output_tokens": 1}, timestamp=None)
    runs()
    advice = {"type": "advisor_message", "model": "claude-opus-4-1", "input_tokens": 100, "output_tokens": 20}
    usage = {
        "input_tokens": 7,
        "output_tokens": 50,
        "iterations": [{"type": "message", "input_tokens": 7}, advice],
    }
    claude.answer("b", id="m", usage=usage)
    claude.summary()
    (run,) = runs()
    assert (run.assistant, run.usage.input_tokens, run.usage.output_tokens) == ("ab", 107, 70)
    assert run.models == ("claude-opus-4-1", "claude-sonnet-4-5")


def test_an_old_sub_agent_file_joins_the_turn_that_was_running(project):
    claude = Claude(project)
    claude.ask("delegate")
    agent = Claude(project, claude.id)
    agent.path = claude.path.with_name("agent-a1.jsonl")
    agent.row("user", isSidechain=True, message={"content": "count"})
    agent.answer("3", isSidechain=True)
    claude.answer("Three.")
    claude.turn("next", "ok")
    assert [(run.user, run.usage.output_tokens) for run in runs()] == [("delegate", 10), ("next", 5)]


def test_a_hook_stores_the_sub_agents_before_claude_deletes_its_files(project):
    claude, agent = Claude(project), Claude(project)
    claude.turn("delegate", "ok")
    agent.id, agent.prompt_id = claude.id, claude.prompt_id
    agent.path = claude.path.with_suffix("") / "subagents/agent-a1.jsonl"
    agent.path.parent.mkdir(parents=True)
    agent.user("count", isSidechain=True)
    agent.answer("3", isSidechain=True)
    claude.stop()
    claude.path.unlink()
    agent.path.unlink()
    assert [(run.user, run.usage.output_tokens) for run in runs()] == [("delegate", 10)]
    assert served(project) == [("delegate", "ok")]


def test_tool_calls_are_capped_and_marked(project):
    claude = Claude(project)
    claude.ask("one")
    claude.tool("Write", {"content": "x" * 50_000, "file_path": "/a/b.py"}, "y" * 50_000)
    claude.tool("TodoWrite", {"todos": [{"content": "Test", "status": "pending"}]}, "ok")
    write, todo = (run := runs()[0]).tool_calls
    assert (write.truncated, write.input["file_path"], write.output) == (
        True,
        "/a/b.py",
        "y" * 1000 + "\n… [cut] …\n" + "y" * 1000,
    )
    assert (todo.truncated, run.plan) == (False, (("Test", "pending"),))


@pytest.mark.parametrize("caught_up", [False, True])
def test_an_old_summary_appended_again_does_not_end_the_running_turn(project, caught_up):
    claude = Claude(project)
    claude.turn("one", "1")
    old = claude.path.read_bytes()
    for number in range(9):
        claude.turn(str(number), "ok")
    claude.stop()
    claude.ask("big job")
    claude.reply([{"type": "text", "text": "Let me look."}], "tool_use")
    for _ in range(30):
        claude.tool("Bash", {}, "ok")
    if caught_up:
        served(project)
    claude.row("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=claude.tip)
    claude.append(old)
    claude.answer("Really done.")
    claude.summary()
    assert served(project)[10:] == [("big job", "Really done.")]


@pytest.mark.parametrize("caught_up", [False, True])
def test_a_rewind_in_a_transcript_with_no_closing_records(project, caught_up):
    claude = Claude(project, version="2.1.207")
    claude.ask("one")
    claude.answer("1")
    undone = claude.ask("undone")
    claude.answer("wrong")
    if caught_up:
        runs()
    claude.tip = undone["parentUuid"]
    claude.ask("two")
    claude.answer("2")
    runs()
    claude.stop()
    assert served(project) == [("one", "1"), ("two", "2")]


@pytest.mark.parametrize("replied", [False, True])
def test_a_fork_taken_in_mid_turn_does_not_cost_the_original_its_turn(project, replied):
    original, fork = Claude(project), Claude(project)
    original.ask("long job")
    if replied:
        original.tool("Bash", {}, "ok")
    fork.append(original.path.read_bytes())
    fork.tip = original.tip
    fork.turn("aside", "ok")
    fork.stop()
    held = original.path.rename(project / "not found yet")
    turnfeed("import")
    held.rename(original.path)
    original.answer("done")
    original.stop()
    original.summary()
    assert served(project) == [("long job", "done")]
    assert [run["thread"] for run in json_lines("search", "job", "done", "--json")] == [original.id]
    assert health.inspect(store_home()).problem is None


def test_reading_a_file_again_keeps_a_turn_ended_where_time_ended_it(project):
    claude = Claude(project)
    claude.ask("one")
    claude.answer("first")
    runs()
    claude.block()
    claude.answer("second")
    claude.summary()
    before = outline()
    claude.path.write_bytes(b"\n" + claude.path.read_bytes())
    assert outline() == before == [("completed", "one", "first"), ("completed", "", "second")]


@pytest.mark.parametrize(("tokens", "usage"), [(7.0, (7, 0, 0, 7, 0)), ("7", None)])
def test_counts_that_cannot_be_read_are_unknown(project, tokens, usage):
    Claude(project).turn("one", "1", usage={"input_tokens": tokens, "output_tokens": tokens})
    assert runs()[0].usage == usage


@pytest.mark.parametrize("source", ["typed", "sdk"])
@pytest.mark.parametrize(
    "prompt",
    [
        "Unknown skill: review. Why do I get this?",
        "Operation stopped by hook: what does it mean?",
        "[Request interrupted by user] is all that I see",
        '{"task_id": 7} is what the API returns',
        "<command-name> is a tag in my logs",
        "<bash-stdout>ok</bash-stdout>",
    ],
)
def test_a_typed_prompt_may_start_like_one_of_claudes_notes(prompt, source, project):
    claude = Claude(project)
    claude.ask(prompt, promptSource=source)
    claude.answer("1")
    claude.summary()
    assert [(run.user, run.trigger, run.assistant) for run in runs()] == [(prompt, "user", "1")]


def test_a_prompt_that_is_only_a_document(project):
    Claude(project).turn([{"type": "document", "source": {"type": "base64", "data": "AAAA"}}], "1")
    assert [(run.user, run.trigger) for run in runs()] == [("[document]", "user")]


def test_a_clock_that_steps_back_after_a_compaction_loses_no_answer(project):
    claude = Claude(project)
    claude.ask("one", at=1_780_000_000)
    claude.row("system", at=1_780_000_100, subtype="compact_boundary")
    claude.reply([{"type": "text", "text": "Going on."}], "tool_use", at=1_780_000_101)
    claude.answer("1", at=1_780_000_050)
    claude.summary(at=1_780_000_051)
    assert outline() == [("completed", "one", "1")]


@pytest.mark.parametrize("whole", [False, True])
def test_an_old_claudes_structured_output_is_the_answer_of_the_turn_that_it_stops(project, whole):
    claude = Claude(project, version="2.1.207", clock=time.time)
    claude.ask("one")
    claude.reply([{"type": "text", "text": "Here it is."}], "tool_use", id="m")
    claude.reply(
        [{"type": "tool_use", "id": "t", "name": "StructuredOutput", "input": {}}], "tool_use", id="m"
    )
    if not whole:
        runs()
    claude.row("attachment", attachment={"type": "structured_output", "data": {"n": 1}})
    claude.user([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}], toolEndsTurn=True)
    claude.stop()
    assert served(project) == [("one", '{"n":1}')]
    assert [call.status for call in runs()[0].tool_calls] == ["completed"]


def test_the_last_row_of_a_message_names_its_tier(project):
    claude = Claude(project)
    claude.ask("one")
    claude.reply(
        [{"type": "thinking", "thinking": "Hm."}], None, {"input_tokens": 9, "output_tokens": 1}, id="m"
    )
    runs()
    claude.answer("1", usage={"input_tokens": 9, "output_tokens": 5, "speed": "fast"}, id="m")
    runs()
    with open_store(store_home()) as store:
        assert store.rows("SELECT tier, output FROM requests") == [("fast", 5)]
