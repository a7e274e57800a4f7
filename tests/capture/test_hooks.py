import json
import os
import shutil
import stat
import subprocess
import sys
import time

import pytest

from tests.commands import json_lines, start, turnfeed
from tests.hosts import Claude, Codex
from tests.stores import configure, database, outline, runs, stored_bytes
from tests.waiting import eventually
from tests.wire import cursor, pairs, read, served
from turnfeed.receipts.activity import failures, log_failure
from turnfeed.receipts.paths import store_home


def waiting_hook(claude, **fields):
    hook = start("process-turn", stdin=subprocess.PIPE)
    hook.stdin.write(json.dumps(claude.payload(**fields)))
    hook.stdin.close()
    return hook


def test_a_turn_is_visible_only_after_its_closing_record(project):
    claude = Claude(project)
    claude.ask("one")
    claude.answer("1")
    claude.stop()
    assert served(project) == []
    claude.summary()
    assert served(project) == [("one", "1")]


def test_a_blocked_stop_gives_one_turn_with_the_last_answer(project):
    claude = Claude(project)
    claude.ask("one")
    claude.answer("draft")
    claude.stop()
    claude.block()
    assert served(project) == []
    claude.answer("final")
    claude.stop(stop_hook_active=True)
    claude.summary()
    assert served(project) == [("one", "final")]


def test_an_old_host_publishes_at_the_hook_and_goes_on_in_a_new_turn(project):
    claude = Claude(project, version="2.1.207")
    claude.ask("one")
    claude.answer("done")
    claude.stop()
    assert served(project) == [("one", "done")]
    claude.block()
    assert "in time" in claude.stop(status=1, stop_hook_active=True).stderr
    claude.answer("done")
    claude.stop(stop_hook_active=True)
    assert served(project) == [("one", "done"), ("", "done")]
    assert [run.trigger for run in runs()] == ["user", "continuation"]


def test_the_barrier_waits_for_the_answer_of_its_own_prompt(project):
    claude = Claude(project, version="2.1.207")
    claude.turn("again", "Done.")
    claude.ask("again")
    with waiting_hook(claude) as hook:
        eventually(database().exists)
        time.sleep(0.2)
        claude.answer("Done.")
    assert hook.returncode == 0
    assert served(project) == [("again", "Done.")] * 2


def test_words_before_a_tool_call_do_not_pass_the_barrier(project):
    claude = Claude(project, version="2.1.207")
    claude.ask("one")
    claude.reply([{"type": "text", "text": "Done."}], "tool_use")
    claude.tool("Bash", {}, "")
    done = claude.stop(status=1, last_assistant_message="Done.")
    assert "HOOK_PROCESS_TURN_FAILED" in done.stderr
    assert served(project) == []
    assert [failure["code"] for failure in failures(store_home())] == ["HOOK_PROCESS_TURN_FAILED"]
    assert b"Done." not in (database().parent / "failures.jsonl").read_bytes()


def test_a_turn_whose_file_came_too_late_for_the_hook_is_served_all_the_same(project):
    claude = Claude(project)
    assert claude.stop(last_assistant_message="1").stderr == ""
    assert served(project) == []
    claude.turn("one", "1")
    assert served(project) == [("one", "1")]


def test_binding_publishes_imported_and_backfilled_turns(project):
    claude = Claude(project)
    claude.turn("imported", "1")
    assert outline() == [("completed", "imported", "1")]
    assert served(project) == []
    claude.ask("unseen")
    claude.answer("2")
    claude.ask("cut off")
    claude.tool("Bash", {}, "")
    claude.turn("seen", "3")
    claude.stop()
    claude.stop()
    assert served(project) == [("imported", "1"), ("unseen", "2"), ("seen", "3")]
    assert outline()[2] == ("interrupted", "cut off", "")


def test_an_unbound_turn_ends_ten_minutes_after_its_answer(project):
    for age in (590, 610):
        claude = Claude(project, clock=lambda age=age: time.time() - age)
        claude.ask(f"{age} s ago")
        claude.answer("yes")
    assert outline() == [("completed", "610 s ago", "yes"), ("open", "590 s ago", "yes")]


def test_observers_minimal_transcript(project):
    rows = [
        {"type": kind, "message": {"role": kind, "content": [{"type": "text", "text": text}]}}
        for kind, text in (("user", "request"), ("assistant", "answer"))
    ]
    (project / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    payload = {"session_id": "s", "cwd": str(project), "transcript_path": str(project / "t.jsonl")}
    turnfeed("process-turn", stdin=payload, env={"TURNFEED_READ_ONLY": "1"})
    assert pairs(read(project, env={"TURNFEED_READ_ONLY": "1"})) == [("request", "answer")]
    (project / "t.jsonl").write_text("\n".join(map(json.dumps, rows * 2)))
    turnfeed("process-turn", stdin=payload)
    assert served(project) == [("request", "answer")] * 2


def test_a_thread_belongs_to_the_real_folder_it_started_in(home, project):
    (project / "sub").mkdir()
    (home / "link").symlink_to(project)
    claude = Claude(home / "link")
    claude.turn("one", "1")
    claude.stop(cwd=str(project / "sub"))
    assert (served(project), served(home), served(project / "sub")) == ([("one", "1")], [("one", "1")], [])


def test_a_transcript_that_is_not_at_the_payloads_path_is_found_by_its_id(home, project):
    claude = Claude(project)
    claude.turn("one", "1")
    claude.stop(transcript_path=str(home / ".claude/projects/elsewhere" / claude.path.name))
    assert served(project) == [("one", "1")]


def test_a_stop_that_yields_no_turn_is_logged(project):
    claude, codex = Claude(project), Codex(project)
    claude.row("prompt_v9", text="a format to come")
    claude.stop()
    codex.stop(turn_id="unheard of", last_assistant_message="1")
    assert [(f["host"], f["code"]) for f in failures(store_home())] == [
        ("claude", "HOOK_NO_TURN"),
        ("codex", "HOOK_NO_TURN"),
    ]


def test_the_failure_log_is_bounded():
    for number in range(2000):
        log_failure(store_home(), "claude", "CODE", f"{number} " * 100)
    assert len(stored_bytes()) < 140_000
    assert failures(store_home())[-1]["message"].startswith("1999")


@pytest.mark.parametrize("command", ["process-turn", "codex-hook"])
@pytest.mark.parametrize(
    "stdin",
    [
        b"",
        b"[]",
        b"\xff\xfe{",
        b"[" * 100_000,
        {"session_id": 5, "transcript_path": "/x"},
        {"session_id": "s"},
    ],
    ids=range(6),
)
def test_a_bad_payload_exits_1_and_names_the_cause(command, stdin):
    done = turnfeed(command, stdin=stdin, status=1)
    assert done.stdout == ""
    assert "payload" in done.stderr


@pytest.mark.parametrize(
    "arguments", [["process-turn", "--what"], ["codex-hook", "--home"], ["process-turns"]]
)
def test_a_bad_command_line_never_exits_2(arguments):
    assert turnfeed(*arguments, status=1).stdout == ""


@pytest.mark.parametrize("fields", [{"cursor_version": "2"}, {"sessionId": "s"}, {"transcript_path": None}])
def test_other_programs_payloads_are_ignored(project, fields):
    claude = Claude(project)
    claude.turn("one", "1")
    claude.stop(**fields)
    assert not os.path.exists(store_home())


def test_non_ascii_under_the_c_locale_from_a_deleted_folder(home):
    (project := home / "プロジェクト #1? 100%").mkdir()
    env = {"LANG": "C", "LC_ALL": "C", "TURNFEED_HOME": str(project / "store")}
    claude = Claude(project)
    claude.turn("質問", "答え")
    payload = b"\xef\xbb\xbf" + json.dumps(claude.payload(), ensure_ascii=False).encode() + b"\r\n"
    (home / "gone").mkdir()
    turnfeed("process-turn", stdin=payload, env=env, cwd=home / "gone", preexec_fn=(home / "gone").rmdir)
    assert pairs(read(project, env=env)) == [("質問", "答え")]


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_disabled_thread_stays_out_of_the_store(host, project):
    after = cursor(project)
    thread = host(project, clock=time.time)
    thread.ask("supervisor's prompt")
    thread.answer("verdict")
    assert len(runs()) == 1
    thread.stop(env={"TURNFEED_DISABLE": "1"})
    thread.turn("second prompt", "second verdict")
    assert (runs(), read(project, after)["turns"]) == ([], [])
    assert b"verdict" not in stored_bytes()


def test_a_broken_config_stores_no_text_and_loses_no_stop(project):
    configure("history_limit = 3")
    claude = Claude(project, version="2.1.207")
    claude.ask("private words")
    claude.answer("1")
    assert "history_limit" in claude.stop(status=1).stderr
    assert b"private words" not in stored_bytes()
    configure("")
    assert served(project) == [("private words", "1")]


def test_the_hosts_own_homes_are_honoured(home, project):
    Claude(project, home=home / "c").turn("claude", "1")
    Codex(project, home=home / "x").turn("codex", "2")
    env = {"CLAUDE_CONFIG_DIR": str(home / "c"), "CODEX_HOME": str(home / "x")}
    assert pairs(read(project, env=env)) == [("codex", "2")]
    assert "claude" in turnfeed("log", env=env).stdout


def test_the_store_is_private(project):
    claude = Claude(project)
    claude.turn("one", "1")
    turnfeed("process-turn", stdin=claude.payload(), umask=0)
    folder = database().parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}


def test_another_users_store_is_refused(project, monkeypatch):
    cursor(project)
    monkeypatch.setattr(os, "geteuid", lambda: os.stat(store_home()).st_uid + 1)
    with pytest.raises(Exception, match="another user"):
        runs()


def test_the_hot_paths_load_only_what_they_need(project):
    claude, codex = Claude(project), Codex(project)
    claude.turn("one", "1")
    codex.turn("one", "1")

    def loaded(*arguments, stdin=None):
        script = """
import sys
before = set(sys.modules)
from turnfeed.cli.main import run
run(sys.argv[1:])
print(*set(sys.modules) - before)"""
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments],
            input=json.dumps(stdin),
            text=True,
            capture_output=True,
        )
        return {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}

    options = ("--home", store_home(), "--config", "none.toml")
    hooks = loaded("process-turn", *options, stdin=claude.payload()) | loaded(
        "codex-hook", *options, stdin=codex.payload()
    )
    reader = loaded("observer-read", "--project", str(project), "--json")
    assert hooks - sys.stdlib_module_names <= {"turnfeed", "apsw"}
    assert reader - sys.stdlib_module_names == {"turnfeed", "apsw", "platformdirs"}
    assert not (hooks | reader) & {"argparse", "asyncio", "dataclasses", "logging", "subprocess", "tomllib"}
    assert not hooks & {"contextlib", "hashlib", "typing"}
    assert not reader & {"datetime", "hashlib"}
    turnfeed("import")
    for report in ("usage", "log", "threads", "status"):
        assert loaded(report, "--json") - sys.stdlib_module_names == {"turnfeed", "apsw", "platformdirs"}


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_project_whose_name_has_odd_spaces_and_joiners(host, home):
    (project := home / "案件\u3000A\u00a0👩\u200d💻").mkdir()
    thread = host(project)
    thread.turn("one", "1")
    assert [run.project for run in runs()] == [str(project)]
    thread.stop()
    assert served(project) == [("one", "1")]


def test_an_old_hosts_stop_with_no_message_publishes_nothing_unfinished(project):
    claude = Claude(project, version="2.0.76")
    claude.ask("one")
    claude.reply([{"type": "text", "text": "Let me look."}], "tool_use")
    claude.tool("Bash", {}, "ok")
    claude.stop(last_assistant_message=None)
    assert served(project) == []
    claude.user("[Your previous response had no visible output.]", isMeta=True)
    claude.stop(last_assistant_message=None)
    assert served(project) == [("one", "Let me look.")]
    claude.turn("two", "2")
    (rebuilt := project / "again").mkdir()
    shutil.copy(os.path.join(store_home(), "markers.jsonl"), rebuilt)
    read_whole = json_lines("export", env={"TURNFEED_HOME": str(rebuilt)})
    assert [(run["status"], run["assistant"]) for run in read_whole] == [
        ("completed", "Let me look."),
        ("completed", "2"),
    ]


def test_the_same_words_after_a_second_block_are_awaited(project):
    claude = Claude(project, version="2.1.207")
    claude.ask("one")
    for repeated in (False, True):
        claude.answer("Done.")
        claude.stop(stop_hook_active=repeated)
        claude.block()
    claude.stop(status=1, stop_hook_active=True)
    claude.answer("Done.")
    claude.stop(stop_hook_active=True)
    assert len(served(project)) == 3


def test_a_shared_folder_is_not_taken_for_the_store(home):
    (home / "tmp").chmod(0o1777)
    assert "folder of its own" in turnfeed("log", env={"TURNFEED_HOME": str(home / "tmp")}, status=1).stderr
    assert stat.S_IMODE((home / "tmp").stat().st_mode) == 0o1777
