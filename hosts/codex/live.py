"""Who is at work. Codex holds `thread-writer-locks/<thread id>.lock` for as long as a thread is loaded.

A normal exit removes the file, and a kill leaves it unlocked. Codex refuses to resume a thread whose lock
is held, so we never take one.
"""

import os
import time

from ...model.platform import is_linux
from ..fields import count, mapping, version_numbers
from ..presence import Lookout, Presence, Roster, Sighting
from ..processes import LockHolders, Surroundings, is_running
from ..protocol import BUSY, GONE, UNKNOWN
lazy from ..jsonl import records_backwards
lazy from .daemon import Daemon

# The oldest version that was seen to keep the locks. Vendors' builds number themselves from 1.
_KEPT_SINCE = [0, 177]
_LOCKS = "thread-writer-locks"
_SEARCH_SECONDS = 15
_TAIL_BYTES = 2**20


class WriterLocks(Lookout):
    def __init__(self, home: str) -> None:
        self._folder = os.path.join(home, _LOCKS)
        self._holders: LockHolders | None = None

    def presence(self, thread: str, part: str, version: str) -> Presence:
        try:
            lock = os.stat(os.path.join(self._folder, f"{thread}.lock"))
        except FileNotFoundError:
            is_kept = _KEPT_SINCE <= version_numbers(version) < [1] and os.path.isdir(self._folder)
            return Presence(GONE if is_kept else UNKNOWN)
        except OSError, ValueError:
            return Presence(UNKNOWN)
        self._holders = self._holders or LockHolders("codex")
        # A Codex that lives closes every turn itself, so a turn that is open in a loaded thread is at work.
        if self._holders.holder(lock) is not None:
            return Presence(BUSY)
        return Presence(GONE if self._holders.would_show(lock) else UNKNOWN)


class LoadedThreads(Roster):
    """The locks say which threads are loaded, and the daemon, for its own, what they are doing."""

    def __init__(self, home: str) -> None:
        self._locks, control = self.folders = (
            os.path.join(home, _LOCKS),
            os.path.join(home, "app-server-control"),
        )
        self._socket = os.path.join(control, "app-server-control.sock")
        self._daemon: Daemon | None = None
        self._holders: dict[str, int] = {}
        self._searched_for: dict[str, int] = {}
        self._searched_at = 0.0

    def sightings(self) -> list[Sighting]:
        served = self._served()
        holders = self._find_holders(must_include=set(served))
        for thread, sighting in served.items():
            sighting.pid = holders.get(thread)
        others = [_held(thread, pid) for thread, pid in holders.items() if thread not in served]
        return [*served.values(), *others]

    def descriptors(self) -> list[int]:
        return [self._daemon.descriptor] if self._daemon else []

    def close(self) -> None:
        if self._daemon:
            self._daemon.close()
            self._daemon = None

    def _served(self) -> dict[str, Sighting]:
        try:
            if self._daemon is None:
                if not os.path.exists(self._socket):
                    return {}
                self._daemon = Daemon(self._socket)
            return self._daemon.sightings()
        except OSError:
            self.close()
            return {}

    def _find_holders(self, must_include: set[str]) -> dict[str, int]:
        locks = self._lock_files()
        # Without /proc/locks the search takes long, so it is repeated only when something has moved.
        written = {thread: lock.st_ctime_ns for thread, lock in locks.items()}
        # A lock that a killed Codex left can be taken again without a change to its file.
        is_same = written == self._searched_for and (
            set(locks) == set(self._holders) or time.monotonic() < self._searched_at + _SEARCH_SECONDS
        )
        holders_live = all(is_running(pid, "", 0) for pid in self._holders.values())
        if is_linux() or not (is_same and holders_live and must_include & set(locks) <= set(self._holders)):
            search = LockHolders("codex") if locks else None
            self._holders = {
                thread: pid for thread, lock in locks.items() if search and (pid := search.holder(lock))
            }
            self._searched_for, self._searched_at = written, time.monotonic()
        return self._holders

    def _lock_files(self) -> dict[str, os.stat_result]:
        found = {}
        try:
            for entry in os.scandir(self._locks):
                if entry.name.endswith(".lock") and not entry.name.startswith(".") and entry.is_file():
                    found[entry.name.removesuffix(".lock")] = entry.stat()
        except OSError:
            pass  # Codex is at work in the folder, which makes for another look.
        return found


def _held(thread: str, pid: int) -> Sighting:
    surroundings = Surroundings(pid)
    if "--managed-daemon" in surroundings.arguments:
        return Sighting(thread, pid=pid)  # It has the environment of whichever terminal came first.
    return Sighting(thread, pid=pid, pane=surroundings.pane, is_hidden=surroundings.is_hidden)


def limit_resets_at(path: str) -> int | None:
    """The failed turn's last count of tokens has the limit's windows. Every full one must be over."""
    for record in () if path.endswith(".zst") else records_backwards(path, _TAIL_BYTES, b'"event_msg"'):
        event = mapping(record.get("payload"))
        if event.get("type") == "task_started":
            break
        if limits := mapping(event.get("rate_limits")):
            windows = [mapping(limits.get(name)) for name in ("primary", "secondary")]
            full = [window for window in windows if count(window.get("used_percent")) >= 100]
            return max((count(window.get("resets_at")) for window in full), default=0) * 1000 or None
    return None
