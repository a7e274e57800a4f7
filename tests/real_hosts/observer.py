"""Reads the feed as a supervisor does."""

import json
from contextlib import contextmanager

from tests.commands import json_lines, start
from tests.waiting import PATIENCE

# Such a reader stores nothing, so any text that it serves was captured by a hook.
READ_ONLY = {"TURNFEED_READ_ONLY": "1"}


def read(project, after=None, env=READ_ONLY):
    cursor = ["--after-cursor", after["throughCursor"]] if after else []
    [page] = json_lines("observer-read", "--project", project, *cursor, "--json", env=env)
    return page


def pairs(page):
    return [(turn["user"], turn["assistant"]) for turn in page["turns"]]


@contextmanager
def wakes(project, after):
    """Keep an observer-wait pending while the block runs, and expect it to answer `changed`."""
    arguments = ["--project", project, "--after-cursor", after["throughCursor"], "--json"]
    with start("observer-wait", *arguments, "--timeout-seconds", PATIENCE, env=READ_ONLY) as waiter:
        try:
            yield waiter
            answer, error = waiter.communicate(timeout=2 * PATIENCE)
            assert answer and json.loads(answer)["status"] == "changed", (answer, error)
        finally:
            waiter.kill()
