"""The shapes of turns that the samples lack, as OpenCode's source and live runs show them."""

from tests import stores
from tests.commands import json_lines
from tests.opencode.database import tool
from tests.waiting import eventually

CONTINUE = {"type": "text", "text": "Continue if you have next steps", "synthetic": True}


def compact(session, **part):
    session.ask({"type": "compaction", "auto": True, **part})
    session.reply("A summary.", summary=True)


def test_stop_beside_a_call_does_not_end_the_turn(session):
    session.ask("Go")
    session.reply("Let me see.", tool(), finish="stop")
    assert stores.outline() == [("open", "Go", "Let me see.")]
    session.reply("Cut o", finish="length")
    assert [(r.status, r.assistant, r.stop_reason) for r in stores.runs()] == [
        ("completed", "Cut o", "max_tokens")
    ]


def test_input_during_a_request_joins_the_turn_unless_that_request_ends_it(session):
    session.ask("First")
    working = session.begin_reply(tool())
    session.ask("And this")
    assert stores.outline() == [("open", "First", "")]
    session.complete(working, "tool-calls")
    answering = session.begin_reply("Both done.")
    session.ask("Next")
    stores.runs()
    session.complete(answering)
    session.reply("Next done.")
    assert stores.outline() == [
        ("completed", "First\n\nAnd this", "Both done."),
        ("completed", "Next", "Next done."),
    ]


def test_a_compaction_in_mid_turn_is_part_of_it(session):
    session.ask("Go")
    session.reply(tool(), finish="tool-calls")
    compact(session)
    assert stores.outline() == [("open", "Go", "")]
    session.ask(CONTINUE)
    session.reply("Done.")
    [run] = stores.runs()
    assert (run.user, run.assistant, run.messages, run.usage.output_tokens) == ("Go", "Done.", ("Done.",), 30)


def test_the_prompt_that_is_repeated_after_an_overflow_counts_once(session):
    session.ask("Go")
    session.reply(finish=None)
    compact(session, overflow=True)
    session.ask("Go")
    session.reply("Done.")
    assert stores.outline() == [("completed", "Go", "Done.")]


def test_what_follows_a_final_answer_is_a_continuation(session):
    session.turn("Go", "Done.")
    compact(session)
    session.ask(CONTINUE)
    session.reply("Nothing more.")
    assert [(run.trigger, run.user, run.assistant) for run in stores.runs()] == [
        ("user", "Go", "Done."),
        ("continuation", "", "Nothing more."),
    ]


def test_a_refusal_ends_the_turn_unless_it_has_feedback(session):
    refusal = "The user rejected permission to use this specific tool call"
    session.ask("Go")
    session.reply(
        tool(status="error", error=f"{refusal} with the following feedback: no"), finish="tool-calls"
    )
    assert stores.outline() == [("open", "Go", "")]
    session.reply(tool(status="error", error=f"{refusal}."), finish="tool-calls")
    [run] = stores.runs()
    # Both calls have the id call_0.
    assert (run.status, [call.status for call in run.tool_calls]) == ("interrupted", ["failed", "failed"])


def test_the_person_s_own_command_is_for_the_reports_alone(session):
    session.ask({"type": "text", "text": "The following tool was executed by the user", "synthetic": True})
    session.reply(tool(arguments={"command": "ls"}), finish=None, tokens={})
    assert [(run.status, run.trigger, run.user) for run in stores.runs()] == [("completed", "shell", "!ls")]
    assert json_lines("follow", "--from-start", "--no-wait", "--json") == []


def test_only_what_the_person_typed_is_the_prompt(session):
    attached = {"type": "text", "text": "The file's content", "synthetic": True}
    session.ask(
        attached, "See @a.txt", {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AA"}
    )
    session.reply("Seen.")
    [run] = stores.runs()
    assert (run.trigger, run.user) == ("user", "See @a.txt\n\n[image]")


def test_a_structured_answer_and_a_plan(session):
    session.ask("Go")
    todos = {"todos": [{"content": "Look", "status": "completed"}]}
    session.reply(tool("todowrite", arguments=todos), finish="tool-calls")
    session.reply(tool("StructuredOutput", arguments={"ok": True}), finish="tool-calls")
    [run] = stores.runs()
    assert (run.status, run.assistant, run.plan) == ("completed", '{"ok": true}', (("Look", "completed"),))


def test_an_older_version_s_reasoning_is_not_counted_twice(session):
    tokens = {"total": 130, "input": 100, "output": 30, "reasoning": 20}
    session.ask("Go")
    session.reply("Done.", tokens=tokens)
    session.ask("Again")
    session.reply("Done.", tokens=tokens | {"total": 150})
    assert [run.usage.output_tokens for run in stores.runs()] == [30, 50]


def test_snapshot_diffs_replace_the_calls_own_also_when_they_come_late(session, project):
    def changes():
        [run] = stores.runs()
        return [(change.path, change.kind, change.removed, change.exact) for change in run.changes]

    def summary(**patches):
        diffs = [{"file": name, "patch": patch, "status": "modified"} for name, patch in patches.items()]
        session.update(prompt, summary={"diffs": diffs})

    prompt = session.ask("Go")
    write = tool("write", arguments={"filePath": "a", "content": "new\n"}, metadata={"exists": True})
    session.reply(write, finish="tool-calls")
    assert changes() == [(f"{project}/a", "update", 0, False)]
    for _ in range(10):
        session.reply(tool(), finish="tool-calls")
    summary(b="@@ -1,1 +1,1 @@\n-1\n+2\n")
    session.reply("Done.")
    assert len(changes()) == 2
    summary(a="@@ -1,1 +1,1 @@\n-old\n+new\n")
    assert changes() == [(f"{project}/a", "update", 1, True)]


def test_a_long_session_is_read_in_batches_with_its_undone_turns_in_place(session, monkeypatch):
    monkeypatch.setattr("turnfeed.receipts.reading.BATCH_BYTES", 1)
    for number in range(150):
        messages = session.turn(f"Question {number}", "Answer.")
        if number % 70 == 0:
            session.remove(messages)
    assert stores.outline() == [
        ("completed" if number % 70 else "retracted", f"Question {number}", "Answer.")
        for number in range(150)
    ]


def test_a_damaged_row_costs_only_itself(session):
    session.turn("First", "One.")
    damaged = session.reply("Lost.")
    session.turn("Second", "Two.")
    session.writer.db.execute("UPDATE message SET data = '{\"role' WHERE id = ?", [damaged["id"]])
    assert stores.outline() == [("completed", "First", "One."), ("completed", "Second", "Two.")]
    assert json_lines("import", "--json")[0]["skipped_lines"] == 1


def test_prompts_that_wait_for_the_same_request_are_one_turn(session, monkeypatch):
    monkeypatch.setattr("turnfeed.hosts.opencode.parser._BETWEEN_REQUESTS_MS", 0)
    session.ask("First")
    answering = session.begin_reply("One.")
    waiting = session.ask("Next")
    eventually(lambda: session.writer.time() > waiting["time"]["created"])
    session.ask("And this")
    session.complete(answering)
    session.reply("Both done.")
    assert sorted(stores.outline()) == [
        ("completed", "First", "One."),
        ("completed", "Next\n\nAnd this", "Both done."),
    ]


def test_a_refusal_in_a_sub_agent_does_not_end_its_parent_s_turn(session):
    error = "Subagent failed (task_id: ses_1): The user rejected permission to use this specific tool call."
    session.ask("Go")
    session.reply(tool("task", status="error", error=error), finish="tool-calls")
    session.reply("Done without it.")
    assert stores.outline() == [("completed", "Go", "Done without it.")]


def test_what_an_editor_attached_is_only_named(session):
    session.ask("Explain", "[/work/pay.csv]\nxyzzy")
    session.reply("1")
    session.turn("[/var/log/app]\nis full", "2")
    assert [run.user for run in stores.runs()] == ["Explain\n\n[/work/pay.csv]", "[/var/log/app]\nis full"]


def test_a_notice_that_the_model_never_sees_is_no_turn(session):
    session.turn("one", "1")
    session.ask({"type": "text", "text": "A plugin's notice", "ignored": True})
    assert stores.outline() == [("completed", "one", "1")]
    session.turn("two", "2")
    assert stores.outline() == [("completed", "one", "1"), ("completed", "two", "2")]
