"""Reads a host's file as records, in bounded memory."""

from __future__ import annotations

import json
import os
from hashlib import sha256

from ..transcripts.lines import salvage
from .chunks import zstd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, Self

    from ..model.turn import Json

MAX_LINE = 64 * 2**20
READ_ERRORS = (OSError, EOFError, zstd.ZstdError)

_BULK_BYTES = 2 * 2**20
_PROBE_BYTES = 2048


class HostFile:
    """`offset` is the end of the last record read, and `lost` counts the lines that were damaged."""

    def __init__(self, path: str) -> None:
        # Before the first read, so that whatever is appended later makes the file look changed.
        self.status = os.stat(path)
        if not os.path.isfile(path):
            raise IsADirectoryError(21, "Not a regular file", path)
        self._file: Any = zstd.open(path) if path.endswith(".zst") else open(path, "rb", 2**16)  # noqa: SIM115
        self.offset = self.lost = 0
        self.at_end = False
        self._head = self._file.read(_PROBE_BYTES)
        self._tail = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def resume(self, offset: int, probe: str) -> bool:
        """Go to a checkpoint if the bytes before it are still the same, and otherwise to the start."""
        start = self._file.seek(max(offset - _PROBE_BYTES, 0))
        self.offset, self._tail = offset, self._file.read(max(offset - start, 0))
        if start + len(self._tail) == offset and self.probe() == probe:
            return True
        self.offset, self._tail = 0, b""
        return False

    def probe(self) -> str:
        """A digest of the file's first bytes and of those just before `offset`."""
        return sha256(self._head[: self.offset] + self._tail).hexdigest()[:32]

    def records(self, limit: int) -> Iterator[Json]:
        """The whole records in about the next `limit` bytes."""
        loads = _decoder.choose(min(limit, self.status.st_size - self.offset))
        readline, stop = self._file.readline, self.offset + limit
        self._file.seek(self.offset)
        self.at_end = False
        while self.offset < stop:
            line = readline(MAX_LINE)
            size, ended = len(line), line.endswith(b"\n")
            try:
                found = [loads(line)]
            except (ValueError, RecursionError):
                if size == MAX_LINE and not ended:
                    found, damaged = [], True
                    while line and not ended:
                        line = readline(2**20)
                        size, ended = size + len(line), line.endswith(b"\n")
                else:
                    found, damaged = salvage(line)
                if not ended and (damaged or not found):
                    self.at_end = True  # The last line is still being written.
                    return
                self.lost += damaged
            self.offset += size
            self._tail = (self._tail + line)[-_PROBE_BYTES:] if size < _PROBE_BYTES else line[-_PROBE_BYTES:]
            for record in found:
                if type(record) is dict:
                    yield record


class _Decoder:
    """The standard parser, until this process has had enough bytes to repay importing orjson."""

    def __init__(self) -> None:
        self._bytes = 0

    def choose(self, size: int) -> Callable[[bytes], Any]:
        self._bytes += max(size, 0)
        if self._bytes < _BULK_BYTES:
            return lambda line: json.loads(line.decode())
        import orjson

        return orjson.loads


_decoder = _Decoder()
