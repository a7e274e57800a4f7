"""Who is at work. Each Claude Code process keeps `sessions/<pid>.json`, and removes it when it exits."""

import json
import os

from .. import processes
from ..fields import absolute_path, count, label, mapping, version_numbers
from ..presence import Lookout, Presence, Roster, Sighting
from ..protocol import BUSY, DIALOG, GONE, HIDDEN_MARK, IDLE, PERMISSION, QUESTION, UNKNOWN
lazy from ...model.saved import Json
lazy from ..jsonl import records_backwards

# The oldest version that was seen to keep the file.
_KEPT_SINCE = [2, 1, 207]
_MAX_BYTES = 2**16
_STATES = {"busy": BUSY, "waiting": BUSY, "idle": IDLE}
# Where several processes have one thread open, the first of these that any of them is in counts.
_PRECEDENCE = (BUSY, UNKNOWN, IDLE, GONE)
_WAITS = {
    **dict.fromkeys(("permission prompt", "sandbox request", "worker request"), PERMISSION),
    "input needed": QUESTION,
    "dialog open": DIALOG,
}
_TAIL_BYTES = 2**20


class StatusFile:
    def __init__(self, fields: Json) -> None:
        self.thread = label(fields.get("sessionId"))
        self.pid = _number(fields.get("pid"))
        self.status = label(fields.get("status"))
        self.updated_at = _number(fields.get("statusUpdatedAt"))
        self._domain = label(fields.get("pidDomain"))
        self._started_at = _number(fields.get("startedAt"))
        self._tick = label(str(fields.get("procStart") or ""))
        self._fields = fields

    @property
    def is_local(self) -> bool:
        return bool(self.pid) and (not self._domain or processes.is_own_domain(self._domain))

    @property
    def is_running(self) -> bool:
        return self.is_local and processes.is_running(self.pid, self._tick, self._started_at)

    def sighting(self) -> Sighting:
        fields, surroundings = self._fields, processes.Surroundings(self.pid)
        is_waiting, state = self.status == "waiting", _STATES.get(self.status, UNKNOWN)
        return Sighting(
            self.thread,
            state,
            waiting_for=_WAITS.get(label(fields.get("waitingFor"))) if is_waiting else None,
            is_waiting=is_waiting,
            since=0 if state == UNKNOWN else self.updated_at,
            pid=self.pid,
            pane=label(fields.get("tmux")) or surroundings.pane,
            folder=absolute_path(fields.get("cwd")),
            # A derived name is the folder's, with a number.
            title=None if fields.get("nameSource") == "derived" else label(fields.get("name")) or None,
            is_hidden=surroundings.is_hidden or fields.get("entrypoint") == HIDDEN_MARK,
        )

    def presence(self) -> Presence:
        if not self.is_local:
            return Presence(UNKNOWN)
        if self.is_running:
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


class Processes(Roster):
    def __init__(self, home: str) -> None:
        self.folders = (os.path.join(home, "sessions"),)
        self._files: dict[str, StatusFile] = {}

    def sightings(self) -> list[Sighting]:
        try:
            paths = [entry.path for entry in os.scandir(self.folders[0]) if entry.name.endswith(".json")]
        except OSError:
            paths = []
        # For a file that is caught half-written, what it said before stands.
        self._files = {path: file for path in paths if (file := _read(path) or self._files.get(path))}
        return [file.sighting() for file in self._files.values() if file.thread and file.is_running]


def limit_resets_at(path: str) -> int | None:
    for row in records_backwards(path, _TAIL_BYTES, b'"assistant"'):
        if row.get("type") == "assistant":
            return count(mapping(row.get("quotaLimits")).get("resetsAt")) * 1000 or None
    return None


def _read(path: str) -> StatusFile | None:
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return StatusFile(mapping(json.loads(file.read(_MAX_BYTES))))
    except OSError, ValueError, RecursionError:
        pass
    return None


def _number(value: object) -> int:
    return value if type(value) is int and value > 0 else 0
