"""Captured text: its one normal form, its digests, and how it is shown."""

import json
import re
import sys
from itertools import groupby
lazy from binascii import crc32
lazy from unicodedata import combining, is_normalized, normalize

from .hashing import sha256


def sanitise(text: str) -> str:
    """Replace what UTF-8 and SQLite cannot hold, and settle line ends and composition."""
    if not text.isascii():
        try:
            text.encode("utf-16")
        except UnicodeEncodeError:
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        if not is_normalized("NFC", text):
            text = normalize("NFC", re.sub(r"[^\w\0-\x7f]{32,}", _with_marks_in_order, text))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "\ufffd")


def _with_marks_in_order(symbols: re.Match[str]) -> str:
    """`normalize` would put combining marks in this same order, but it takes quadratic time to."""
    decomposed = "".join(normalize("NFD", symbol) for symbol in symbols[0])
    runs = groupby(decomposed, key=lambda symbol: combining(symbol) > 0)
    return "".join("".join(sorted(run, key=combining)) for _, run in runs)


def normalise(text: str) -> str:
    return sanitise(text).strip()


def digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def fingerprint(text: str, previous: int = 0) -> int:
    """Sixteen bits of unredacted text: enough to tell that it changed, too few to confirm a secret."""
    return crc32(normalise(text).encode(), previous) & 0xFFFF


def printable(text: str) -> str:
    """Spell out the control characters and bidi overrides that a terminal would act on."""
    return re.sub(
        "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
        lambda match: match[0].encode("unicode_escape").decode(),
        text,
    )


def warn(message: str) -> None:
    print(f"turnfeed: {printable(message)}", file=sys.stderr)


def json_line(value: object) -> str:
    """JSON that no reader splits into two lines, and that no terminal acts on."""
    line = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if line.isascii() or line.isprintable():
        return line
    return re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda match: f"\\u{ord(match[0]):04x}", line)
