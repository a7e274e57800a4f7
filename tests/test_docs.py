"""The docs' examples are run as they are written."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.capture.test_samples import SAMPLES, lay_out
from tests.commands import turnfeed
from tests.hosts import Codex
from tests.stores import configure
from turnfeed.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


REVIEWER, SCRIPT, NOTIFIER = blocks("docs/follow.md", "sh")


@pytest.fixture
def history(home, project):
    lay_out(SAMPLES / "claude/basic", home)
    lay_out(SAMPLES / "codex/tools_code_mode", home)


@pytest.fixture
def program(home, monkeypatch):
    """Puts a shell script on the PATH."""
    (home / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")

    def write(name, script):
        (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / "bin" / name).chmod(0o755)

    return write


@contextmanager
def running(recipe, folder):
    with subprocess.Popen(recipe, shell=True, cwd=folder, start_new_session=True) as shell:
        try:
            yield shell
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)


def until(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        meanwhile()
        time.sleep(0.1)


def test_the_reviewer_survives_restarts(project, program):
    codex, seen = Codex(project, clock=time.time), project / "seen"
    program("review", "exit 1")
    with running(REVIEWER, project) as reviewer:
        until((project / "review.cursor").exists)
        codex.turn("crashes the reviewer", "1")
        assert reviewer.wait(60) == 1
    codex.turn("while it is down", "2")
    program("review", 'test "$TURNFEED_DISABLE" = 1 && cat >>seen')
    with running(REVIEWER, project):
        until(lambda: seen.exists() and seen.read_text().count("\n") == 2)
    assert [json.loads(line)["run"]["assistant"] for line in seen.open()] == ["1", "2"]


@pytest.mark.parametrize(("ending", "status"), [("", 0), (", error={'message': 'no'}", 1)])
def test_the_script_blocks_until_its_agent_is_done(project, program, ending, status):
    agent = "import os, sys, time; from tests.hosts import Codex; c = Codex(os.getcwd(), clock=time.time)"
    turn = f"c.ask(sys.argv[2]); c.answer('ok'); c.event('task_complete'{ending})"
    program("codex", f'PYTHONPATH="{ROOT}" exec "{sys.executable}" -c "{agent}; {turn}" "$@"')
    assert subprocess.run(SCRIPT, shell=True, cwd=project, timeout=100).returncode == status
    assert json.loads((project / "result.json").read_text())["run"]["user"] == "Run the tests"


def test_the_notification_runs_none_of_the_text(project, program):
    program("notify-send", 'printf "%s\\n" "$2" >note && mv note shown')
    codex = Codex(project, clock=time.time)
    with running(NOTIFIER, project):
        until((project / "shown").exists, lambda: codex.turn("$(touch run)", "`touch run`"))
    assert "$(touch run) → `touch run`" in (project / "shown").read_text()
    assert not (project / "run").exists()


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("agentrun", "capture", "follow", "install", "reports", "wire")),
    ],
)
def test_a_page_shows_real_output(page, history, project):
    examples = [part for block in blocks(page, "console") for part in block.split("$ turnfeed ")[1:]]
    assert examples
    for example in examples:
        command, _, shown = example.partition("\n")
        printed = turnfeed(*command.replace('"$PWD"', str(project)).split()).stdout
        pattern = re.escape(re.sub(r"\s+", "", shown)).replace("…", '[^"]*')
        assert re.fullmatch(pattern, re.sub(r"\s+", "", printed))


@pytest.mark.parametrize("example", blocks("README.md", "python") + blocks("docs/library.md", "python"))
def test_python_examples(example, history, project):
    assert subprocess.run(
        [sys.executable, "-c", example], cwd=project, capture_output=True, check=True
    ).stdout


def test_the_librarys_first_example_prints_what_the_page_shows(history):
    example, shown = blocks("docs/library.md", "python")[0], blocks("docs/library.md", "text")[0]
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == shown


@pytest.mark.parametrize("page", ["docs/reports.md", "docs/privacy.md"])
def test_shell_and_config_examples(page, history, project):
    (config,), (commands,) = blocks(page, "toml"), blocks(page, "sh")
    configure(config)
    done = subprocess.run(["sh", "-ec", commands], cwd=project, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented(command):
    manual = "".join(page.read_text() for page in PAGES)
    options = set(re.findall(r"--[a-z][a-z-]+", turnfeed(command, "--help").stdout)) - {"--help"}
    assert [name for name in (command, *options) if name not in manual] == []
