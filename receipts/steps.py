"""A run's steps as they are stored: redacted, capped and compressed."""

from compression import zstd
lazy from collections.abc import Iterable
lazy from typing import Any

from ..model import bulk_json
from ..model.redact import CUT, GAP, MARK, Redactor
from ..model.secret_names import strength
lazy from ..model.saved import Json

MAX_CHARACTERS = 2000
_MAX_DEPTH = 16
# The room for each field of free text. Half a plan or half a command would mislead, so they have more.
_FREE_TEXT = {
    **dict.fromkeys(("text", "input", "output"), MAX_CHARACTERS),
    "command": 4 * MAX_CHARACTERS,
    "entries": 16 * MAX_CHARACTERS,
}
# A test run's summary, or what a script runs in the end, comes last.
_KEEPS_ITS_END = ("output", "command")
# As in {"name": "DB_PASSWORD", "value": ...}
_NAME_OF_A_PAIR = ("name", "Name", "key", "Key")
_VALUE_OF_A_PAIR = ("value", "Value", "values", "default")
# Setting one up takes half as long as compressing a usual run. It has a lock of its own.
_compressor = zstd.ZstdCompressor(1)


def pack(steps: list[Json], redactor: Redactor, *, is_cut: bool = False) -> bytes:
    """`is_cut` says that the steps have been stored before, and must lose nothing but secrets.

    Diffs must have been through stored_diffs.py.
    """
    merged, trimmer = _merge(steps), _Trimmer(redactor)
    for step in merged:
        for field, room in _FREE_TEXT.items():
            if field in step:
                trimmer.fit(step, field, 2**30 if is_cut else room)
        if step["type"] == "pull_request":
            step["id"] = redactor.whole(step["id"])
        if "commits" in step:
            step["commits"] = [[sha, branch and redactor.whole(branch)] for sha, branch in step["commits"]]
        if "pull_requests" in step:
            step["pull_requests"] = [redactor.whole(url) for url in step["pull_requests"]]
        for field in ("name", "kind", "status", "branch"):
            if step.get(field) and not step[field].isidentifier():
                step[field] = redactor.capped(step[field], 200)
        if step.get("paths"):
            step["paths"] = [redactor.whole(path) for path in step["paths"]]
    return _compressor.compress(bulk_json.encode(merged), _compressor.FLUSH_FRAME)


def unpack(chunks: Iterable[bytes]) -> list[Json]:
    return _merge(step for chunk in chunks for step in bulk_json.decode(zstd.decompress(chunk)))


def _merge(steps: Iterable[Json]) -> list[Json]:
    merged: dict[tuple[str, str], Json] = {}
    for step in steps:
        key = (step["type"], step["id"])
        earlier = merged.setdefault(key, {})
        if earlier and "name" in step and "name" not in earlier:
            merged[key] = merged.pop(key)  # A result was written before its call, whose place counts.
        if earlier:
            for field in _FREE_TEXT:
                if field in step:
                    earlier.pop(f"{field}_cut", None)
        earlier.update(step)
    return list(merged.values())


class _Trimmer:
    """Cuts JSON values down to about so many characters, and keeps their shape."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._room, self._cut = redactor, 0, False
        self._shorten = redactor.capped
        self._keys: dict[str, str] = {}

    def fit(self, step: Json, field: str, room: int) -> None:
        self._room, self._cut = room, False
        self._shorten = self._redactor.ends if field in _KEEPS_ITS_END else self._redactor.capped
        step[field] = self._trim(step[field], 0)
        if self._cut:
            step[f"{field}_cut"] = True

    def _trim(self, value: object, depth: int, name: str = "") -> object:
        """`name` is what the value is called, which may show it to be a secret."""
        if type(value) is str:
            if value.startswith("data:image/"):
                return "[image]"
            text = self._redactor.named(name, value) if name else value
            # A short value after a long one, such as a path after a file's content, still fits.
            kept = self._shorten(text, max(self._room, 200))
            self._room -= len(kept) + 4
            self._cut |= kept.endswith(CUT) or GAP in kept
            return kept
        self._room -= 4
        if type(value) is int and self._redactor.named(name, str(value)) == MARK:
            return MARK
        if type(value) is float and value - value != 0:
            return None  # Infinity and NaN are not JSON.
        if type(value) is list:
            items: list[Any] = [self._trim(item, depth + 1, name) for item in self._fitting(value, depth)]
            words = [item for item in items if type(item) is str]
            if not any(word.startswith("-") for word in words):
                return items
            redacted = iter(self._redactor.arguments(words))
            return [next(redacted) if type(item) is str else item for item in items]
        if type(value) is dict:
            if value.get("type") in ("image", "base64"):
                return "[image]"
            return dict(self._entry(value, key, depth + 1) for key in self._fitting(value, depth))
        return value

    def _entry(self, fields: Json, key: str, depth: int) -> tuple[str, object]:
        self._room -= len(key)
        if key not in self._keys:
            self._keys[key] = self._redactor.capped(key, 200)
        name = _name_in_pair(fields) if key in _VALUE_OF_A_PAIR else key
        return self._keys[key], self._trim(fields[key], depth, name)

    def _fitting(self, items: Iterable[str], depth: int) -> Iterable[str]:
        for item in items:
            if self._room < -MAX_CHARACTERS // 2 or depth > _MAX_DEPTH:
                self._cut = True
                return
            yield item


def _name_in_pair(fields: Json) -> str:
    names = [fields[key] for key in _NAME_OF_A_PAIR if type(fields.get(key)) is str]
    return max(names, key=strength, default="")
