"""Who is at work. Each Claude Code process keeps `sessions/<pid>.json`, and removes it when it exits."""

from __future__ import annotations

import json
import os

from .. import processes
from ..fields import label, mapping, version_numbers
from ..protocol import BUSY, GONE, IDLE, UNKNOWN, Lookout, Presence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...model.saved import Json

# The oldest version that was seen to keep the file.
_KEPT_SINCE = [2, 1, 207]
_MAX_BYTES = 2**16
_STATES = {"busy": BUSY, "waiting": BUSY, "idle": IDLE}
# Where several processes have one thread open, the first of these that any of them is in counts.
_PRECEDENCE = (BUSY, UNKNOWN, IDLE, GONE)


class StatusFile:
    def __init__(self, fields: Json) -> None:
        self.thread = label(fields.get("sessionId"))
        self.pid = _number(fields.get("pid"))
        self.status = label(fields.get("status"))
        self.updated_at = _number(fields.get("statusUpdatedAt"))
        self._domain = label(fields.get("pidDomain"))
        self._started_at = _number(fields.get("startedAt"))
        self._tick = label(str(fields.get("procStart") or ""))

    def presence(self) -> Presence:
        if not self.pid or (self._domain and not processes.is_own_domain(self._domain)):
            return Presence(UNKNOWN)
        if processes.is_running(self.pid, self._tick, self._started_at):
            return Presence(_STATES.get(self.status, UNKNOWN), self.updated_at)
        # Older versions do not say where their id belongs, so they may be at work in a container.
        return Presence(GONE if self._domain or processes.was_in_sight(self.pid, self._tick) else UNKNOWN)


class StatusFiles(Lookout):
    def __init__(self, home: str) -> None:
        self._by_thread: dict[str, list[StatusFile]] = {}
        # Whether a thread that no file names is certain to have no process.
        self._is_complete = True
        folder = os.path.join(home, "sessions")
        # A process removes its file first, and then writes its last rows.
        self._changed_at = 0
        try:
            names = [name for name in os.listdir(folder) if name.endswith(".json")]
            self._changed_at = os.stat(folder).st_mtime_ns // 10**6
        except OSError:
            names, self._is_complete = [], False
        for name in names:
            file = _read(os.path.join(folder, name))
            if file and file.thread:
                self._by_thread.setdefault(file.thread, []).append(file)
            elif (pid := name.removesuffix(".json")).isascii() and pid.isdigit():
                # Caught half-written, it may be any thread's.
                self._is_complete &= not processes.is_running(int(pid), "", 0)

    def presence(self, thread: str, part: str, version: str) -> Presence:
        found = [file.presence() for file in self._by_thread.get(thread, ())]
        if not self._is_complete or not (found or version_numbers(version) >= _KEPT_SINCE):
            found.append(Presence(UNKNOWN))
        presence = min(
            found or [Presence(GONE, self._changed_at)], key=lambda each: _PRECEDENCE.index(each.state)
        )
        # A sub-agent works on in the background while its parent is idle.
        return Presence(UNKNOWN) if part and presence.state == IDLE else presence


def _read(path: str) -> StatusFile | None:
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return StatusFile(mapping(json.loads(file.read(_MAX_BYTES))))
    except (OSError, ValueError, RecursionError):
        pass
    return None


def _number(value: object) -> int:
    return value if type(value) is int and value > 0 else 0
