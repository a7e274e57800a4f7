"""Who is at work. Gemini keeps no note of its process and holds no file open, so its processes are searched.

A process may have any chat of its folder's project that was written since it started.
"""

import os
from contextlib import suppress

lazy import psutil

from ...model.clock import now
from ...model.dates import from_iso
from ...model.paths import storable
from ...model.text import digest
from .. import processes
from ..fields import label
from ..presence import Lookout, Presence, Roster, Sighting
from ..protocol import GONE, UNKNOWN
from . import CHATS, SESSION
from .files import known_projects, open_chat

# A search for processes is dear, so its result serves for this long where no turn is ended by it.
_SEARCH_MS = 2000
# A process's start is known only to about a second.
_START_SLACK_MS = 2000
_INTERPRETERS = ("node", "bun", "deno")
# With these, a process works in whichever folders its client names.
_SERVER_SIGNS = ("--acp", "--experimental-acp")


class Process:
    def __init__(self, pid: int, parent: int, started_at: int, folder: str, *, is_server: bool) -> None:
        self.pid, self.parent, self.folder, self.is_server = pid, parent, folder, is_server
        self.started_at, self._tick = started_at, processes.start_tick(pid) or ""

    @property
    def is_running(self) -> bool:
        return processes.is_running(self.pid, self._tick, self.started_at)

    def chats(self, home: str) -> list[os.DirEntry[str]]:
        """Those that it may have open, the last written first."""
        names = {label(known_projects(home).get(storable(self.folder))), digest(self.folder)} - {""}
        found = []
        for name in names:
            with suppress(OSError):
                chats = [
                    e
                    for e in os.scandir(os.path.join(home, "tmp", name, CHATS))
                    if e.name.startswith(SESSION)
                ]
                found += [chat for chat in chats if _written_at(chat) >= self.started_at - _START_SLACK_MS]
        return sorted(found, key=_written_at, reverse=True)


class _Search:
    """The Gemini processes of this user."""

    def __init__(self) -> None:
        self._found: list[Process] = []
        self._at = 0

    def result(self, not_before: int) -> list[Process]:
        if not not_before <= self._at <= now():
            self._at, self._found = now(), _find_processes()
        return [process for process in self._found if process.is_running]


_search = _Search()


class Processes(Lookout):
    """A process that lives may be another chat's, so it is never proof of work."""

    # The threads for which a process was seen. If it is missing later, it was in sight, and is gone.
    _seen: set[str] = set()

    def __init__(self, home: str) -> None:
        self._home, self._made_at = home, now()

    def presence(self, thread: str, part: str, version: str) -> Presence:
        if self._may_be_open(thread, now() - _SEARCH_MS) or not self._would_show(thread):
            return Presence(UNKNOWN)
        return Presence(UNKNOWN if self._may_be_open(thread, self._made_at) else GONE)

    def _may_be_open(self, thread: str, not_before: int) -> bool:
        for process in _search.result(not_before):
            if any(f"-{thread[:8]}." in chat.name for chat in process.chats(self._home)):
                self._seen.add(thread)
                return True
            if process.is_server:
                return True
        return False

    def _would_show(self, thread: str) -> bool:
        try:
            return thread in self._seen or processes.sees_all_users_of(os.stat(self._home))
        except OSError:
            return False


class OpenChats(Roster):
    """Each process is taken to have the chat that it began, or else the one that was written last."""

    def __init__(self, home: str) -> None:
        self._home = home

    def sightings(self) -> list[Sighting]:
        if not os.path.isdir(self._home):
            return []
        found = _search.result(now() - _SEARCH_MS)
        # Gemini starts itself again, with more memory, and waits for that process.
        launchers = {process.parent for process in found}
        sightings: dict[str, Sighting] = {}
        for process in sorted(found, key=lambda process: process.started_at, reverse=True):
            if process.pid not in launchers and (thread := self._thread_of(process, set(sightings))):
                around = processes.Surroundings(process.pid)
                sightings[thread] = Sighting(
                    thread,
                    pid=process.pid,
                    pane=around.pane,
                    folder=storable(process.folder),
                    is_hidden=around.is_hidden,
                )
        return list(sightings.values())

    def _thread_of(self, process: Process, taken: set[str]) -> str | None:
        """Gemini also writes to the chat before its own, to give that a title."""
        resumed = None
        for chat in process.chats(self._home):
            with suppress(OSError), open_chat(chat.path) as records:
                header = next(records.read(1), {})
                if (thread := label(header.get("sessionId"))) and thread not in taken:
                    if (from_iso(header.get("startTime")) or 0) >= process.started_at - _START_SLACK_MS:
                        return thread
                    resumed = resumed or thread
        return resumed


def _written_at(chat: os.DirEntry[str]) -> int:
    try:
        return chat.stat().st_mtime_ns // 10**6
    except OSError:
        return 0


def _find_processes() -> list[Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            command = process.cmdline()
            if "gemini" in (program := _program(process, command)):
                is_server = "a2a-server" in program or any(sign in command for sign in _SERVER_SIGNS)
                started_at = int(process.create_time() * 1000)
                found.append(
                    Process(process.pid, process.ppid(), started_at, process.cwd(), is_server=is_server)
                )
    return found


def _program(process: psutil.Process, command: list[str]) -> str:
    """The name of a binary, or the end of the path of the script that an interpreter runs."""
    name = os.path.basename(command[0]) if command else ""
    if not name.startswith(_INTERPRETERS):
        return name
    script = next((word for word in command[1:] if not word.startswith("-")), "")
    # It may have been started through a link of any name.
    real = os.path.realpath(os.path.join(process.cwd(), script)) if script else ""
    return real if "gemini-cli" in real or "a2a-server" in real else os.path.basename(script)
