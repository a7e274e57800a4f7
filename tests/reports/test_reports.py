import csv
import io
import os
import pty
import shutil
import subprocess
import time

import pytest

from tests.commands import TURNFEED, json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.stores import runs

HOSTILE = "=cmd|' /C calc'!A0 \x1b]0;title\x07\x1b[31m \x9b \u202e [bold]x[/bold] ```\n# heading <script>"


def users(*arguments, **options):
    return [run["user"] for run in json_lines(*arguments, "--json", **options)]


def usage(by, *options, **given):
    return json_lines("usage", "--by", by, "--json", *options, **given)[0]


def git(*arguments, cwd):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=cwd, check=True, capture_output=True)


def test_log_is_newest_first_and_filters(home, project):
    claude = Claude(project)
    claude.turn("first", "1")
    Codex(home / "other").turn("second", "2")
    Codex(project / "sub", clock=time.time).turn("today", "3")
    assert users("log") == ["today", "second", "first"]
    assert users("log", "--limit", 1) == users("log", "--since", "7d") == ["today"]
    assert users("log", "--project", "project") == ["today", "first"]
    assert users("log", "--thread", claude.id) == users("log", "--host", "claude") == ["first"]
    assert users("log", "--until", "7d") == ["second", "first"]


def test_the_table_says_when_it_leaves_runs_out(project):
    codex = Codex(project)
    for number in range(21):
        codex.turn(str(number), "ok")
    assert turnfeed("log").stdout.splitlines()[21:] == ["There are older runs; --limit N shows more."]


def test_a_file_is_found_in_any_worktree_even_a_deleted_one(home, project):
    git("init", cwd=project)
    git("commit", "--allow-empty", "-m", "start", cwd=project)
    git("worktree", "add", home / "tree", cwd=project)
    for user, folder, tool in (
        ("main", project, "Edit"),
        ("tree", home / "tree", "Write"),
        ("read", project, "Read"),
    ):
        claude = Claude(folder)
        claude.ask(user)
        claude.tool(tool, {"file_path": str(folder / "src/a.py")}, "ok")
        claude.answer("done")
    claude.ask("refused")
    claude.reply(
        [{"type": "tool_use", "id": "t", "name": "Edit", "input": {"file_path": f"{project}/src/a.py"}}], None
    )
    claude.user([{"type": "tool_result", "tool_use_id": "t", "is_error": True}])
    assert {(run.repo, run.branch) for run in runs()} == {(str(project), "main")}
    assert len(users("log", "--repo", home / "tree")) == 4
    shutil.rmtree(home / "tree")
    for path in ("src/a.py", home / "tree/src/a.py"):
        assert users("log", "--file", path, cwd=project) == ["tree", "main"]
    assert users("log", "--file", project / "src/a") == []
    assert [group["repo"] for group in usage("repo")["groups"]] == [str(project)]


def test_usage_groups_by_the_users_own_calendar(project):
    # 23:30 UTC on Sunday 31 May 2026 is Monday 1 June in Tokyo.
    Codex(project, clock=lambda: 1_780_270_200).turn("one", "1")
    for zone, keys in (
        ("UTC", ("2026-05-31", "2026-05-25", "2026-05")),
        ("JST-9", ("2026-06-01", "2026-06-01", "2026-06")),
    ):
        (group,) = usage("day,week,month", env={"TZ": zone})["groups"]
        assert (group["day"], group["week"], group["month"]) == keys
        assert (
            usage("day", "--since", keys[0], "--until", keys[0], env={"TZ": zone})["totals"]["output_tokens"]
            == 7
        )
    assert usage("day", "--until", "2026-05-31", env={"TZ": "JST-9"})["groups"] == []


def test_usage_names_what_it_cannot_price(project):
    codex = Codex(project)
    codex.turn("known", "1")
    codex.turn("unknown", "2", model="house-model")
    report = usage("model")
    cost = (60 * 1.25 + 40 * 0.125 + 7 * 10) / 1e6
    assert [(group["cost_usd"], group["unpriced_models"]) for group in report["groups"]] == [
        (pytest.approx(cost), []),
        (None, ["house-model"]),
    ]
    assert report["totals"] == {
        "input_tokens": 120,
        "cache_read_tokens": 80,
        "cache_write_tokens": 0,
        "output_tokens": 14,
        "reasoning_tokens": 0,
        "cost_usd": pytest.approx(cost),
        "unpriced_models": ["house-model"],
    }
    assert [run.cost_usd for run in runs()] == [pytest.approx(cost), None]
    table = turnfeed("usage", "--by", "model").stdout
    assert "█" in table
    assert "No price is known for house-model" in table and "upgrade genai-prices" in table


def test_an_answer_with_no_word_on_its_tokens_has_unknown_usage(project):
    claude = Claude(project)
    claude.ask("one")
    claude.row("assistant", message={"content": "1"})
    assert [(run.usage, run.cost_usd) for run in runs()] == [(None, None)]


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("PARSER fix", ["fix the parser"]),
        ("cafe", ["fix the parser"]),
        ("東京", ["東京都のﾃｽﾄを直して"]),
        ("テスト 直", ["東京都のﾃｽﾄを直して"]),
        ("京東", []),
        ("open", ["still open"]),
        ("fix OR nothing", []),
        ("NOT", ['a.py is NOT (yet) "done"']),
        ('a.py "done" (yet', ['a.py is NOT (yet) "done"']),
        ("user: pars*", []),
        ('" * ^', []),
        ("parser -", ["fix the parser"]),
    ],
)
def test_search(words, found, project):
    codex = Codex(project)
    codex.turn("fix the parser", "Done at the café.")
    codex.turn("東京都のﾃｽﾄを直して", "はい")
    codex.turn('a.py is NOT (yet) "done"', "ok")
    codex.ask("still open")
    assert users("search", words) == found


def test_search_shows_a_snippet(project):
    Codex(project).turn("one", "filler " * 100 + "the needle here")
    assert "…ller filler filler filler the needle here" in turnfeed("search", "needle").stdout


def test_reports_on_a_store_that_may_not_be_written(project):
    codex = Codex(project)
    codex.turn("stored", "1")
    codex.stop()
    codex.turn("not stored", "2")
    env = {"TURNFEED_READ_ONLY": "1"}
    assert users("log", env=env) == users("search", "stored", env=env) == ["stored"]
    assert usage("day", env=env)["totals"]["output_tokens"] == 7
    assert "may be missing" in turnfeed("usage", env=env).stderr
    assert "TURNFEED_READ_ONLY" in turnfeed("import", env=env, status=1).stderr


def test_captured_text_stays_text(project):
    claude = Claude(project)
    claude.ask(HOSTILE)
    claude.tool("Bash", {"command": HOSTILE}, HOSTILE)
    claude.answer("@" + HOSTILE)
    claude.summary()
    for command in (
        *("log", "log --json", "search calc", f"show {runs()[0].id}", "follow --from-start --no-wait"),
        *(f"export --format {name}" for name in ("jsonl", "csv", "markdown")),
    ):
        output = turnfeed(*command.split()).stdout
        assert "calc" in output
        assert not {"\x1b", "\x07", "\x9b"} & set(output)
    (row,) = csv.DictReader(io.StringIO(turnfeed("export", "--format", "csv").stdout))
    assert (row["user"][:5], row["assistant"][:3], row["output_tokens"]) == ("'=cmd", "'@=", "10")
    markdown = turnfeed("export", "--format", "markdown").stdout
    assert "````text\n=cmd" in markdown
    assert "<script>\n````\n" in markdown
    assert json_lines("export")[0]["user"] == HOSTILE


def test_show(project):
    claude = Claude(project)
    claude.ask("Write it")
    claude.tool("Write", {"file_path": str(project / "a.py")}, "ok")
    claude.tool("TodoWrite", {"todos": [{"content": "Test", "status": "pending"}]}, "ok")
    claude.answer("Written.")
    shown = " ".join(turnfeed("show", runs()[0].id[:6].upper()).stdout.split())
    for part in ("Prompt Write it", "completed Write ~/project/a.py", "edit ~/project/a.py", "pending Test"):
        assert part in shown
    assert "30 input" in shown
    assert "$0.0003 (estimate)" in shown


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("show zz", "not a run's id"),
        ("show 0123456789", "no run has"),
        ("usage --by colour", "'colour' is not one of"),
        ("log --since tomorrow", "neither a date"),
        ("log --until 9999-12-31", "neither a date"),
        ("log --limit 0", "above 0"),
        ("import missing", "no such folder"),
        ("import tmp", "not a host's config folder"),
        ("follow --timeout nan", "not a number of seconds"),
    ],
)
def test_bad_input_names_its_cause(command, cause):
    done = turnfeed(*command.split(), status=None)
    assert done.returncode in (1, 2)
    assert cause in done.stderr


def test_a_closed_pipe_is_no_error(project):
    codex = Codex(project)
    for _ in range(100):
        codex.turn("x" * 5000, "ok")
    done = subprocess.run(f"'{TURNFEED}' export | head -c 1", shell=True, capture_output=True)
    assert (done.stdout, done.stderr) == (b"{", b"")


def test_a_long_catch_up_shows_progress_on_a_terminal(project):
    codex = Codex(project)
    codex.line("compacted", {"message": "x" * 17 * 2**20})
    ours, theirs = pty.openpty()
    subprocess.run([TURNFEED, "import"], stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True)
    assert b"Reading history" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
