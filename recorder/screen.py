"""What `run` prints, written by a thread of its own: a full pipe must not hold up a timeout or a signal."""

import queue
from collections.abc import Callable

from .pipes import in_background, write_all


class Screen:
    def __init__(self, on_closed: Callable[[], None]) -> None:
        self._on_closed = on_closed
        self._pieces: queue.SimpleQueue[tuple[int, str] | None] = queue.SimpleQueue()
        self._mid_line = False
        self._writer = in_background(self._write)

    def say(self, text: str) -> None:
        """The agent's words, on stdout."""
        self._pieces.put((1, text))
        self._mid_line = not text.endswith("\n")

    def tell(self, text: str) -> None:
        """Our own, on stderr."""
        self.end_line()
        self._pieces.put((2, text))

    def end_line(self) -> None:
        if self._mid_line:
            self.say("\n")

    def close(self) -> None:
        self._pieces.put(None)

    def wait(self, seconds: float) -> bool:
        """Whether everything from before `close` is out within that time."""
        self._writer.join(seconds)
        return not self._writer.is_alive()

    def _write(self) -> None:
        for fd, text in iter(self._pieces.get, None):
            if not write_all(fd, text.encode("utf-8", "backslashreplace")) and fd == 1:
                self._on_closed()
                return
