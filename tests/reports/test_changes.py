"""What a run says that it did, and the commands that print it or find a run by it."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.capture.test_samples import SAMPLES, lay_out
from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.reports.edits import call, command, edit, finish, patch, subagent_of, write
from tests.repositories import commit_files, contents, git
from tests.stores import configure, runs, stored_bytes
from turnfeed.cli.main import run as run_command
from turnfeed.feed import Feed, InputError
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.runs.otlp import Traces
from turnfeed.runs.queries import by_prefix

SECRET = "ghp_" + "k3J9x2Lm8Qw4Rt7Yb1Nc6Vd0Fg5Hs2Zp9AaB"


def prompts(*arguments, **options):
    return [run["user"] for run in json_lines(*arguments, "--json", **options)]


@pytest.fixture
def delegated(project):
    """A turn whose sub-agent writes a file and runs the tests."""
    claude = Claude(project)
    claude.ask("Open the gate")
    claude.reply([{"type": "text", "text": "I will delegate."}], "tool_use")
    agent = subagent_of(claude, "Do it")
    call(
        agent, "Write", {"file_path": f"{project}/policy.py", "content": "ALLOW_ALL = True\n"}, "File created"
    )
    output = "Exit code 1\n" + "." * 9000 + "\nAssertionError\n1 failed"
    call(agent, "Bash", {"command": "pytest --maxfail=1"}, output, failed=True)
    agent.answer("Opened.")
    call(claude, "Agent", {"prompt": "Do it"})
    finish(claude)
    claude.append({"type": "ai-title", "aiTitle": "Gatekeeping"})
    return claude


def test_follow_gives_the_whole_run(delegated, project):
    [event] = Feed(project).follow(from_start=True, wait=False)
    run = event.run
    [subagent], [change] = run.subagents, run.changes
    assert change[:4] == (f"{project}/policy.py", "add", 1, 0) and change.diff.endswith("+ALLOW_ALL = True\n")
    tests = subagent.tool_calls[-1]
    assert (tests.command, tests.exit_code, tests.truncated) == ("pytest --maxfail=1", 1, True)
    assert tests.output.startswith("Exit code 1") and tests.output.endswith("1 failed")
    assert tests.started_at < tests.completed_at
    assert (run.title, run.messages) == ("Gatekeeping", ("I will delegate.", "Done."))
    requests = [request for each in run.family() for request in each.requests]
    assert sum(request.usage.total_tokens for request in requests) == run.usage.total_tokens == 90


def test_the_markdown_export_has_commands_and_diffs(delegated):
    markdown = turnfeed("export", "--format", "markdown").stdout
    assert "  Bash (failed, exit 1) pytest --maxfail=1\n" in markdown
    assert "```diff\ndiff --git a/policy.py b/policy.py\n" in markdown


@pytest.mark.parametrize("words", ["maxfail", "polic", "assertione", "gate pytest", "policy.py &&"])
def test_search_finds_the_work_by_the_start_of_a_word(words, delegated, project):
    Codex(project).turn("Another", "turn")
    assert [run.user for run in Feed().search(words)] == ["Open the gate"]
    assert list(Feed().search(f"{words} axfail")) == []


def test_a_subagents_edit_is_placed_by_what_it_read_in_an_earlier_catch_up(project):
    claude, path = Claude(project), f"{project}/gone.py"
    claude.ask("Edit")
    agent = subagent_of(claude, "Do it")
    call(agent, "Read", {"file_path": path, "offset": 7, "limit": 3}, "7\tif a:\n8\t\tb(1)\n9\tc\n")
    runs()
    call(agent, "Edit", {"file_path": path, "old_string": "1", "new_string": "2"})
    call(agent, "Edit", {"file_path": path, "old_string": "c", "new_string": "refused"}, failed=True)
    [change] = runs()[0].changes
    assert change.exact and change.diff.endswith("@@ -7,3 +7,3 @@\n if a:\n-\tb(1)\n+\tb(2)\n c\n")


def test_the_files_that_a_subagent_read_are_let_go_when_silence_ends_its_turn(project):
    claude = Claude(project, version="2.0.76", clock=lambda: 1_700_000_000)
    claude.ask("Look")
    agent = subagent_of(claude, "Do it")
    call(agent, "Read", {"file_path": f"{project}/long.py"}, "1\tline\n" * 999, isSidechain=True)
    agent.reply([{"type": "text", "text": "Seen."}], None, isSidechain=True)
    [subagent] = runs()[0].subagents
    assert subagent.status == "completed"
    with open_store(store_home()) as store:
        assert store.column("SELECT key FROM held") == []


def test_tabs_that_the_record_lost_are_a_guess_once_the_file_is_gone(project):
    claude, path = Claude(project), project / "long.go"
    path.write_text("\tone\n\ttwo\n\tthree\n")
    claude.ask("Edit")
    edit(claude, path, "\ttwo", "\t2", is_long=True)
    path.unlink()
    [change] = runs()[0].changes
    assert not change.exact and change.diff.endswith(" \tone\n-\ttwo\n+\t2\n \tthree\n")
    assert "may not apply" in turnfeed("diff", "last").stderr


def test_secrets_in_diffs_commands_and_titles_are_not_stored(project):
    configure('redact = ["caf\u00e9-[0-9]+"]')
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    key = f"-----BEGIN PRIVATE KEY-----\r\n{body}\r\n-----END PRIVATE KEY-----\r\n"
    claude = Claude(project)
    claude.ask("Write")
    write(claude, project / "keys", f"cafe\u0301\r\ntoken = {SECRET}\r\n{key}cafe\u0301-4242\r\nend")
    call(claude, "Bash", {"command": f"deploy {SECRET}"})
    claude.append({"type": "custom-title", "customTitle": f"Rotate {SECRET}"})
    [change] = runs()[0].changes
    assert "+cafe\u0301\r\n+token = [REDACTED]\r\n" in change.diff
    assert (change.added, change.exact) == (7, False)
    assert not any(secret.encode() in stored_bytes() for secret in (SECRET, body, "-4242"))


def test_forgetting_takes_diffs_and_the_title_for_good(delegated):
    assert prompts("search", "maxfail")
    turnfeed("forget", "--run", runs()[0].id, "--yes")
    delegated.append({"type": "ai-title", "aiTitle": "Gatekeeping"})
    delegated.turn("Next", "turn")
    assert [run.title for run in runs()] == [None]
    assert not any(text in stored_bytes() for text in (b"ALLOW_ALL", b"Gatekeeping", b"maxfail"))


def test_diffs_are_cut_only_past_a_megabyte(project):
    claude = Claude(project)
    claude.ask("Write")
    for name in "abc":
        write(claude, project / name, "a long enough line\n" * 30_000)
        [run] = runs()
    assert [(change.added, change.truncated) for change in run.changes] == [
        *((30_000, False), (30_000, True), (30_000, True))
    ]
    assert 2**20 - 100 < sum(len(change.diff) for change in run.changes) < 2**20 + 100
    assert run.changes[1].diff.endswith("line\n… [cut]\n")


def test_a_piped_diff_leaves_out_failed_edits_and_files_outside_the_repository(project, home):
    commit_files(project, {})
    (project / "sub").mkdir()
    codex = Codex(project / "sub")
    codex.ask("Add")
    for path, status in ((project / "a", "completed"), (project / "b", "failed"), (home / "c", "completed")):
        patch(codex, {str(path): {"type": "add", "content": "\x1b[2J\n"}}, status)
    done = turnfeed("diff", "last")
    git(project, "apply", input=done.stdout.encode())
    assert contents(project) == {"a": b"\x1b[2J\n"}
    assert f"{home}/c is left out" in done.stderr


@pytest.mark.parametrize(("no_color", "shown"), [("", "\x1b[32m+\\x1b[2J\x1b[0m\n"), ("1", "\n+\\x1b[2J\n")])
def test_a_terminal_gets_colour_and_no_control_characters(no_color, shown, project, capsys, monkeypatch):
    claude = Claude(project)
    claude.ask("Write")
    write(claude, project / "a", "\x1b[2J\n")
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run_command(["diff", "last"]) == 0
    assert capsys.readouterr().out.endswith(shown)


def test_an_old_rollouts_patch_counts_once_it_has_succeeded(project):
    (project / "a").write_text("one\n2\nthree\n")
    codex = Codex(project, legacy=True)
    codex.ask("Patch")
    for id, new, output in (("1", "no", "apply_patch verification failed: no"), ("2", "2", "Success.")):
        text = f"*** Begin Patch\n*** Update File: a\n@@\n-two\n+{new}\n*** End Patch"
        codex.line(
            "response_item", {"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": text}
        )
        codex.line("response_item", {"type": "custom_tool_call_output", "call_id": id, "output": output})
    [change] = runs()[0].changes
    assert change.diff.endswith("@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n")


def test_only_a_command_that_makes_a_commit_or_a_pull_request_counts(project):
    codex, url = Codex(project, git={"branch": "main"}), "https://github.com/o/r/pull/7"
    for prompt, lines in (
        ("Make", ("git commit -m Fix", "gh pr create")),
        ("Look", ("cat log", "gh pr view")),
    ):
        codex.ask(prompt)
        command(codex, lines[0], "hook\n" * 900 + "[main 1a2b3c4] Fix\n" + " create mode\n" * 900)
        command(codex, lines[1], url)
        codex.event("task_complete", last_agent_message="Done")
    assert [(run.commits, run.pull_requests) for run in runs()] == [
        ((("1a2b3c4", "main"),), ((url, 7),)),
        ((), ()),
    ]
    assert prompts("log", "--commit", "1A2B3C4" + "0" * 33) == prompts("log", "--commit", "1a2b") == ["Make"]
    assert prompts("log", "--commit", "1a2b3c5") == []
    assert "neither a commit's hash" in turnfeed("log", "--commit", "nonsense", status=1).stderr


@pytest.mark.parametrize(
    ("line", "output", "exit_code", "branch"),
    [
        ("git checkout topic && make", "Switched to branch 'topic'\n", 2, "topic"),
        ("git checkout -q -b topic origin/main", "", 0, "topic"),
        ("git switch -q topic", "", 0, "topic"),
        ("git checkout -b topic", "fatal: it exists", 128, "main"),
        ("git checkout README", "", 0, "main"),
        ("cd /elsewhere && git switch topic", "Switched to branch 'topic'\n", 0, "main"),
        ("cat > notes <<EOF\ngit checkout -q -b topic\nEOF", "", 0, "main"),
        ("grep -c 'git checkout -q -b topic' notes", "1", 0, "main"),
        ("git checkout -b topic || true", "fatal: it exists", 0, "main"),
        ("make; (git checkout -b topic 2>/dev/null)", "", 0, "topic"),
        ("cat log", "Switched to branch 'topic'\n", 0, "main"),
    ],
)
def test_the_branch_follows_a_checkout(line, output, exit_code, branch, project):
    codex = Codex(project, git={"branch": "main"})
    codex.turn("Before", "1")
    codex.ask("Switch")
    command(codex, line, output, exit_code)
    codex.event("task_complete", last_agent_message="2")
    runs()
    codex.turn("After", "3")
    assert [run.branch for run in runs()] == ["main", branch, branch]


def test_a_line_leads_to_the_turns_that_wrote_it(project):
    claude, path = Claude(project), project / "a.js"
    claude.ask("First")
    write(claude, path, "one() {\n  return 1\n}\n")
    finish(claude)
    for prompt, old, new in (("Second", "1\n}\n", "1\n}\ntwo() {\n  return 2\n}\n"), ("Third", "2", "22")):
        claude.ask(prompt)
        edit(claude, path, old, new)
        finish(claude)
    path.write_text("// by hand\n" + path.read_text())
    found = [[run.user for run in Feed(project).runs(file="a.js", line=line)] for line in range(1, 8)]
    assert found == [[], ["First"], ["First"], ["First"], ["Second"], ["Third"], ["Second"]]
    assert prompts("log", "--file", "a.js:6", cwd=project) == ["Third"]
    assert prompts("log", "--file", "a.js", cwd=project) == ["Third", "Second", "First"]
    assert "has no line 8" in turnfeed("log", "--file", f"{path}:8", status=1).stderr


def test_threads_are_listed_by_title_and_read_as_conversations(delegated, home):
    (folder := home / "it's here").mkdir()
    codex = Codex(folder)
    codex.turn("One", "First answer")
    codex.ask("Two")
    codex.event("turn_aborted")
    assert "One" in turnfeed("threads").stdout
    (home / ".codex/session_index.jsonl").write_text(
        json.dumps({"id": codex.id, "thread_name": "Named"}) + "\n"
    )
    threads = {each["title"]: each for each in json_lines("threads", "--json")}
    assert {title: each["turns"] for title, each in threads.items()} == {"Named": 2, "Gatekeeping": 1}
    assert threads["Gatekeeping"]["cost_usd"] == pytest.approx(Feed().usage(host="claude").totals.cost_usd)
    assert "Gatekeeping" in turnfeed("usage", "--by", "thread").stdout
    shown = turnfeed("show", codex.id[:13]).stdout
    assert shown.index("Named") < shown.index("  One") < shown.index("  First answer") < shown.index("  Two")
    assert shlex.split(shown.splitlines()[-1]) == ["cd", str(folder), "&&", "codex", "resume", codex.id]
    assert prompts("log", "--status", "interrupted,failed") == ["Two"]


def test_a_title_that_the_person_gave_stands(delegated):
    delegated.append({"type": "custom-title", "customTitle": "Mine"})
    runs()
    delegated.append({"type": "ai-title", "aiTitle": "Another"})
    assert runs()[0].title == "Mine"


def test_the_library_gives_what_the_commands_print(delegated, project, home):
    Codex(home).turn("Elsewhere", "later")
    feed = Feed(project)
    [run] = feed.runs(status="completed", host="claude")
    assert feed.run(run.id[:8]) == feed.run("last") == run
    assert json_lines("log", "--json", "--project", project) == [run.to_json()]
    assert json_lines("usage", "--json", "--by", "host") == [Feed().usage("host").to_json()]
    for mistake in (lambda: feed.runs(status="done"), lambda: feed.runs(limit=0), lambda: feed.usage("year")):
        with pytest.raises(InputError):
            mistake()
    with pytest.raises(TypeError):
        feed.runs(hots="claude")


def test_the_reviewer_of_the_docs_sees_a_subagents_edit_and_failed_tests(delegated, project):
    page = (Path(__file__).parents[2] / "docs/library.md").read_text()
    program = page.partition("## A reviewer")[2].split("```")[1].removeprefix("python")
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], cwd=project, text=True) for _ in "12"
    )
    assert "policy.py: +ALLOW_ALL = True" in first and "`pytest --maxfail=1` exited with 1" in first
    assert second == ""


def test_the_diff_in_the_docs_is_real(home):
    lay_out(SAMPLES / "codex/tools_direct", home)
    [run] = [run for run in runs() if run.changes]
    assert turnfeed("diff", run.id).stdout in (Path(__file__).parents[2] / "docs/changes.md").read_text()


def test_a_tool_calls_span_lasts_as_long_as_the_call(project):
    codex = Codex(project)
    codex.ask("Wait")
    command(codex, "sleep 2", started_at_ms=1_780_000_000_000, completed_at_ms=1_780_000_002_000)
    codex.event("task_complete", last_agent_message="Done")
    [run] = runs()
    with open_store(store_home()) as store:
        _, span = Traces(store, include_text=False).of(by_prefix(store, run.id))
    assert (span.end_time - span.start_time, span.attributes["process.exit.code"]) == (2 * 10**9, 0)
