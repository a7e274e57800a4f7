"""A follower's place, kept in a file."""

import os

from filelock import FileLock, Timeout

from ..model.errors import CursorError, CursorFileInUse

# A follower that has been told to stop may need a moment to let go.
_LOCK_SECONDS = 1


class CursorFile:
    """It is this follower's alone until `close`, or until the process ends."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.realpath(path)
        # Saving would put a file in the place of a device such as /dev/null.
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise CursorError("the cursor file is not a plain file", self._path)
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        self._lock = FileLock(self._path + ".lock", _LOCK_SECONDS, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise CursorFileInUse(
                "another follower is using this cursor file; give each its own", self._path
            ) from None

    def close(self) -> None:
        self._lock.release()

    def load(self) -> str | None:
        try:
            with open(self._path, encoding="utf-8-sig") as file:
                return file.read(4096).strip() or None
        except FileNotFoundError:
            return None
        except UnicodeDecodeError:
            raise CursorError("the cursor file is not saved as UTF-8", self._path) from None

    def save(self, cursor: str) -> None:
        """Whenever the process dies, the file holds either the old cursor or the new one."""
        with open(self._path + ".new", "w", encoding="ascii") as file:
            file.write(cursor + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, self._path)
