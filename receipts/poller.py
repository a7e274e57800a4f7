"""Finds changes by looking at files' sizes and times, where the system sends no events.

What changed last is likeliest to change next, so it is looked at every time. The rest take turns.
"""

import os
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from heapq import nlargest

from ..model.paths import native, storable

_NEWEST = 24
_FEWEST_OTHERS = 25
# Every path has had its turn after so many looks.
_LOOKS_A_ROUND = 40

# The time of the last write comes first, so that the greatest stamp is the newest.
type PathStamp = tuple[int, ...]
NO_FILE: PathStamp = ()


class Poller:
    """The paths in `always` are looked at every time."""

    def __init__(self, always: list[str]) -> None:
        self._always = always
        self._stamps = {path: path_stamp(path) for path in always}
        self._folders: set[str] = set()
        self._takes_whole_folders = False
        self._newest: list[str] = []
        self._others: deque[str] = deque()

    def watch(self, folders: Iterable[str], files: set[str] | None) -> bool:
        """These files, or else all in the folders.

        Returns whether any is new, and so may have been missed.
        """
        known, self._takes_whole_folders = len(self._stamps), files is None
        new_folders = set(map(native, folders)) - self._folders
        self._folders |= new_folders
        self._add([*new_folders, *map(native, files or ())])
        for folder in new_folders:
            self._add_content(folder)
        if len(self._stamps) == known:
            return False
        self._rank()
        return True

    def changes(self) -> set[str] | None:
        """The files that were written to, or None if a folder has gained or lost one."""
        paths = [*self._always, *self._newest]
        for _ in range(min(len(self._others), max(_FEWEST_OTHERS, len(self._others) // _LOOKS_A_ROUND))):
            paths.append(self._others[0])
            self._others.rotate(-1)
        changed = {path: stamp for path in paths if (stamp := path_stamp(path)) != self._stamps[path]}
        self._stamps |= changed
        folders = changed.keys() & self._folders
        for folder in folders:
            self._add_content(folder)
        if folders or changed.keys() - {*self._always, *self._newest}:
            self._rank()
        return None if folders else set(map(storable, changed))

    def _add(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._stamps:
                self._stamps[path] = path_stamp(path)
                self._others.append(path)

    def _add_content(self, folder: str) -> None:
        if self._takes_whole_folders:
            with suppress(OSError), os.scandir(folder) as entries:
                self._add(entry.path for entry in entries if entry.is_file())

    def _rank(self) -> None:
        self._newest = nlargest(_NEWEST, self._others, key=self._stamps.__getitem__)


def path_stamp(path: str) -> PathStamp:
    """It changes when a file is written, replaced or made readable, or a folder's names change."""
    try:
        status = os.stat(path)
    except OSError:
        return NO_FILE
    return status.st_mtime_ns, status.st_size, status.st_ctime_ns, status.st_ino
