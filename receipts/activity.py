"""When each hook last ran, and a bounded log of failures. Both work without the database."""

import json
import os

from ..model.clock import now
from .paths import make_private, private
lazy from ..hosts.lines import salvage

_LOG = "failures.jsonl"
_LOG_BYTES = 64 * 1024


def note_hook_ran(home: str, host: str) -> None:
    try:
        with open(os.path.join(home, f"{host}.ran"), "ab", opener=private) as file:
            os.utime(file.name)
    except OSError:
        pass  # The hook's next write meets the same fault, and reports it.


def hook_last_ran(home: str, host: str) -> int | None:
    try:
        return os.stat(os.path.join(home, f"{host}.ran")).st_mtime_ns // 1_000_000
    except FileNotFoundError:
        return None


def log_failure(home: str, host: str, code: str, message: str) -> None:
    """Note a failure for doctor. `message` must hold no captured text. Never raises."""
    path = os.path.join(home, _LOG)
    try:
        make_private(home)
        with open(path, "a", encoding="ascii", opener=private) as file:
            file.write(json.dumps({"at": now(), "host": host, "code": code, "message": message[:500]}) + "\n")
            full = file.tell() > _LOG_BYTES
        if full:
            os.replace(path, path + ".1")
    except Exception:
        # The failure being reported is often the same full or foreign folder; stderr still has it.
        pass


def failures(home: str) -> list[dict[str, object]]:
    """The logged failures, oldest first, each with `at`, `host`, `code` and `message`."""
    found: list[dict[str, object]] = []
    for name in (_LOG + ".1", _LOG):
        try:
            with open(os.path.join(home, name), "rb") as file:
                found += [record for line in file for record in salvage(line, "code")[0]]
        except FileNotFoundError:
            continue
    return found
