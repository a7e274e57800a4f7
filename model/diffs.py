"""Line diffs, byte for byte: only a line feed ends a line, and a line keeps its end.

A script tells how to get from one text to another. Each item is a line behind its sign (" ", "-" or "+"), or
the number of lines that stay as they are and whose text is not known.
"""

import re
from collections import Counter
from io import StringIO
from itertools import compress, count, groupby
from operator import ne
lazy from bisect import bisect_left
lazy from difflib import SequenceMatcher

type Script = list[str | int]

NO_NEWLINE = "\\ No newline at end of file\n"
_CONTEXT = 3
_HUNK = r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@"
# difflib takes quadratic time, so it gets no more pairs of lines than this.
_MOST_PAIRS = 40_000


def lines_of(text: str) -> list[str]:
    return StringIO(text, newline="\n").readlines()


def compare(old: list[str], new: list[str], *, whole: bool = False) -> Script:
    """Lines that each text has once tie the two together, and the stretches between are compared apart.

    Unless the script must be `whole`, it may end before the texts do.
    """
    start, end = _common_ends(old, new)
    # Most edits are small, and no diff shows what lies far before or after them.
    skipped = 0 if whole else max(start - _CONTEXT, 0)
    script: Script = [*[skipped] * bool(skipped), *(" " + line for line in old[skipped:start])]
    tail = [" " + line for line in old[len(old) - end :][: end if whole else _CONTEXT]]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    in_old = in_new = 0
    for at_old, at_new in _anchors(old, new) if len(old) * len(new) > _MOST_PAIRS else ():
        script += [*_compare_stretch(old[in_old:at_old], new[in_new:at_new]), " " + old[at_old]]
        in_old, in_new = at_old + 1, at_new + 1
    return [*script, *_compare_stretch(old[in_old:], new[in_new:]), *tail]


def _common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    most = min(len(old), len(new))
    start = next(compress(count(), map(ne, old, new, strict=False)), most)
    end = next(compress(count(), map(ne, reversed(old), reversed(new), strict=False)), most)
    return start, min(end, most - start)


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of the most lines that are unique in both texts, and in the same order in both."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: place for place, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(place, places[line]) for place, line in enumerate(old) if line in places]
    # `ends[n]` is the earliest place in `new` at which a chain of n + 1 anchors can end.
    ends: list[int] = []
    lengths = []
    for _, place in pairs:
        lengths.append(length := bisect_left(ends, place))
        ends[length : length + 1] = [place]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _compare_stretch(old: list[str], new: list[str]) -> list[str]:
    if old == new:
        return [" " + line for line in old]
    blocks = [(len(old), len(new), 0)]
    if 1 < len(old) * len(new) <= _MOST_PAIRS:
        blocks = list(SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks())
    script: list[str] = []
    in_old = in_new = 0
    for at_old, at_new, size in blocks:
        script += ["-" + line for line in old[in_old:at_old]] + ["+" + line for line in new[in_new:at_new]]
        script += [" " + line for line in old[at_old : at_old + size]]
        in_old, in_new = at_old + size, at_new + size
    return script


def parse(diff: str) -> Script:
    """The hunks of one file's unified diff. Headers are passed over."""
    script: Script = []
    position = old_left = new_left = 0
    for line in lines_of(diff):
        if line[0] == "\\":
            if script and isinstance(script[-1], str):
                script[-1] = script[-1].removesuffix("\n")
        elif (old_left > 0 or new_left > 0) and line[0] in " +-\n":
            # Some tools leave out the sign of an empty line, or the diff's last line feed.
            script.append((" " if line == "\n" else "") + line.removesuffix("\n") + "\n")
            position += line[0] != "+"
            old_left, new_left = old_left - (line[0] != "+"), new_left - (line[0] != "-")
        elif hunk := re.match(_HUNK, line):
            old_left, new_left = int(hunk[2] or 1), int(hunk[3] or 1)
            if (skipped := int(hunk[1]) - bool(old_left) - position) > 0:
                script.append(skipped)
                position += skipped
    return script


def render(script: Script) -> str:
    """The hunks of a unified diff, with no header."""
    hunks = []
    in_old = in_new = 0
    for piece in _pieces(script):
        if isinstance(piece, int):
            in_old, in_new = in_old + piece, in_new + piece
            continue
        old, new = sum(line[0] != "+" for line in piece), sum(line[0] != "-" for line in piece)
        hunks.append(f"@@ -{in_old + bool(old)},{old} +{in_new + bool(new)},{new} @@\n")
        hunks += [line if line[-1] == "\n" else f"{line}\n{NO_NEWLINE}" for line in piece]
        in_old, in_new = in_old + old, in_new + new
    return "".join(hunks)


def _pieces(script: Script) -> list[list[str] | int]:
    """The lines of each hunk, and the numbers of lines between them."""
    shown: set[int] = set()
    for place, item in enumerate(script):
        if is_change(item):
            shown.update(range(place - _CONTEXT, place + _CONTEXT + 1))
    pieces: list[list[str] | int] = []
    for is_shown, group in groupby(enumerate(script), lambda at: at[0] in shown and isinstance(at[1], str)):
        items = [item for _, item in group]
        if is_shown and any(map(is_change, items)):
            pieces.append(list(map(str, items)))
        else:
            pieces.append(sum(item if isinstance(item, int) else 1 for item in items))
    return pieces


def is_change(item: str | int) -> bool:
    return isinstance(item, str) and item[0] != " "


def signed(script: Script, sign: str) -> list[str]:
    """The lines that have this sign, without it."""
    return [item[1:] for item in script if isinstance(item, str) and item[0] == sign]
