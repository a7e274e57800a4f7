"""Reads the records of an SQLite file page by page, as sqlite.org/fileformat.html describes it.

SQLite itself gives up on a whole table at its first bad page, and on the whole file at a bad header.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

# SQLite's default, which the store never changes. The header that says so may be what is damaged.
PAGE_SIZE = 4096
_FILE_HEADER = 100
_FREE_LIST_AT = 32
_WAL_HEADER, _FRAME_HEADER = 32, 24
_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT, _FIRST_BLOB = 7, 12
_GARBLED = (ValueError, IndexError, struct.error)

Value = int | float | str | bytes | None


class Record(NamedTuple):
    """`rowid` is None in an index, and in a table without row ids."""

    rowid: int | None
    values: list[Value]


class Node(NamedTuple):
    """A page of a b-tree. `cells` are the places of its records."""

    kind: int
    data: bytes
    cells: list[int]
    children: list[int]

    @property
    def has_rowids(self) -> bool:
        return self.kind in (_TABLE_INTERIOR, _TABLE_LEAF)


class Pages:
    """A database as of the last commit in its WAL."""

    def __init__(self, database: BinaryIO, wal: BinaryIO | None) -> None:
        self._database, self._wal = database, wal
        self.count = -(-database.seek(0, 2) // PAGE_SIZE)
        self._in_wal: dict[int, int] = {}
        if wal:
            self._read_wal(wal)

    def node(self, number: int) -> Node | None:
        """None if the page is no part of a b-tree, or no longer looks like one."""
        try:
            return _node(self._page(number), _FILE_HEADER if number == 1 else 0)
        except _GARBLED:
            return None

    def records(self, node: Node) -> Iterator[Record | None]:
        """None stands for each one that cannot be read."""
        for place in node.cells:
            try:
                yield self._record(node, place)
            except _GARBLED:
                yield None

    def free(self) -> set[int]:
        """The pages that are not in use. They may still hold rows that were deleted."""
        free: set[int] = set()
        with suppress(*_GARBLED):
            first = self._page(1)
            trunk = _number(first, _FREE_LIST_AT) if first.startswith(b"SQLite format 3\0") else 0
            while trunk and trunk not in free:
                page = self._page(trunk)
                leaves = struct.unpack_from(f">{_number(page, 4)}I", page, 8)
                free |= {trunk, *leaves}
                trunk = _number(page, 0)
        return free

    def _page(self, number: int) -> bytes:
        """The last page of a cut file is short."""
        if not 1 <= number <= self.count:
            raise ValueError("no such page")
        file, place = self._database, (number - 1) * PAGE_SIZE
        if self._wal and number in self._in_wal:
            file, place = self._wal, self._in_wal[number]
        try:
            file.seek(place)
            return file.read(PAGE_SIZE)
        except OSError as error:
            raise ValueError("a bad sector") from error

    def _read_wal(self, wal: BinaryIO) -> None:
        wal.seek(0)
        header = wal.read(_WAL_HEADER)
        if len(header) < _WAL_HEADER:
            return
        order = ">" if header[3] & 1 else "<"
        checksum, uncommitted = _checksum(header[:24], order, (0, 0)), {}
        while len(frame := wal.read(_FRAME_HEADER + PAGE_SIZE)) == _FRAME_HEADER + PAGE_SIZE:
            checksum = _checksum(frame[:8] + frame[_FRAME_HEADER:], order, checksum)
            if frame[8:16] != header[16:24] or checksum != struct.unpack_from(">II", frame, 16):
                return
            uncommitted[_number(frame, 0)] = wal.tell() - PAGE_SIZE
            if pages_after_commit := _number(frame, 4):
                self._in_wal |= uncommitted
                self.count, uncommitted = pages_after_commit, {}

    def _record(self, node: Node, place: int) -> Record:
        data, rowid = node.data, None
        if place < 8:
            raise ValueError("a cell within the page's header")
        size, place = _varint(data, place + 4 * (node.kind == _INDEX_INTERIOR))
        if node.has_rowids:
            rowid, place = _varint(data, place)
        if not 0 < size <= self.count * PAGE_SIZE:
            raise ValueError("no record is that long")
        local = _local_size(size, node.has_rowids)
        payload = bytearray(data[place : place + local])
        following = _number(data, place + local) if local < size else 0
        while following and len(payload) < size:
            page = self._page(following)
            payload += page[4 : 4 + size - len(payload)]
            following = _number(page, 0)
        if following or len(payload) != size:
            raise ValueError("the chain of overflow pages is broken")
        return Record(rowid, _values(bytes(payload)))


def _node(data: bytes, start: int) -> Node:
    kind = data[start]
    if kind not in (_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
        raise ValueError("not a page of a b-tree")
    is_leaf = kind in (_INDEX_LEAF, _TABLE_LEAF)
    [count] = struct.unpack_from(">H", data, start + 3)
    places = list(struct.unpack_from(f">{count}H", data, start + (8 if is_leaf else 12)))
    if is_leaf:
        return Node(kind, data, places, [])
    children = [int.from_bytes(data[place : place + 4]) for place in (*places, start + 8)]
    return Node(kind, data, places if kind == _INDEX_INTERIOR else [], children)


def _local_size(size: int, has_rowids: bool) -> int:
    """How much of a record is in its own page. The rest is in overflow pages."""
    most = PAGE_SIZE - 35 if has_rowids else (PAGE_SIZE - 12) * 64 // 255 - 23
    least = (PAGE_SIZE - 12) * 32 // 255 - 23
    if size <= most:
        return size
    filling = least + (size - least) % (PAGE_SIZE - 4)
    return filling if filling <= most else least


def _values(payload: bytes) -> list[Value]:
    header_size, place = _varint(payload, 0)
    values: list[Value] = []
    body = header_size
    while place < header_size:
        kind, place = _varint(payload, place)
        value, body = _value(kind, payload, body)
        values.append(value)
    if body != len(payload) or not values:
        raise ValueError("the values do not fill the record")
    return values


def _value(kind: int, payload: bytes, start: int) -> tuple[Value, int]:
    """The value, and where it ends."""
    if kind in _CONSTANTS:
        return _CONSTANTS[kind], start
    if kind in _INTEGER_BYTES:
        end = start + _INTEGER_BYTES[kind]
        return int.from_bytes(payload[start:end], signed=True), end
    if kind == _FLOAT:
        return struct.unpack_from(">d", payload, start)[0], start + 8
    if kind < _FIRST_BLOB:
        raise ValueError("no such type")
    end = start + (kind - _FIRST_BLOB) // 2
    return (payload[start:end].decode() if kind % 2 else payload[start:end]), end


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for place in range(start, start + 8):
        number = number << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return number, place + 1
    number = number << 8 | data[start + 8]
    return number - (number >> 63 << 64), start + 9


def _number(data: bytes, place: int) -> int:
    return int(struct.unpack_from(">I", data, place)[0])


def _checksum(data: bytes, order: str, so_far: tuple[int, int]) -> tuple[int, int]:
    first, second = so_far
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second
