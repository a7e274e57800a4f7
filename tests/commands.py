"""Runs the installed executable as a user or a host would."""

import json
import os
import subprocess
import threading

from tests.conftest import BIN
from tests.waiting import PATIENCE

TURNFEED = str(BIN / "turnfeed")


class Process(subprocess.Popen):
    """Leaving its `with` block does not wait for ever."""

    def __exit__(self, *error):
        watchdog = threading.Timer(0 if error[0] else 2 * PATIENCE, self.kill)
        watchdog.start()
        try:
            super().__exit__(*error)
        finally:
            watchdog.cancel()


def turnfeed(*args, stdin=b"", env=None, status=0, **options):
    """Run a command to its end. `status=None` accepts any exit status."""
    if isinstance(stdin, dict):
        stdin = json.dumps(stdin).encode()
    done = subprocess.run(
        [TURNFEED, *map(str, args)],
        input=stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=120,
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), (done.returncode, done.stderr)
    return done


def start(*args, env=None, **options):
    """Start a command in the background, with its output piped."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return Process(
        [TURNFEED, *map(str, args)], env={**os.environ, **(env or {})}, encoding="utf-8", **pipes | options
    )


def json_lines(*args, **options):
    return [json.loads(line) for line in turnfeed(*args, **options).stdout.split("\n") if line]
