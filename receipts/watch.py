"""Sleeps until a file may have changed.

Linux has inotify. Elsewhere this polls: macOS's FSEvents can hold back writes to a file until it is
closed, and Codex keeps its rollout open.
"""

import os
import select
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, Self
lazy import threading

lazy from inotify_simple import INotify, flags

from ..model.paths import native, storable
from ..model.platform import is_linux
from .paths import MARKERS
lazy from .poller import Poller

# How long a cancellation can go unnoticed. Waking to check is about half of an idle wait's CPU time.
_SLICE = 0.5
_POLL_SLICE = 0.05
# Network file systems send no events, so a look at everything follows after a while anyway.
_MIN_RECHECK = 5.0
# The share of the time that those looks may take.
_RECHECK_SHARE = 0.0002
# How often a probe is asked, and how often at most a look at everything backs up one that suffices.
_PROBE_SLICE = 0.125
_MIN_UNHURRIED_POLL = 2.0


class Watcher:
    """`commits` asks to be woken also when another process adds to the store.

    `probe` is a cheap test for a change that no watched folder shows. If it `suffices`, no file is polled.
    """

    def __init__(
        self, home: str, *, commits: bool, probe: Callable[[], bool] | None = None, suffices: bool = False
    ) -> None:
        self._home, self._commits = home, commits
        self._probe, self._probe_suffices = probe, suffices
        self._folders: dict[int, str] = {}
        self._watched: set[str] = set()
        self._inotify = _notifier()
        self._poller: Poller | None = None
        self._last_full_look, self._cost = time.monotonic(), 0.0
        self._looking_since: float | None = None
        self._commits_due = _CommitsDue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # A thread that is started while Python shuts down never runs, and its start never returns.
        if self._inotify and not sys.is_finalizing():
            # Closing waits for the kernel to retire the watches, which takes longer than the answer did.
            threading.Thread(target=self._inotify.close, daemon=True).start()
            self._inotify = None

    def wait(
        self,
        folders: Iterable[str],
        files: set[str] | None,
        timeout: float,
        check: Callable[[], None],
        pause: float | None = None,
    ) -> set[str] | None:
        """The files and folders that changed, or None where anything may have.

        Writes count only to `files`, if given. `check` is called every so often, and may raise. After `pause`
        seconds it returns even if nothing has changed.
        """
        started = time.monotonic()
        if self._looking_since is not None:
            self._last_full_look, self._cost = started, started - self._looking_since
        pause = self._commits_due.shorten(pause)
        is_new = self._arm(folders) if self._inotify else self._arm_poller(folders, files)
        changed = None if is_new else self._sleep(files, started + timeout, check, pause)
        changed = self._commits_due.added_to(changed)
        self._looking_since = time.monotonic() if changed is None else None
        return changed

    def _sleep(
        self, files: set[str] | None, deadline: float, check: Callable[[], None], pause: float | None
    ) -> set[str] | None:
        deadline = min(deadline, self._last_full_look + self._interval())
        longest = _POLL_SLICE if self._poller else _PROBE_SLICE if self._probe else _SLICE
        until = deadline if pause is None else min(deadline, time.monotonic() + pause)
        events = select.poll() if self._inotify else None
        if events:
            events.register(self._inotify, select.POLLIN)
        while (left := until - time.monotonic()) > 0:
            check()
            if not events:
                time.sleep(min(left, longest))
                if (changed := self._polled()) != set():
                    return changed
            elif events.poll(min(left, longest) * 1000) and (changed := self._events(files)) != set():
                return changed
            if self._probe and time.monotonic() < until and self._probe():
                return set()
        return None if until == deadline else set()

    def _interval(self) -> float:
        """Between two looks at everything: the dearer they are, the rarer."""
        if self._inotify or self._poller:
            return min(max(_MIN_RECHECK, self._cost / _RECHECK_SHARE), 60)
        return min(max(_MIN_UNHURRIED_POLL, self._cost * 1000), 15)

    def _arm_poller(self, folders: Iterable[str], files: set[str] | None) -> bool:
        if self._probe_suffices:
            return False
        is_first = self._poller is None
        own = [os.path.join(self._home, MARKERS), *[self._home] * self._commits]
        self._poller = self._poller or Poller(own)
        return self._poller.watch(folders, files) or is_first

    def _polled(self) -> set[str] | None:
        changed = self._poller.changes() if self._poller else set()
        markers = storable(os.path.join(self._home, MARKERS))
        return changed and {self._home if path == markers else path for path in changed}

    def _arm(self, folders: Iterable[str]) -> bool:
        """Returns whether a watch is new, in which case something may have been missed."""
        new = False
        for folder in {self._home, *map(native, folders)} - self._watched:
            mask = flags.CREATE | flags.MOVED_TO | flags.MOVE_SELF | flags.MASK_ADD
            target = folder
            while not os.path.isdir(target):
                target = os.path.dirname(target)
            if target == folder:
                mask |= flags.MODIFY | (flags.ATTRIB if folder == self._home and self._commits else 0)
            try:
                watch = self._inotify.add_watch(target, mask)
            except FileNotFoundError, PermissionError:
                continue
            except OSError:
                self.__exit__()  # The user's watches are used up.
                return True
            new |= watch not in self._folders or target == folder
            self._folders[watch] = target
            if target == folder:
                self._watched.add(folder)
        return new

    def _events(self, files: set[str] | None) -> set[str] | None:
        changed: set[str] = set()
        everything = False
        for event in self._inotify.read(0):
            folder = self._folders.get(event.wd, "")
            path = os.path.join(folder, event.name)
            if event.mask & (flags.IGNORED | flags.MOVE_SELF):
                self._watched.discard(self._folders.pop(event.wd, ""))
                everything = True
            elif folder == self._home and folder in self._watched:
                changed.update([folder] if event.name in ("", MARKERS) else [])
            elif event.mask & flags.Q_OVERFLOW or (folder not in self._watched and event.mask & flags.ISDIR):
                everything = True
            elif folder not in self._watched:
                continue
            elif not event.mask & flags.MODIFY:
                changed.update((storable(folder), storable(path)))
            elif files is None or storable(path) in files:
                changed.add(storable(path))
        return None if everything else changed


class _CommitsDue:
    """A write to a database's WAL is seen before its commit, which goes to shared memory and makes no event.

    So the WAL is reported as changed a few more times.
    """

    _DELAYS = (0.02, 0.06, 0.25, 1.0)

    def __init__(self) -> None:
        self._times: dict[str, list[float]] = {}

    def shorten(self, pause: float | None) -> float | None:
        pauses = [max(times[0] - time.monotonic(), 0.001) for times in self._times.values()]
        return min([*pauses, pause] if pause is not None else pauses, default=None)

    def added_to(self, changed: set[str] | None) -> set[str] | None:
        moment = time.monotonic()
        due = {path for path, times in self._times.items() if times[0] <= moment}
        later = {path: [at for at in times if at > moment] for path, times in self._times.items()}
        self._times = {path: times for path, times in later.items() if times}
        for path in changed or ():
            if path.endswith("-wal"):
                self._times[path] = [moment + delay for delay in self._DELAYS]
        return None if changed is None else changed | due


def _notifier() -> Any:
    if is_linux():
        try:
            return INotify(nonblocking=True)
        except OSError:
            pass  # The user's inotify instances are used up.
    return None
