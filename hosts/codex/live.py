"""Who is at work. Codex holds `thread-writer-locks/<thread id>.lock` for as long as a thread is loaded.

A normal exit removes the file, and a kill leaves it unlocked. Codex refuses to resume a thread whose lock
is held, so we never take one.
"""

from __future__ import annotations

import os

from ..fields import version_numbers
from ..processes import LockHolders
from ..protocol import BUSY, GONE, UNKNOWN, Lookout, Presence

# The oldest version that was seen to keep the locks. Vendors' builds number themselves from 1.
_KEPT_SINCE = [0, 177]


class WriterLocks(Lookout):
    def __init__(self, home: str) -> None:
        self._folder = os.path.join(home, "thread-writer-locks")
        self._holders: LockHolders | None = None

    def presence(self, thread: str, part: str, version: str) -> Presence:
        try:
            lock = os.stat(os.path.join(self._folder, f"{thread}.lock"))
        except FileNotFoundError:
            is_kept = _KEPT_SINCE <= version_numbers(version) < [1] and os.path.isdir(self._folder)
            return Presence(GONE if is_kept else UNKNOWN)
        except (OSError, ValueError):
            return Presence(UNKNOWN)
        self._holders = self._holders or LockHolders("codex")
        # A Codex that lives closes every turn itself, so a turn that is open in a loaded thread is at work.
        if self._holders.holder(lock) is not None:
            return Presence(BUSY)
        return Presence(GONE if self._holders.would_show(lock) else UNKNOWN)
