"""Puts captured text into the form in which it is stored: without secrets, and cut to size.

A secret is known by its shape or by its name. Entropy alone is no guide: it misses keys and hits file names.
Text that has been through here once comes out the same the next time.
"""

lazy import re
lazy from bisect import bisect_left, bisect_right
lazy from collections.abc import Iterator

from .secret_clues import settings
from .secret_names import strength
from .secret_shapes import SHORTEST_TOKEN, aws_secrets, long_runs, tokens, url_credentials
from .secret_values import CUT, GAP, LONGEST_KEY, MARK, pattern
from .text import sanitise
lazy from .secret_keys import key_lines
lazy from .secret_settings import field
lazy from .secret_values import Span

__all__ = ["CUT", "GAP", "MARK", "REVISION", "Redactor"]

# Raise it when more is found, and stored text is redacted again.
REVISION = 2

# A secret can be recognised this soon after its start, and its name is no further before it.
_CONTEXT = 400
_LONGEST_TOKEN = 8000
_USUAL_KEY = 4000
# A cut can leave what looks like a secret, such as the first half of a call, this close to it.
_SEAM = 100
# Settling line ends and composition shrinks a text, at most to a quarter.
_MOST_SHRINKAGE = 4
_MOST_PASSES = 4
# A longer item of a command line is a script, which is read by itself.
_LONGEST_ARGUMENT = 500
_LONGEST_REMEMBERED = 500
_MOST_REMEMBERED = 4096
_COLOUR = r"(?: (?:\x1b|\\{1,2}(?:u001[bB]|x1[bB]|033)) (?: \[[\d;]{0,40}[mK] | \(B ) )++"
_MARKERS = r"\[REDACTED\] | \n…[ ]\[cut\][ ]…\n | …[ ]\[cut\]"


class Redactor:
    def __init__(self, patterns: tuple[re.Pattern[str], ...] = ()) -> None:
        self._patterns = patterns
        # Paths, commands and tools' stock replies come by again and again.
        self._harmless: set[str] = set()

    def whole(self, text: str) -> str:
        is_short = len(text) <= _LONGEST_REMEMBERED
        if is_short and text in self._harmless:
            return text
        redacted = self._settled(sanitise(text))
        if is_short and redacted == text:
            if len(self._harmless) >= _MOST_REMEMBERED:
                self._harmless.clear()
            self._harmless.add(text)
        return redacted

    def capped(self, text: str, limit: int) -> str:
        """The first `limit` characters. A secret that straddles the cut is still removed."""
        if len(text) <= limit and len(text := self.whole(text)) <= limit:
            return text
        window = self._window(text, limit)
        if len(window) <= limit or _fits(text, limit, len(CUT) if text.endswith(CUT) else 0):
            return self.whole(text)
        spans = self._secrets(window)
        kept = _part(window, spans, 0, limit) + CUT
        return self._settled(kept) if spans or self._secrets(kept[-_SEAM:]) else kept

    def ends(self, text: str, limit: int) -> str:
        """The start and the end, `limit` characters in all. No secret survives at either cut."""
        if len(text) <= limit and len(text := self.whole(text)) <= limit:
            return text
        if len(text) <= _MOST_SHRINKAGE * limit:
            text = sanitise(text)
        if _fits(text, limit, _markers_in(text, limit)):
            return self.whole(text)
        half = limit // 2
        cut = len(text) - (limit - half)
        head = self._window(text, half)
        tail = sanitise(text if self._patterns else text[_context_start(text, cut) :])
        in_head, in_tail = self._secrets(head), self._secrets(tail)
        start = _part(head, in_head, 0, half)
        end = _part(tail, in_tail, len(tail) - len(sanitise(text[cut:])), len(tail))
        if in_head or in_tail or self._secrets(start[-_SEAM:] + GAP + end[:_SEAM]):
            return self._settled(start + GAP + end)
        return start + GAP + end

    def lines(self, lines: list[str]) -> list[str]:
        """The lines of one text, without their line feeds. One that holds no secret stays byte for byte."""
        plain, text = lines, "\n".join(lines)
        if sanitise(text) != text or text.count("\n") >= len(lines):
            plain = [sanitise(line.removesuffix("\r")).replace("\n", " ") for line in lines]
            text = "\n".join(plain)
        passes = 0
        while passes < _MOST_PASSES and (spans := self._secrets(text)):
            by_line = [part.span() for span in spans for part in pattern(r"[^\n]+").finditer(text, *span)]
            text = _marked(text, by_line, 0, len(text))
            passes += 1
        if not passes or not lines:
            return lines
        return [
            line if after == before else after + "\r" * line.endswith("\r")
            for line, before, after in zip(lines, plain, text.split("\n"), strict=True)
        ]

    def named(self, name: str, value: str) -> str:
        """Some secrets are known only by their field's name, as in {"password": ...}."""
        if not strength(name):
            return value
        return _marked(value, field(name, value), 0, len(value))

    def arguments(self, words: list[str]) -> list[str]:
        """A command line as a list, in which a flag and its secret are different items."""
        line, starts = "", {}
        for index, word in enumerate(words):
            if len(word) <= _LONGEST_ARGUMENT and "\n" not in word:
                quote = "" if " " not in word else "'" if '"' in word else '"'
                starts[index] = len(line) + len(quote)
                line += f"{quote}{word}{quote} "
        spans = self._secrets(line)
        return [
            _marked(line, spans, starts[index], starts[index] + len(word)) if index in starts else word
            for index, word in enumerate(words)
        ]

    def _window(self, text: str, limit: int) -> str:
        """As much of the start as it takes to find every secret that begins before `limit`."""
        size = _context_end(text, limit)
        # Nothing is known of a user's pattern, so it has to see all of the text.
        if self._patterns or len(text) <= size:
            return sanitise(text)
        window = sanitise(text[:size])
        if len(window) < size:
            window = sanitise(text[: _MOST_SHRINKAGE * (limit + _USUAL_KEY)])
            return window[: _context_end(window, limit)]
        return window

    def _settled(self, text: str) -> str:
        """A mark can bring another secret to light, which must not wait for the next redaction."""
        passes = 0
        while passes < _MOST_PASSES and (spans := self._secrets(text)):
            text = _marked(text, spans, 0, len(text))
            passes += 1
        return text

    def _secrets(self, text: str) -> list[Span]:
        spans = _built_in(text)
        if "\x1b" in text or "\\" in text and pattern(r"\\(?:u001[bB]|x1[bB]|033)").search(text):
            spans += _behind_colours(text)
        for custom in self._patterns:
            spans += _matches_between_markers(custom, text)
        return spans


def _built_in(text: str) -> list[Span]:
    # One byte for each character, so that places in the two agree.
    ascii_text = text.encode("ascii", "replace")
    spans = settings(text, text.lower() if text.isascii() else ascii_text.lower().decode())
    if "@" in text:
        spans += url_credentials(text)
    # One rare letter is found many times as fast as a word.
    may_hold_key = "Y" in text and "PRIVATE KEY" in text
    if len(text) >= SHORTEST_TOKEN and (runs := long_runs(text, ascii_text)):
        spans += tokens(text, runs)
        has_mark = "[" in text and MARK in text
        if has_mark or "IA" in runs:
            spans += aws_secrets(text)
        may_hold_key |= has_mark or "-Lines: " in runs
    if may_hold_key:
        spans += key_lines(text)
    return spans


def _behind_colours(text: str) -> Iterator[Span]:
    """`grep --color` puts its codes in the middle of a token, or between a name and its value."""
    if not (spans := _built_in(pattern(_COLOUR).sub("", text))):
        return
    places, removed = [], [0]
    for code in pattern(_COLOUR).finditer(text):
        places.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))
    for start, end in spans:
        yield start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)]


def _matches_between_markers(custom: re.Pattern[str], text: str) -> Iterator[Span]:
    """Stored text comes by again, and its markers must survive a pattern that matches them."""
    markers = [marker.span() for marker in pattern(_MARKERS).finditer(text)] if "[" in text else []
    start = 0
    for end, following in (*markers, (len(text), 0)):
        yield from (match.span() for match in custom.finditer(text, start, end) if match[0])
        start = following


def _marked(text: str, spans: list[Span], first: int, last: int) -> str:
    """`text[first:last]`, with a mark for each secret that reaches into it."""
    pieces: list[str] = []
    done = first
    for start, end in sorted(spans):
        if start >= last:
            break
        if end > done:
            if start >= done or not pieces:
                pieces += [text[done:start], MARK]
            done = end
    return "".join(pieces) + text[done:last]


def _part(text: str, spans: list[Span], first: int, last: int) -> str:
    """Like `_marked`, and a mark that is there already is not cut in two."""
    cut = first or last
    mark = text.find(MARK, max(cut - len(MARK) + 1, 0), cut + len(MARK) - 1)
    return _marked(text, spans if mark < 0 else [*spans, (mark, mark + len(MARK))], first, last)


def _fits(text: str, limit: int, markers: int) -> bool:
    """A mark counts as one character: it may be longer than its secret, and must not cause a second cut."""
    excess = len(text) - markers - limit
    if excess <= 0:
        return True
    saved = len(MARK) - 1
    if excess > limit * saved or "[" not in text or text.find(MARK, 0, limit + markers + saved) < 0:
        return False
    return excess <= text.count(MARK) * saved


def _markers_in(text: str, limit: int) -> int:
    if len(text) <= limit * len(MARK) + len(GAP) and "…" in text and GAP in text:
        return len(GAP)
    return len(CUT) if text.endswith(CUT) else 0


def _context_end(text: str, cut: int) -> int:
    """Where to stop reading, to find every secret that starts before `cut`."""
    line_end = text.find("\n", cut + _SEAM, cut + _CONTEXT)
    end = line_end + 1 if line_end >= 0 else cut + _CONTEXT
    # Output that starts in the middle of a key has only the END marker to show for it.
    if text.find("Y", cut, cut + _USUAL_KEY) >= 0:
        return max(end, text.find("PRIVATE KEY", cut, cut + _USUAL_KEY) + _SEAM)
    return end


def _context_start(text: str, cut: int) -> int:
    """Where to start reading, to find every secret that ends after `cut`."""
    near = max(cut - _CONTEXT, 0)
    earliest = max(near - _LONGEST_TOKEN, 0)
    line = max(text.rfind("\n", earliest, near), earliest)
    marker = max(
        text.rfind("PRIVATE KEY", max(cut - LONGEST_KEY, 0), cut),
        text.rfind("Private-Lines", max(cut - _USUAL_KEY, 0), cut),
    )
    return line if marker < 0 else min(line, max(marker - _CONTEXT, 0))
