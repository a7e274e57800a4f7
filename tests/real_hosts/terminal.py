"""A host's terminal UI, under a tmux server of the test's own."""

import os
import shutil
import subprocess
import time
import uuid
from contextlib import contextmanager

from tests.conftest import OUTER_ENVIRONMENT
from tests.real_hosts.npm import unavailable
from tests.waiting import eventually


class Terminal:
    def __init__(self, tmux, name):
        self._tmux, self._socket = tmux, f"{name}.socket"

    def tmux(self, *args, check=True):
        # A relative socket, since a temporary folder's path can pass the limit on a socket's.
        command = [self._tmux, "-u", "-f", os.devnull, "-S", self._socket, *map(str, args)]
        return subprocess.run(command, cwd=os.environ["TMPDIR"], capture_output=True, text=True, check=check)

    def screen(self):
        """Empty once the program has left."""
        return self.tmux("capture-pane", "-p", check=False).stdout

    def expect(self, text):
        eventually(lambda: text in self.screen(), self.screen)

    def submit(self, line):
        shown = self.screen().count(line)
        self.tmux("send-keys", "-l", line)
        # An Enter that arrives with the text counts as part of a paste.
        eventually(lambda: self.screen().count(line) > shown, self.screen)
        time.sleep(0.3)
        self.tmux("send-keys", "Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def is_open(self):
        return self.tmux("has-session", check=False).returncode == 0


@contextmanager
def terminal(host):
    with terminal_of(["env", host.program], host.project) as ui:
        yield ui


@contextmanager
def terminal_of(command, folder, width=160, height=100):
    tmux = shutil.which("tmux", path=OUTER_ENVIRONMENT.get("PATH")) or unavailable("tmux is not installed")
    ui = Terminal(tmux, uuid.uuid4().hex[:8])
    ui.tmux("new-session", "-d", "-x", width, "-y", height, "-c", folder, *command)
    try:
        yield ui
    finally:
        ui.tmux("kill-server", check=False)
