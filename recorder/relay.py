"""Stands between our parent and a child, and passes every byte on unchanged."""

import os
import queue
import time
from collections.abc import Callable

from .child import Child
from .pipes import chunks, in_background, write_all

# Gemini never exits at the end of its input while it has an MCP server, and Codex may take 7 s.
_IDLE_SECONDS = 10.0
_SIGNAL_SECONDS = 3.0
# Output stays open after the child's exit only if a process that it left behind holds the pipe.
_DRAIN_SECONDS = 2.0

type See = Callable[[bool, bytes], None]


class Relay:
    """`see` is shown each chunk, with whether it is the child's, and an empty one at a stream's end."""

    def __init__(self, see: See, *, patient: bool = False) -> None:
        """Unless `patient`, a child that stays silent after the end of its input is ended."""
        self._see, self._patient = see, patient
        self._events: queue.SimpleQueue[str | int] = queue.SimpleQueue()
        self._last_output = time.monotonic()
        self._writing = self._signalled = self._left = self._lingered = False

    def signal(self, number: int) -> None:
        self._signalled = True
        self._events.put(number)

    def dismissed(self, status: int) -> bool:
        """Whether our parent ended the conversation, and the child did not fail by itself."""
        return self._signalled or self._lingered or (self._left and status == 0)

    def run(self, child: Child) -> int:
        """Relay until the child is gone, and return its exit status."""
        in_background(lambda: self._pass_input(child))
        output = in_background(lambda: self._pass_output(child))
        in_background(lambda: self._await_exit(child))
        status = child.end(self._await_end(child))
        self._last_output = time.monotonic()
        give_up = self._last_output + _DRAIN_SECONDS
        while output.is_alive() and (self._writing or self._quiet() < _DRAIN_SECONDS):
            if self._signalled and time.monotonic() > give_up:
                break
            output.join(0.05)
        return status

    def _await_end(self, child: Child) -> float:
        """Returns the seconds that the child still has to exit by itself."""
        while True:
            try:
                event = self._events.get(timeout=1 if self._left and not self._patient else None)
            except queue.Empty:
                if self._quiet() > _IDLE_SECONDS and not self._writing:
                    self._lingered = True
                    return 0
                continue
            if event == "exited":
                return 0
            self._left, self._last_output = True, time.monotonic()
            if isinstance(event, int):
                child.send_signal(event)
                return _SIGNAL_SECONDS

    def _await_exit(self, child: Child) -> None:
        child.wait()
        self._events.put("exited")

    def _pass_input(self, child: Child) -> None:
        with child.stdin:
            for chunk in chunks(0):
                self._see(False, chunk)
                # A child that no longer reads may still have something to say.
                write_all(child.stdin.fileno(), chunk)
            self._see(False, b"")
            self._events.put("left")

    def _pass_output(self, child: Child) -> None:
        with child.stdout:
            for chunk in chunks(child.stdout.fileno()):
                self._see(True, chunk)
                self._writing = True
                delivered = write_all(1, chunk)
                self._last_output, self._writing = time.monotonic(), False
                if not delivered:
                    self._events.put("left")
                    break
        self._see(True, b"")
        # Our parent sees the end of the stream now, not once the store has been written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def _quiet(self) -> float:
        return time.monotonic() - self._last_output
