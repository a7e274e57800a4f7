"""Command lines for PowerShell, as shlex has them for a POSIX shell."""

import re

# PowerShell takes typographic single quotes for the plain one.
_QUOTE = "['\u2018-\u201b]"
_PLAIN = r"[A-Za-z0-9_:\\/.-]+"
_WORD = f"'((?:{_QUOTE}{{2}}|[^'])*)'|([^ ]+)"


def join(words: list[str]) -> str:
    """A line that needs no quotes is one that cmd.exe runs too."""
    quoted = [_quote(word) for word in words]
    # Without the call operator, a quoted program is a string to print.
    return " ".join(words if quoted == words else ["&", *quoted])


def split(line: str) -> list[str] | None:
    """The words of a line that `join` wrote, or None for any other."""
    found = re.findall(_WORD, line.removeprefix("& "))
    words = [plain or re.sub(rf"({_QUOTE})\1", r"\1", quoted) for quoted, plain in found]
    return words if join(words) == line else None


def _quote(word: str) -> str:
    return word if re.fullmatch(_PLAIN, word) else "'" + re.sub(_QUOTE, r"\g<0>\g<0>", word) + "'"
