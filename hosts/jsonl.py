"""Reads a file of JSON lines as records, in bounded memory."""

import os
from compression import zstd
lazy from collections.abc import Callable, Iterator
lazy from typing import Any

from ..model.bulk_json import decoder_for
from ..model.hashing import sha256
from .lines import salvage
from .protocol import Records, UnknownFormat, file_stamp
lazy from ..model.saved import Json

MAX_LINE = 64 * 2**20

_PROBE_BYTES = 2048
_BLOCK_BYTES = 2**16


class JsonLines(Records):
    def __init__(self, path: str) -> None:
        self.stamp = file_stamp(path)
        if not os.path.isfile(path):
            raise IsADirectoryError(21, "Not a regular file", path)
        self._file: Any = _Compressed(path) if path.endswith(".zst") else open(path, "rb", _BLOCK_BYTES)  # noqa: SIM115
        self._head = self._file.read(_PROBE_BYTES)
        self._tail = b""

    def close(self) -> None:
        self._file.close()

    def resume(self, offset: int, probe: str) -> bool:
        start = self._file.seek(max(offset - _PROBE_BYTES, 0))
        self.offset, self._tail = offset, self._file.read(max(offset - start, 0))
        if start + len(self._tail) == offset and self.probe() == probe:
            return True
        self.offset, self._tail = 0, b""
        return False

    def probe(self) -> str:
        """A digest of the file's first bytes and of those just before `offset`."""
        return sha256(self._head[: self.offset] + self._tail).hexdigest()[:32]

    def read(self, size: int, stop: int | None = None) -> Iterator[Json]:
        loads = decoder_for(min(size, self.stamp.size - self.offset))
        readline = self._file.readline
        stop = self.offset + size if stop is None else min(stop, self.offset + size)
        self._file.seek(self.offset)
        self.at_end = False
        while self.offset < stop:
            line = readline(MAX_LINE)
            length = len(line)
            try:
                found = [loads(line)]
            except ValueError, RecursionError:
                found, length, line = self._salvage(line)
                if self.at_end:
                    return
            self.offset += length
            self._tail = (
                (self._tail + line)[-_PROBE_BYTES:] if length < _PROBE_BYTES else line[-_PROBE_BYTES:]
            )
            for record in found:
                if type(record) is dict:
                    yield record

    def _salvage(self, line: bytes) -> tuple[list[Any], int, bytes]:
        """The whole records of a line that is not clean JSON, the line's whole length, and its end."""
        length, ended = len(line), line.endswith(b"\n")
        found: list[Any] = []
        damaged = True
        if length == MAX_LINE and not ended:
            while line and not ended:
                line = self._file.readline(2**20)
                length, ended = length + len(line), line.endswith(b"\n")
        else:
            found, damaged = salvage(line)
        # A last line without its end is still being written.
        self.at_end = not ended and (damaged or not found)
        self.lost += damaged and not self.at_end
        return found, length, line


class _Compressed:
    """A .zst file, of which one that is cut short or damaged is in an unknown format."""

    def __init__(self, path: str) -> None:
        self._file = zstd.open(path)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: int) -> Any:
            try:
                return getattr(self._file, name)(*arguments)
            except (EOFError, zstd.ZstdError) as error:
                raise UnknownFormat(f"it does not decompress: {error}") from None

        return call


def lines_backwards(path: str, limit: int) -> Iterator[bytes]:
    """The lines that begin in a file's last `limit` bytes, last first. The last may be unfinished."""
    with open(path, "rb") as file:
        position = file.seek(0, os.SEEK_END)
        floor = max(position - limit, 0)
        pieces: list[bytes] = []
        while position > floor:
            size = min(_BLOCK_BYTES, position - floor)
            position = file.seek(position - size)
            first, *others = file.read(size).split(b"\n")
            for line in reversed(others):
                yield b"".join([line, *reversed(pieces)])
                pieces = []
            pieces.append(first)
        if floor == 0:
            yield b"".join(reversed(pieces))


def records_backwards(path: str, limit: int, holding: bytes = b"") -> Iterator[Json]:
    """As `lines_backwards`. Only lines that hold the given bytes are parsed."""
    for line in lines_backwards(path, limit):
        if holding in line:
            yield from reversed(salvage(line)[0])
