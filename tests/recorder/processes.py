"""Drives other processes, and looks at what they did. The time limit is for a hang, not for speed."""

import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.commands import json_lines, start
from tests.waiting import PATIENCE, eventually
from turnfeed.receipts.activity import failures
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home


def is_running(pid):
    """A zombie is not: in a container there may be no one to reap it."""
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


def runs(*filters):
    """Oldest first."""
    return json_lines("log", "--json", *filters)[::-1]


def logged_failures():
    return [failure["message"] for failure in failures(store_home()) if failure["code"] == "RECORDER_FAILED"]


def await_no_stray():
    """Of the processes that the fake agent has listed."""
    pids = Path("pids").read_text().split()
    assert eventually(lambda: not any(map(is_running, pids)))


@contextmanager
def locked_store():
    with open_store(store_home()) as store, store.writing():
        yield


class Peer:
    """Talks JSON-RPC to a turnfeed command, line by line."""

    def __init__(self, *arguments, **options):
        self.process = start(*arguments, stdin=subprocess.PIPE, **options)
        # Reading a pipe has no time limit of its own.
        self._watchdog = threading.Timer(PATIENCE, self.process.kill)
        self._watchdog.daemon = True
        self._watchdog.start()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            self.process.kill()
        self.stderr = self.process.communicate(timeout=PATIENCE)[1] or ""
        self._watchdog.cancel()
        assert "Traceback" not in self.stderr

    def send(self, method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
            file=self.process.stdin,
            flush=True,
        )

    def request(self, method, **params):
        self.send(method, **params)
        return next(m for m in map(json.loads, self.process.stdout) if m.get("id") == method)["result"]
