"""Bytes through file descriptors, and JSON-RPC messages out of bytes."""

import json
import os
import select
import threading
from collections.abc import Callable, Iterator

from ..hosts.fields import mappings
lazy from ..model.saved import Json

MAX_MESSAGE = 64 * 2**20


def in_background(work: Callable[[], object]) -> threading.Thread:
    """Threads, since Windows cannot poll a pipe. None of them keeps the process alive."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def chunks(fd: int) -> Iterator[bytes]:
    """What can be read, as it comes, until the end of the stream."""
    while True:
        try:
            chunk = os.read(fd, 2**16)
        except BlockingIOError:
            # A Node parent may leave its pipes non-blocking.
            select.select([fd], [], [])
            continue
        except OSError:
            return
        if not chunk:
            return
        yield chunk


def write_all(fd: int, data: bytes) -> bool:
    """Whether the other end is still there."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            select.select([], [fd], [])
        except OSError:
            return False
    return True


class Messages:
    """Splits one direction of a stream. Lines that are not JSON are passed over."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._too_long = False
        # How many lines were over the limit.
        self.dropped = 0

    def feed(self, chunk: bytes) -> list[Json]:
        """An empty chunk is the end of the stream, where a last line needs no newline."""
        *ends, rest = (chunk or b"\n").split(b"\n")
        found: list[Json] = []
        for end in ends:
            self._add(end)
            found += [] if self._too_long else _parse(self._line)
            self._line, self._too_long = bytearray(), False
        self._add(rest)
        return found

    def _add(self, part: bytes) -> None:
        if not self._too_long:
            self._line += part
        if len(self._line) > MAX_MESSAGE:
            self._line, self._too_long = bytearray(), True
            self.dropped += 1


def _parse(line: bytearray) -> list[Json]:
    try:
        value = json.loads(line.decode("utf-8-sig", "replace"))
    except ValueError, RecursionError:
        return []
    return mappings(value if type(value) is list else [value])
