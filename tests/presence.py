"""The traces by which the hosts show that they are at work, as they leave them."""

import fcntl
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from turnfeed.hosts import processes


@contextmanager
def process(*command):
    """A process of the test's own, which is gone after the block."""
    with subprocess.Popen(command or ["sleep", "600"], stdout=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()


def status_file(claude, pid, status="busy", **fields):
    """Claude Code's `sessions/<pid>.json`. A field that is None is left out."""
    path = Path.home() / ".claude/sessions" / f"{pid}.json"
    path.parent.mkdir(exist_ok=True)
    moment = int(time.time() * 1000)
    values = {
        "pid": pid,
        "sessionId": claude.id,
        "procStart": processes.start_tick(pid),
        "pidDomain": processes.domain(),
        "startedAt": moment,
        "status": status,
        "statusUpdatedAt": moment,
        **fields,
    }
    path.write_text(json.dumps({name: value for name, value in values.items() if value is not None}))
    return path


@contextmanager
def writer_lock(codex):
    """Codex's lock on a loaded thread, held by a process of that name."""
    path = Path.home() / ".codex/thread-writer-locks" / f"{codex.id}.lock"
    path.parent.mkdir(exist_ok=True)
    program = Path.home() / "tmp/codex"
    if not program.exists():
        program.symlink_to(os.path.realpath(sys.executable))
    script = (
        f"import fcntl, time; fcntl.flock(f := open({str(path)!r}, 'w'), {fcntl.LOCK_EX}); print(flush=True)"
    )
    with process(program, "-c", f"{script}; time.sleep(600)") as holder:
        holder.stdout.readline()
        yield holder
