import os
import pty
import re
import select
import shlex
import subprocess
import termios
import time

import pytest

from tests.commands import TURNFEED, json_lines, start, turnfeed
from tests.hosts import Claude, Codex
from tests.reports.test_reports import HOSTILE, git, usage, users
from turnfeed.cli.completion import parser_of
from turnfeed.cli.main import COMMANDS

COLOUR = re.compile(r"\x1b\[(?:\d+;)*3\d(?:;\d+)*m")


def on_terminal(*arguments, columns, env=None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, columns))
    env = {**os.environ, "TERM": "xterm", **(env or {})}
    with subprocess.Popen([TURNFEED, *arguments], stdin=theirs, stdout=theirs, env=env) as process:
        os.close(theirs)
        output = b""
        try:
            while select.select([ours], [], [], 60)[0] and (piece := os.read(ours, 65536)):
                output += piece
        except OSError:
            pass  # Linux's way to say that the other end has closed.
        os.close(ours)
        assert process.wait(60) == 0
    return output.decode()


def lines_of(output):
    return [line.rstrip() for line in re.sub(r"\x1b\[[0-9;]*m", "", output).splitlines()]


@pytest.mark.parametrize("columns", [40, 60, 80, 200])
def test_tables_fit_the_terminal(columns, home):
    Codex(home / "clients/a-project-with-a-long-name").turn("Please refactor " * 30, "ok")
    for command in ("log", "search refactor", "usage --by day,project,model"):
        lines = lines_of(on_terminal(*command.split(), columns=columns))
        assert max(map(len, lines)) <= columns
        assert len([line for line in lines if re.search(r"\d", line)]) == 1 + command.startswith("usage")
    assert lines[-1].endswith("$0.0001") or lines[-1].endswith("$0.0002")
    [row] = [line for line in lines_of(on_terminal("log", columns=columns)) if "Please" in line]
    assert row.startswith(json_lines("log", "--json")[0]["id"][:10])


def test_large_numbers_are_rounded_only_where_they_must_be(capsys):
    from rich.console import Console

    from turnfeed.cli.terminal import fitted_table

    header, row = ("DAY", "CACHE READ", "OUTPUT"), ("2027-01-01", "1,234,567,890", "999,999")
    for width, numbers in ((80, ["1,234,567,890", "999,999"]), (30, ["1.23B", "1M"])):
        Console(width=width).print(fitted_table(header, [row], width, header[1:]))
        assert capsys.readouterr().out.split()[-2:] == numbers


def test_colour_is_for_terminals_that_want_it(project):
    Codex(project).turn("[bold]x[/bold] :smile: " + HOSTILE, "ok")
    coloured = on_terminal("log", columns=250)
    assert COLOUR.search(coloured)
    assert "[bold]x[/bold] :smile:" in coloured and "\x07" not in coloured
    assert not COLOUR.search(on_terminal("log", columns=80, env={"NO_COLOR": "1"}))
    piped = turnfeed("log", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "\x1b" not in piped.stdout
    assert "turnfeed.cli.tables" in piped.stderr and " rich" not in piped.stderr


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("log --host cluade", "did you mean claude?"),
        ("follow --host cluade", "did you mean claude?"),
        ("usage --host zzz", "the hosts are "),
        ("log --project /nope", "`turnfeed usage --by project` lists"),
        ("export --project /nope/projcet", "/project?"),
        ("search one --repo tmp", "not a repository"),
        ("log --thread zzz", "no thread has an id"),
        ("log --branch mian", "did you mean main?"),
        ("usage --machine zzz", "the machines are "),
        ("log --since today --until 2020-01-01", "--since is later"),
        ("lgo", "did you mean log?"),
        ("log --sinse 1d", "did you mean --since?"),
        ("usage --by modle", "did you mean model?"),
        ("prune --before 6m --yes", "minutes or months"),
    ],
)
def test_a_mistake_is_an_error_with_advice(command, advice, project):
    Claude(project).turn("one", "1")
    done = turnfeed(*command.split(), status=None)
    assert (done.returncode in (1, 2), done.stdout) == (True, "")
    assert advice in done.stderr


def test_a_filter_that_could_match_is_no_error(home, project):
    Codex(home / "gone").turn("one", "1")
    assert users("log", "--project", home / "gone") == ["one"]
    for option in (("--host", "claude"), ("--host", "goose"), ("--project", project)):
        assert turnfeed("log", *option).stdout == "No runs found.\n"


def test_follow_waits_for_what_has_no_runs_yet(home):
    codex = Codex(home / "later")
    options = ("--project", home / "later", "--thread", "zzz")
    assert "so far, no thread" in turnfeed("follow", "--no-wait", *options).stderr
    with start(
        "follow", "--project", home / "later", "--from-start", "--limit", 1, "--timeout", 60
    ) as follower:
        codex.turn("at last", "1")
        assert "at last" in follower.stdout.read()


def test_branch_and_machine_narrow_every_report(project):
    Claude(project).turn("on main", "word")
    Codex(project).turn("on none", "word")
    machine = os.uname().nodename
    for command in (("log",), ("search", "word"), ("export",)):
        assert users(*command, "--branch", "main", "--machine", machine) == ["on main"]
    assert [group["host"] for group in usage("host", "--branch", "main")["groups"]] == ["claude"]
    assert [group["machine"] for group in usage("machine")["groups"]] == [machine]
    follow = ("follow", "--from-start", "--no-wait", "--json")
    assert [event["run"]["user"] for event in json_lines(*follow, "--branch", "main")] == ["on main"]
    assert json_lines(*follow, "--machine", "another") == []


def test_a_repository_is_found_by_its_remote(home):
    urls = {"a": "git@example.com:Org/app.git", "b": "https://me:made-up@example.com/org/app", "c": "../x"}
    for name, url in urls.items():
        git("init", name, cwd=home)
        git("remote", "add", "origin", url, cwd=home / name)
        Codex(home / name).turn(name, "ok")
    for repository in ("a", "https://example.com/org/app.git", "example.com/org/app"):
        assert users("log", "--repo", repository) == ["b", "a"]
    assert users("log", "--repo", "example.com/org/app", cwd=home / "c") == ["b", "a"]
    remotes = [group["remote"] for group in usage("remote")["groups"]]
    assert remotes == [None, "example.com/Org/app", "example.com/org/app"]


def test_short_ways_to_say_things(project):
    threads = {}
    for name, age in (("two days", 48 * 60), ("yesterday", 24 * 60), ("32 minutes", 32), ("now", 0)):
        threads[name] = Codex(project, clock=lambda age=age: time.time() - age * 60)
        threads[name].turn(name, "ok")
    # A zone in which it is about noon.
    env = {"TZ": f"X{time.gmtime().tm_hour - 12}"}
    assert users("log", "--since", "30m") == ["now"]
    assert usage("day", "--since", "30m")["totals"]["output_tokens"] >= 7
    assert users("log", "--since", "today", env=env) == ["now", "32 minutes"]
    assert users("log", "--since", "yesterday", "--until", "yesterday", env=env) == ["yesterday"]
    assert users("log", "--thread", threads["now"].id[:-1]) == users("show", "last") == ["now"]
    [group] = usage("host", "--by", "model,host")["groups"]
    assert list(group)[:3] == ["host", "model", "input_tokens"]


def test_an_empty_store_names_a_next_step():
    for command in ("log", "usage", "search word"):
        assert "turnfeed demo" in turnfeed(*command.split()).stdout
    assert "no run yet" in turnfeed("show", "last", status=1).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example_that_parses(command):
    examples = re.split(r"\nexamples?:\n", turnfeed(command, "--help").stdout)[1].strip().splitlines()
    assert examples
    for example in examples:
        arguments = re.search(rf"turnfeed {command}\b(.*?)(?: [|<>]| -- .*--|$)", example)[1]
        parser_of(command).parse_args(shlex.split(arguments))


def test_bash_completes_commands_options_and_values(home):
    (home / "script").write_text(turnfeed("completion", "bash").stdout)

    def completed(*words):
        line = f"COMP_WORDS=(turnfeed {shlex.join(words)}); COMP_CWORD={len(words)}"
        script = f'. ./script; {line}; _shtab_turnfeed; echo "${{COMPREPLY[@]}}"'
        return subprocess.run(
            ["bash", "-c", script], capture_output=True, text=True, timeout=60
        ).stdout.split()

    assert set(completed("")) >= set(COMMANDS)
    assert completed("log", "--bra") == ["--branch"]
    assert completed("export", "--format", "m") == ["markdown"]
    assert completed("observer-read", "--page") == ["--page-token"]
    assert completed("usage", "--project", "tm")[0].rstrip("/") == "tmp"
    assert completed("usage", "--by", "mo") == ["month", "model"]
    assert completed("follow", "--events", "w") == ["waiting"]


def test_json_escapes_what_would_reorder_a_terminals_line(project):
    codex, prompt = Codex(project, clock=time.time), "rm \u202etxt.a\u2066 日本語"
    codex.turn(prompt, "ok")
    codex.ask(prompt)
    follow = "follow --from-start --no-wait"
    for command in ("log", "threads", "show last", f"show {codex.id}", "export", "status", follow):
        printed = turnfeed(*command.split(), "--json").stdout
        assert '"rm \\u202etxt.a\\u2066 日本語"' in printed and "\u202e" not in printed, command


def test_a_conversation_names_its_host_as_the_tables_do(project):
    (codex := Codex(project)).turn("hello", "hi")
    assert re.findall(r"^(\w+)  ", turnfeed("show", codex.id).stdout, re.MULTILINE) == ["You", "codex"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_completion_script_has_no_colour_codes(shell):
    assert "\x1b" not in turnfeed("completion", shell, env={"FORCE_COLOR": "1"}).stdout
