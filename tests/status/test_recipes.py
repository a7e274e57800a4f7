"""The examples of docs/status.md, run as they are written."""

import os
import shutil
import time

import pytest

from tests.commands import turnfeed
from tests.real_hosts.terminal import terminal_of
from tests.test_docs import blocks, running, until


@pytest.mark.parametrize("page", ["README.md", "docs/status.md"])
def test_the_table_is_what_the_demo_prints(page):
    [table] = [block for block in blocks(page, "text") if block.startswith("$ turnfeed status")]
    assert table in turnfeed("demo").stdout


def test_the_notification_names_the_command_and_runs_none_of_it(claude, project, home, monkeypatch):
    (home / "notify-send").write_text('#!/bin/sh\nprintf "%s\\n" "$2" >note && mv note shown\n')
    (home / "notify-send").chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    claude.work("Go")

    claude.want("make")

    def ask_again():
        """What waited before the follower started is no news to it."""
        claude.go_on()
        claude.want("echo $(touch run)")
        time.sleep(0.5)

    with running(*blocks("docs/status.md", "sh"), project):
        until((project / "shown").exists, ask_again)
    assert "permission: echo $(touch run)" in (project / "shown").read_text()
    assert not (project / "run").exists()


def test_the_tmux_status_line(claude, home):
    (home / "tmux.conf").write_text(*blocks("docs/status.md", "tmux"))
    claude.work("Go")
    # A status line is drawn only for a client, so this tmux runs in another's terminal.
    inner = ["env", "-u", "TMUX", shutil.which("tmux") or "tmux", "-f", "tmux.conf", "-S", "inner.socket"]
    with terminal_of([*inner, "new-session", "cat"], home) as ui:
        try:
            ui.expect("0 waiting")
            claude.want("make")
            ui.expect("1 waiting")
        finally:
            ui.press("C-d")
