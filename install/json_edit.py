"""Edits one value of a valid JSON text, and leaves every other character as it is.

Loading and dumping would respell the user's numbers, escapes and one-line lists.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Keys = Sequence[str | int]

_DECODER = json.JSONDecoder()
_NEXT = re.compile(r"[^ \t\r\n,:\ufeff]")


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def put(text: str, keys: Keys, value: object) -> str:
    """Set the value at `keys`. A new key, or an index past the end, is appended to its parent."""
    parent, members = _container(text, keys[:-1])
    if old := _find(members, keys[-1]):
        return text[: old.value] + _render(text, value, _gap_before(text, old.start)) + text[old.end :]
    label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
    if members:
        last = members[-1]
        gap = _gap_before(text, last.start)
        return f"{text[: last.end]},{gap}{label}{_render(text, value, gap)}{text[last.end :]}"
    outer = _newline(text) + re.findall(r"(?m)^[ \t]*", text[: parent.value])[-1]
    gap = outer + _indent(text)
    return f"{text[: parent.value + 1]}{gap}{label}{_render(text, value, gap)}{outer}{text[parent.end - 1 :]}"


def remove(text: str, keys: Keys) -> str:
    parent, members = _container(text, keys[:-1])
    old = _find(members, keys[-1])
    assert old
    at = members.index(old)
    if len(members) == 1:
        start, end = parent.value + 1, parent.end - 1
    elif at:
        start, end = members[at - 1].end, old.end
    else:
        start, end = old.start, members[1].start
    return text[:start] + text[end:]


def _container(text: str, keys: Keys) -> tuple[_Member, list[_Member]]:
    if keys:
        found = _find(_container(text, keys[:-1])[1], keys[-1])
        assert found
    else:
        start = _skip(text, 0)
        found = _Member("", start, start, _DECODER.raw_decode(text, start)[1])
    members: list[_Member] = []
    end = found.value + 1
    while (start := _skip(text, end)) < found.end - 1:
        key, value = len(members), start
        if text[found.value] == "{":
            key, end = _DECODER.raw_decode(text, start)
            value = _skip(text, end)
        end = _DECODER.raw_decode(text, value)[1]
        members.append(_Member(key, start, value, end))
    return found, members


def _find(members: list[_Member], key: str | int) -> _Member | None:
    # Of a repeated key, the last counts.
    return next((member for member in reversed(members) if member.key == key), None)


def _skip(text: str, at: int) -> int:
    found = _NEXT.search(text, at)
    return found.start() if found else len(text)


def _gap_before(text: str, at: int) -> str:
    """The line break and indentation before a member, or the spaces if it shares its line."""
    space = text[len(text[:at].rstrip(" \t\r\n")) : at]
    return _newline(text) + space.rpartition("\n")[2] if "\n" in space else space


def _render(text: str, value: object, gap: str) -> str:
    indent = _indent(text) if "\n" in gap else None
    return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", gap)


def _indent(text: str) -> str:
    found = re.search(r"\n([ \t]+)\S", text)
    return found[1] if found else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
