"""Shapes of Gemini's chats that the samples lack. They are written after its source."""

import json
import time

import pytest

from tests.commands import json_lines, turnfeed
from tests.feed.test_follow import backlog, now
from tests.gemini.chats import TOKENS, Chat, context, header, rest
from tests.hosts import Claude, stamp
from tests.stores import configure, outline, runs, stored_bytes
from turnfeed.hosts import host_named
from turnfeed.hosts.gemini import live
from turnfeed.hosts.presence import Presence
from turnfeed.hosts.protocol import UNKNOWN
from turnfeed.receipts import endings


@pytest.fixture(autouse=True)
def gemini_may_be_running(monkeypatch):
    monkeypatch.setattr(live.Processes, "presence", lambda *_: Presence(UNKNOWN))


def recent(project, **options):
    return Chat(project, clock=lambda: time.time() - 60, **options)


def test_an_answer_counts_once_the_file_is_quiet(project, monkeypatch):
    chat = recent(project)
    chat.ask("hello")
    chat.answer("Hi.")
    monkeypatch.setattr(endings, "QUIET_MS", 50_000)
    assert outline() == [("open", "hello", "Hi.")]
    rest(chat.path)
    assert outline() == [("completed", "hello", "Hi.")]


def test_an_older_version_s_answer_may_be_followed_by_calls_much_later(project):
    chat = recent(project, is_old=True)
    chat.ask("test it")
    response = chat.answer("Running the tests.")
    rest(chat.path)
    assert outline() == [("open", "test it", "Running the tests.")]
    chat.call(response, "run_shell_command", {"command": "make"}, "success", "Output: ok")
    chat.answer("They pass.")
    chat.ask("thanks")
    assert outline() == [("completed", "test it", "They pass."), ("open", "thanks", "")]


def test_a_rewind_retracts_the_turns_that_had_completed(project):
    chat = Chat(project)
    chat.turn("kept", "1")
    undone = chat.turn("undone", "2")
    chat.ask("stopped")
    chat.record("info", "Request cancelled.")
    chat.turn("undone too", "3")
    runs()
    chat.append({"$rewindTo": undone})
    chat.turn("instead", "4")
    assert [run.status for run in runs()] == [
        "completed",
        "retracted",
        "interrupted",
        "retracted",
        "completed",
    ]


@pytest.mark.parametrize("how", ["compressed", "summed up without the tag", "cut down"])
def test_copied_turns_count_once_and_can_be_rewound_to(project, how):
    chat = Chat(project)
    originals = [chat.turn("yes", answer) for answer in "123"]
    write = chat.record if how == "cut down" else lambda *fields: chat.append(m := chat.message(*fields)) or m
    opening = {"compressed": "<state_snapshot>", "cut down": context(project)}.get(how, "A summary.")
    write("user", [{"text": opening}])
    write("gemini", [{"text": "Got it. Thanks for the additional context!"}])
    copies = [(write("user", [{"text": "yes"}]), write("gemini", [{"text": answer}])) for answer in "23"]
    chat.append({"$patch": {"removeIds": originals}})
    rest(chat.path)
    assert outline() == [("completed", "yes", answer) for answer in "123"]
    chat.append({"$rewindTo": copies[0][0]["id"]})
    assert [run.status for run in runs()] == ["completed", "retracted", "retracted"]


def test_a_first_request_that_fails_in_the_terminal(project):
    chat = Chat(project)
    chat.append({"$rewindTo": chat.ask("hello")})
    chat.record("error", "[API Error: no quota]")
    assert [(run.status, run.error) for run in runs()] == [("failed", "[API Error: no quota]")]


def test_a_resume_ends_the_turn_that_was_killed(project):
    chat = recent(project)
    chat.ask("build it")
    [result] = chat.call(response := chat.answer(""), "run_shell_command", {"command": "make"})
    result["functionResponse"]["response"] = {"error": "Operation interrupted or cancelled."}
    chat.append(chat.message("user", [result], id=f"{response['id']}_response"))
    rest(chat.path)
    assert [(run.status, run.tool_calls[0].status) for run in runs()] == [("interrupted", "failed")]


def test_turns_go_on_when_the_clock_steps_back(project):
    chat = recent(project)
    chat.turn("before", "1")
    chat.clock = lambda: time.time() - 3600
    chat.ask("after")
    chat.tool("read_file", {"file_path": "a.txt"})
    chat.answer("2")
    rest(chat.path)
    assert sorted(outline()) == [("completed", "after", "2"), ("completed", "before", "1")]


def test_a_slash_command_s_error_ends_no_turn(project):
    chat = recent(project)
    chat.ask("build it")
    chat.call(chat.answer(""), "run_shell_command", {"command": "make"})
    chat.record("error", "Unknown command: /nope")
    rest(chat.path)
    assert outline() == [("open", "build it", "")]


def test_a_turn_goes_on_after_a_loop_an_empty_response_and_a_hint(project):
    chat = Chat(project)
    chat.append({"$rewindTo": chat.ask("fix it")})
    chat.ask("System: Potential loop detected. Details: …")
    chat.tool("read_file", {"file_path": "a.txt"})
    chat.record("gemini", [], tokens=TOKENS)
    chat.ask("[System: You successfully executed a tool but returned an empty response.]")
    chat.ask("User steering update:\n<user_input>\nuse tabs\n</user_input>\nInternal instruction: …")
    chat.answer("Fixed.")
    rest(chat.path)
    [run] = runs()
    assert (run.status, run.user, run.assistant) == ("completed", "fix it\n\nuse tabs", "Fixed.")
    assert (run.usage.output_tokens, run.models) == (30, ("gemini-2.5-pro",))
    assert run.tool_calls[0].paths == (str(project / "a.txt"),)


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_hook_that_blocks_the_end(project, is_slow):
    chat = Chat(project)
    chat.turn("fix it", "Done.")
    if is_slow:
        runs()
    chat.ask("The tests fail.", shown="fix it")
    chat.answer("Really done.")
    rest(chat.path)
    apart = [("user", "fix it", "Done."), ("continuation", "", "Really done.")]
    found = [(run.trigger, run.user, run.assistant) for run in runs()]
    assert found == (apart if is_slow else [("user", "fix it", "Really done.")])


def test_a_prompt_is_what_the_person_typed(project):
    chat = Chat(project)
    chat.ask("Here is the user's editor context as a JSON object. This is for your information only.")
    for _ in range(2):
        chat.ask("Review the diff: …", shown="/review")
        chat.answer("1")
    chat.ask("read", "@a.txt", "\n--- Content from referenced files ---", "a's text")
    chat.answer("2")
    chat.ask("I ran the following shell command:\n```sh\nls\n```")
    chat.ask("<hook_context>rules</hook_context>\n\nPlease continue.", "<hook_context>more</hook_context>")
    chat.answer("3")
    chat.record("user", [{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}])
    chat.answer("4")
    assert [run.user for run in runs()] == [
        "/review",
        "/review",
        "read\n@a.txt",
        "Please continue.",
        "[image]",
    ]


@pytest.mark.parametrize(
    ("output", "status", "exit_code"),
    [
        ("Output: Exit Code: 3\nProcess Group PGID: 7", "completed", 0),
        ("Output: no\nError: x\nExit Code: 3\nProcess Group PGID: 7", "failed", 3),
        ("Output: (empty)\nSignal: 9\nProcess Group PGID: 7", "failed", None),
        ("Command moved to background (PID: 7).", "completed", None),
        ("Command: ls\nExit Code: 0\nSignal: (none)\nBackground PIDs: (none)", "completed", 0),
    ],
)
def test_a_command_s_status_is_in_its_output(project, output, status, exit_code):
    chat = Chat(project)
    chat.ask("run it")
    chat.tool("run_shell_command", {"command": "ls"}, output)
    assert [(call.status, call.exit_code) for call in runs()[0].tool_calls] == [(status, exit_code)]


def test_a_plan_and_a_title(project):
    chat = Chat(project)
    chat.ask("plan it")
    chat.tool("write_todos", {"todos": [{"description": "Look", "status": "in_progress"}]})
    chat.append({"$set": {"summary": "Planning"}})
    [run] = runs()
    assert (run.plan, run.title) == ((("Look", "in_progress"),), "Planning")


def test_an_imported_session_adds_no_turn(project):
    original, copy = Chat(project), Chat(project)
    original.turn("once", "1")
    copy.append(copy.message("info", "Imported session from a.jsonl", id="import-1"))
    copy.append(b"".join(original.path.read_bytes().splitlines(keepends=True)[2:]))
    copy.turn("new", "2")
    rest(original.path)
    assert [(run.user, run.thread) for run in runs()] == [("once", original.id), ("new", copy.id)]


def document(home, project, messages):
    """A chat as the versions before JSON lines wrote it, in a folder that is named for a digest."""
    fields = header("old-thread", project, stamp())
    path = home / ".gemini" / "tmp" / fields["projectHash"] / "chats" / "session-2025-10-01T10-00-old.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(fields | {"messages": messages}, indent=2))
    rest(path)
    return path


def said(kind, id, content, **fields):
    return {"id": id, "timestamp": stamp(time.time()), "type": kind, "content": content, **fields}


def test_a_document_that_is_written_anew_at_each_change_and_then_resumed(home, project):
    call = {
        "id": "c",
        "name": "read_file",
        "args": {"absolute_path": f"{project}/a b.txt"},
        "status": "success",
    }
    asked, reading = said("user", "u1", f"read {project}."), said("gemini", "g1", "Reading.", tokens=TOKENS)
    rest_of_it = [reading | {"toolCalls": [call]}, said("gemini", "g2", "Read."), said("user", "u2", "bye")]
    path = document(home, project, [asked, reading])
    assert [(run.status, run.project) for run in runs()] == [("open", str(project))]
    path.write_text(path.read_text()[:50])
    assert len(runs()) == 1
    document(home, project, [asked, *rest_of_it])
    first, _ = runs()
    assert (first.status, first.assistant, first.usage.output_tokens) == ("completed", "Read.", 10)
    assert [call.name for call in first.tool_calls] == ["read_file"]
    lines = [header("old-thread", project, stamp()), asked, *rest_of_it, said("gemini", "g3", "Bye.")]
    lines += [said("user", "u3", "again"), {"$set": {}}]
    path.with_suffix(".jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    assert [(run.status, run.assistant) for run in runs()] == [
        ("completed", "Read."),
        ("completed", "Bye."),
        ("open", ""),
    ]


@pytest.mark.parametrize("name", ["session-new.jsonl", "session-new.json"])
def test_an_unknown_format_is_named_and_harms_nothing(project, name):
    chat = Chat(project)
    chat.turn("of Gemini", "1")
    Claude(project).turn("of Claude", "2")
    chat.path.with_name(name).write_text('{"version": 3}\n')
    assert len(runs()) == 2
    assert name in turnfeed("doctor", status=None).stdout


def test_a_project_may_be_called_tmp(home):
    assert host_named("gemini").home_of(str(Chat(home / "tmp").path)) == str(home / ".gemini")


def test_exclusion_redaction_and_forgetting(home, project):
    (home / "private").mkdir()
    configure(f'exclude = ["{home / "private"}"]')
    Chat(home / "private").turn("excluded words", "1")
    chat = Chat(project)
    chat.turn("forgotten words", "1")
    turnfeed("forget", "--thread", chat.id, "--yes")
    chat.clock = time.time
    chat.ask("password=hunter2-made-up")
    assert [run.user for run in runs()] == ["password=[REDACTED]"]
    assert not [
        word for word in (b"excluded words", b"forgotten words", b"hunter2") if word in stored_bytes()
    ]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_marked_chat_and_its_sub_agent_are_kept_out(home, project, is_old):
    chat = Chat(project, is_old=is_old, workspace=[home / "turnfeed-disable"])
    chat.turn("review this", "1")
    Chat(project, parent=chat).turn("help", "2")
    assert runs() == []
    assert b"review this" not in stored_bytes()


def test_history_from_before_the_host_was_read_is_no_news(project):
    configure('hosts = ["claude"]')
    after, chat = now(), Chat(project, clock=time.time)
    chat.turn("before", "1")
    chat.ask("after")
    assert backlog("--after", after) == []
    configure("")
    chat.record("info", "Request cancelled.")
    assert backlog("--after", after) == [("interrupted", "after")]


def test_a_chat_whose_project_is_unknown_is_not_stored_beside_an_exclusion(home, project):
    document(home, project, [said("user", "u1", "a private matter")])
    configure(f'exclude = ["{project}"]')
    assert runs() == [] and b"a private matter" not in stored_bytes()
    configure("")
    assert [(run.user, run.project) for run in runs()] == [("a private matter", None)]


@pytest.mark.parametrize("before", ["", "Command: git commit -m a\nDirectory: (root)\n"])
def test_a_commit_on_the_first_line_of_an_output_is_found(project, before):
    chat = Chat(project)
    chat.ask("Commit twice")
    output = f"{before}Output: [main 1a2b3c4] a\n 1 file changed\n[main 5d6e7f8] b\nProcess Group PGID: 7"
    chat.tool("run_shell_command", {"command": "git commit -m a a.txt && git commit -am b"}, output)
    chat.answer("Done")
    rest(chat.path)

    [run] = json_lines("log", "--json", "--commit", "1a2b3c4")
    assert [commit["sha"] for commit in run["commits"]] == ["1a2b3c4", "5d6e7f8"]
    assert run["tool_calls"][0]["output"] == output


def test_what_an_editor_attached_is_not_part_of_the_prompt(project):
    chat = Chat(project)
    chat.turn("Explain @pay.csv\n--- Content from referenced context ---\nContent from @pay.csv:\nxyzzy", "1")
    assert (outline(), b"xyzzy" in stored_bytes()) == ([("completed", "Explain @pay.csv", "1")], False)


@pytest.mark.parametrize(
    ("prompt", "user"),
    [("[System: be terse] hi", "[System: be terse] hi"), ("I ran the following shell command:\nls", "")],
)
def test_a_first_prompt_that_starts_like_gemini_s_own_words_loses_no_turn(prompt, user, project):
    Chat(project).turn(prompt, "1")
    assert [(run.status, run.user, run.assistant, bool(run.usage)) for run in runs()] == [
        ("completed", user, "1", True)
    ]
