"""A sub-agent's edits. Its rows have only a call's arguments, which do not say where in the file they apply.

But an agent must read a file before it may edit it, so the files are rebuilt from what it read. They are held
text for as long as its turn lasts.
"""

import json
import re

from ...model import diffs
from ...model.redact import MARK
from ...model.text import digest, json_line
from ..edits import CARRIAGE_RETURNS, PLACE, edit_from_script, edit_from_texts
from ..fields import absolute_path, count, mapping, string
from ..parser import Held
from .edits import replaced, replacements_in, rewrite
lazy from ...model.saved import Json

_PREFIX = "seen "
_MOST_HELD = 128
# Stands for a line that was not read, and at the end for any number of them.
_UNREAD = "\ufffc\n"
_NUMBERED_LINE = r"(?m)^ *(\d{1,6})[\t→](.*)$"
# Parts one reading from the next, and is followed by its limit.
_READING = "\n\ufffc"
_DEFAULT_LIMIT = 2000
_MOST_UNMERGED = 2**18


class SeenFiles:
    def __init__(self, held: dict[str, Held]) -> None:
        self._held = held

    def called(self, call: str, name: str, arguments: Json, at: int | None) -> None:
        if name in ("Read", "Write", "Edit", "MultiEdit"):
            self._hold(f"call {call}", json_line(arguments | {"tool": name}), at)

    def edits(self, result: Json, at: int | None) -> list[Json]:
        """Those of the call that this step ends."""
        try:
            arguments = mapping(json.loads(self._take(f"call {result['id']}") or "{}"))
        except ValueError:  # Its redaction has taken a quote with it.
            return []
        path = absolute_path(arguments.get("file_path"))
        if not path or result["status"] == "failed":
            return []
        file = digest(path)[:16]
        if arguments.get("tool") == "Read":
            self._read(file, count(arguments.get("limit")) or _DEFAULT_LIMIT, result["output"], at)
            return []
        before = self._text(file)
        if arguments.get("tool") == "Write":
            after: str | None = string(arguments.get("content"))
            steps = [_written(result, path, before, after or "", at)]
        else:
            after, steps = _edited(result["id"], path, before, arguments, at)
        self._hold(f"text {file}", (after or _UNREAD).replace("\r\n", "\n"), at)
        return [step | {"exact": False} if MARK in step["diff"] else step for step in steps]

    def clear(self) -> None:
        for key in self._keys():
            del self._held[key]

    def _read(self, file: str, limit: int, output: str, at: int | None) -> None:
        """Most files that are read are never edited, so a reading is not parsed until it has to be."""
        if len(earlier := self._take(f"readings {file}")) > _MOST_UNMERGED:
            self._hold(f"text {file}", _merged(self._take(f"text {file}") or _UNREAD, earlier), at)
            earlier = ""
        self._hold(f"readings {file}", f"{earlier}{_READING}{limit}\n{output}", at)

    def _text(self, file: str) -> str:
        return _merged(self._take(f"text {file}") or _UNREAD, self._take(f"readings {file}"))

    def _hold(self, key: str, text: str, at: int | None) -> None:
        self._held[_PREFIX + key] = Held(text, at)
        for oldest in self._keys()[:-_MOST_HELD] if len(self._held) > _MOST_HELD else ():
            del self._held[oldest]

    def _take(self, key: str) -> str:
        held = self._held.pop(_PREFIX + key, None)
        return held.text if held else ""

    def _keys(self) -> list[str]:
        return [key for key in self._held if key.startswith(_PREFIX)]


def _merged(text: str, readings: str) -> str:
    lines = diffs.lines_of(text)
    for reading in readings.split(_READING)[1:]:
        limit, _, output = reading.partition("\n")
        if not (numbered := re.findall(_NUMBERED_LINE, output)):
            continue
        start, read = max(int(numbered[0][0]) - 1, 0), [line + "\n" for _, line in numbered]
        lines += [_UNREAD] * (start - len(lines))
        if limit.isdecimal() and len(read) < int(limit):
            # After a file's last line feed, Read shows one more, empty line.
            lines[start:] = diffs.lines_of("".join(read)[:-1])
        else:
            lines[start:] = read + (lines[start + len(read) :] or [_UNREAD])
    return "".join(lines)


def _written(result: Json, path: str, before: str, after: str, at: int | None) -> Json:
    if result["output"].startswith("File created"):
        return edit_from_texts(result["id"], path, None, after, at)
    step = rewrite(result["id"], path, before.replace(_UNREAD, ""), after, at)
    return step | {"exact": False, "unplaced": True} if _UNREAD in before else step


def _edited(
    call: str, path: str, before: str, arguments: Json, at: int | None
) -> tuple[str | None, list[Json]]:
    """The file's text afterwards, if it is known, and the edits."""
    replacements = replacements_in(arguments)
    if not replacements[0][0] and (created := replaced("", replacements)) is not None:
        return created, [edit_from_texts(call, path, None, created, at)]
    after = replaced(before, replacements)
    if after is None:
        return None, [
            edit_from_texts(call, path, _as_lines(old), _as_lines(new), at)
            | {
                "id": f"{call} {index}",
                "lost": [PLACE],
                "hints": [old, new],
                "exact": False,
                "unplaced": True,
            }
            for index, (old, new, _) in enumerate(replacements)
        ]
    compared = diffs.compare(diffs.lines_of(before), diffs.lines_of(after))
    script: diffs.Script = [1 if item == " " + _UNREAD else item for item in compared]
    # git takes a hunk with no line after it for the end of the file.
    lacks_context = any(diffs.is_change(a) and b == 1 for a, b in zip(script, script[1:], strict=False))
    may_miss_some = _UNREAD in before and any(everywhere for *_, everywhere in replacements)
    step = edit_from_script(call, path, script, at)
    return after, [step | {"lost": [CARRIAGE_RETURNS], "exact": not (lacks_context or may_miss_some)}]


def _as_lines(text: str) -> str:
    return text and text.removesuffix("\n") + "\n"
