"""A follower's place, kept in a file."""

from __future__ import annotations

import os

from ..model.errors import CursorError


class CursorFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.realpath(path)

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
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with open(self._path + ".new", "w", encoding="ascii") as file:
            file.write(cursor + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, self._path)
