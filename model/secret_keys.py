"""The lines of private keys.

Only the base64 goes. So a diff, a log or a string literal keeps its lines and their prefixes, and text that
merely mentions the BEGIN and END markers loses nothing.
"""

lazy from collections.abc import Iterator

from .secret_values import CUT, MARK, is_wordy, pattern
lazy from .secret_values import Span

_FULL_LINE = 60
# PEM, OpenSSH and MIME, each also less a plus at the start.
_LINE_WIDTHS = (63, 64, 69, 70, 75, 76)
# The most that stands between two lines of a key, and between the BEGIN marker and the first line.
_LINE_GAP = 300
_HEADER_GAP = 1000

_BEGIN = r"BEGIN[ ][A-Z\d ]{0,24}PRIVATE[ ]KEY | Private-Lines:"
_END = r"END[ ][A-Z\d ]{0,24}PRIVATE[ ]KEY"
_BOUNDARY = r"(?:BEGIN|END)[ ][A-Z] | P(?:ublic|rivate)-(?:Lines|MAC):"
_DIGIT = r"(?: [A-Za-z\d+/] | \\{1,4}/ | \\u002[BbFf] )"
_PADDING = r"(?: = | \\u003[Dd] ){0,2}+"
# A plus at the start may be a diff's. A run that goes on like a path or a name is part of a line's prefix.
_BASE64 = rf"""
    \\[nrt] | \++
  | (?P<run> {_DIGIT}++ {_PADDING} ) (?P<goes_on> (?= [._-]\w | :(?!\n) | [A-Za-z\d] ) )?
"""
_CLOSERS = r"""(?: \\{1,4}[rn] | [ \t"'`,;+\\.]*+ (?:\n|\Z|…) | [ ]*+---- )"""
# The last line is short, and PGP's has a checksum after it.
_SHORT_LINE = rf"\\[nrt] | \++ | (?P<run> =?{_DIGIT}++ {_PADDING} ) (?P<ends_line> (?={_CLOSERS}) )?"


def key_lines(text: str) -> Iterator[Span]:
    for block in _blocks(text):
        if _is_private(text, block):
            yield from _joined(text, [*block, *_short_lines(text, block[-1][1])])


def _blocks(text: str) -> Iterator[list[Span]]:
    """Runs of base64 that follow each other closely."""
    block: list[Span] = []
    for match in pattern(_BASE64).finditer(text):
        run = match["run"]
        if not run or len(run) < 16 or not _is_key_material(run, match["goes_on"] is not None):
            continue
        start, end = match.span("run")
        if block:
            gap = text[block[-1][1] : start]
            if len(gap) > _LINE_GAP or gap.count("\n") > 3 or pattern(_BOUNDARY).search(gap):
                yield block
                block = []
        block.append((start, end))
    if block:
        yield block


def _is_key_material(run: str, goes_on: bool) -> bool:
    is_hex = pattern(r"[a-f\d]+|[A-F\d]{16,32}").fullmatch(run)
    return not (goes_on or is_hex or run.islower() and "/" in run or is_wordy(run[:80]))


def _is_private(text: str, block: list[Span]) -> bool:
    start, end = block[0][0], block[-1][1]
    full_lines = sum(last - first >= _FULL_LINE for first, last in block)
    before = text[max(start - (_HEADER_GAP if full_lines else _LINE_GAP), 0) : start]
    markers = list(pattern(_BOUNDARY).finditer(before))
    if markers and pattern(_BEGIN).match(before, markers[-1].start()):
        return bool(full_lines) or before.count("\n", markers[-1].start()) <= 5
    following = pattern(_BOUNDARY).search(text, end, end + _LINE_GAP)
    if following and pattern(_END).match(text, following.start()):
        return bool(full_lines) or text.count("\n", end, following.start()) <= 1
    # Revision 1 put its mark in place of the BEGIN line, and missed the lines that had a prefix.
    _, mark, since = before.rpartition(MARK)
    if not mark or since.count("\n") > 4 or pattern(_BOUNDARY).search(since):
        return False
    if text.startswith(CUT, end) and "\n" in since:
        return True
    is_wrapped = block[0][1] - start in _LINE_WIDTHS
    return is_wrapped and (full_lines > 1 or CUT in text[end : end + _LINE_GAP])


def _short_lines(text: str, start: int) -> Iterator[Span]:
    """With no END marker in sight, what follows a key's lines may be anything."""
    rest = text[start : start + _LINE_GAP]
    boundary = pattern(_BOUNDARY).search(rest)
    is_closed = boundary is not None and rest.count("\n", 0, boundary.start()) <= 3
    stop = boundary.start() if boundary else len(rest)
    for match in pattern(_SHORT_LINE).finditer(rest):
        if match.start() >= stop or rest.count("\n", 0, match.start()) > 2:
            break
        run = match["run"]
        if match["ends_line"] is None or match.start() == 0:
            continue
        is_whole = len(run.lstrip("=")) % 4 == 0 and is_closed
        if is_whole or run.endswith("=") or rest.startswith("…", match.end()):
            yield start + match.start(), start + match.end()


def _joined(text: str, lines: list[Span]) -> Iterator[Span]:
    """A key that is written on one line needs only one mark."""
    start, end = lines[0]
    for first, last in lines[1:]:
        if not pattern(r"(?:[ ]|\\++[nr])++\+*").fullmatch(text, end, first):
            yield start, end
            start = first
        end = last
    yield start, end
