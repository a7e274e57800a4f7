"""Puts back into an edit what its host's record has lost, by a look at the file as it is now.

The file may have changed since, or be gone. It gives an edit only white space and neighbouring lines.
"""

import os
import stat

from ..hosts.edits import CARRIAGE_RETURNS, LAST_LINE_FEED, PLACE, TABS
from ..model import diffs
from ..model.diffs import Script
from ..model.paths import native
lazy from ..model.saved import Json

_MOST_BYTES = 4 * 2**20
_BYTES_FOR_LINE_ENDS = 2**14


def restore(edit: Json) -> None:
    lost, hints = edit.pop("lost"), edit.pop("hints", [])
    if not lost or not edit["diff"]:
        return
    text = read_text(edit["path"], _BYTES_FOR_LINE_ENDS if lost == [CARRIAGE_RETURNS] else _MOST_BYTES)
    # Claude writes back whichever line end the file has more of.
    has_crlf = (CARRIAGE_RETURNS in lost or PLACE in lost) and 2 * text.count("\r\n") > text.count("\n")
    if lost == [CARRIAGE_RETURNS] and not has_crlf:
        return
    script, plain = diffs.parse(edit["diff"]), text.replace("\r\n", "\n")
    if PLACE in lost and hints[1] and plain.count(hints[1]) == 1:
        script = diffs.compare(diffs.lines_of(plain.replace(hints[1], hints[0])), diffs.lines_of(plain))
        edit |= {"added": len(diffs.signed(script, "+")), "removed": len(diffs.signed(script, "-"))}
    if TABS in lost:
        script, is_sure = _with_tabs(script, plain, hints)
        edit |= {} if is_sure else {"exact": False, "unsure": True}
    if LAST_LINE_FEED in lost and text and not text.endswith("\n"):
        script = _with_open_end(script, text)
    if has_crlf:
        script = [item if isinstance(item, int) else _with_crlf(item) for item in script]
    edit["diff"] = diffs.render(script)


def read_text(path: str, most_bytes: int = _MOST_BYTES) -> str:
    """Empty unless it is a plain file that can be read."""
    try:
        if not os.path.isabs(path) or not stat.S_ISREG(os.stat(native(path)).st_mode):
            return ""
        with open(native(path), "rb") as file:
            return file.read(most_bytes).decode("utf-8", "replace")
    except OSError, ValueError:
        return ""


def as_shown(line: str) -> str:
    """A line without all that a host's record may lose."""
    rest = line.lstrip("\t")
    return "  " * (len(line) - len(rest)) + rest.rstrip("\r\n")


def _with_tabs(script: Script, text: str, hints: list[str]) -> tuple[Script, bool]:
    """Also says whether every line's indentation is certain."""
    real = [line for source in (text, *hints) for line in source.split("\n") if line[:1] in ("\t", " ")]
    tabbed = sum(line[0] == "\t" for line in real)
    if not tabbed:
        # Without the file, the hints may be mere parts of lines.
        return script, bool(text or real) or not any(str(item)[1:3] == "  " for item in script)
    known = {as_shown(line): line for line in real}
    restored: Script = []
    is_sure = True
    for item in script:
        if isinstance(item, str) and item[1:3] == "  ":
            shown = item[1:].rstrip("\r\n")
            is_sure &= shown in known
            guess = _tabbed(shown) if 2 * tabbed > len(real) else shown
            item = item[0] + known.get(shown, guess) + item[1 + len(shown) :]
        restored.append(item)
    return restored, is_sure


def _tabbed(line: str) -> str:
    tabs = (len(line) - len(line.lstrip(" "))) // 2
    return "\t" * tabs + line[2 * tabs :]


def _with_open_end(script: Script, text: str) -> Script:
    last = script[-1] if script else 0
    is_last_line = isinstance(last, str) and last[0] != "-" and last[1:-1] == text.rpartition("\n")[2]
    return [*script[:-1], str(last)[:-1]] if is_last_line else script


def _with_crlf(line: str) -> str:
    return line[:-1].removesuffix("\r") + "\r\n" if line.endswith("\n") else line
