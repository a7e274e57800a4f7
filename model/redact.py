"""Removes secrets by their known shapes. Entropy is no guide: it misses keys and hits file names."""

from __future__ import annotations

import re

from .text import sanitise

MARK = "[REDACTED]"
CUT = "… [cut]"

# Every built-in shape can be recognised this soon after its start.
_LOOKAHEAD = 400
_TOKEN_MASK = bytes(chr(byte).isalnum() or chr(byte) in "_-.~+/" for byte in range(256))
_LONG_RUN = b"\1" * 20
# A letter just before a key may end an escape: of JSON (\n), of a URL (%3D) or of a colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9\[][mK]))"


def _token(prefix: str, rest: str) -> tuple[str, str]:
    return prefix, f"{_START}({re.escape(prefix)}{rest})"


# A shape is a literal that every match contains, and a pattern whose first group is the secret. Looking for
# the literal is far quicker than a regex scan, and spares a hook from compiling patterns it won't need.
# In these shapes the literal is in, or just before, a long run of token characters.
_TOKEN_SHAPES = (
    _token("sk-", r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20}[\w-]*)"),
    ("k_live_", _START + r"([sr]k_live_\w{16,})"),
    ("k_test_", _START + r"([sr]k_test_\w{16,})"),
    *(_token(f"gh{kind}_", r"[A-Za-z0-9]{30,}") for kind in "pousr"),
    _token("github_pat_", r"\w{22,}"),
    _token("glpat-", r"[\w-]{20,}(?:\.[\w-]+)*"),
    _token("AKIA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("AIza", r"[\w-]{30,}"),
    _token("GOCSPX-", r"[\w-]{20,}"),
    _token("ya29.", r"[\w.-]{20,}"),
    _token("xox", r"[abeprs]-[\w-]{15,}"),
    _token("xapp-", r"\d-[\w-]{15,}"),
    _token("xai-", r"[A-Za-z0-9]{40,}"),
    _token("gsk_", r"[A-Za-z0-9]{40,}"),
    _token("hf_", r"[A-Za-z0-9]{30,}"),
    _token("npm_", r"[A-Za-z0-9]{36,}"),
    _token("pypi-", r"Ag[\w-]{30,}"),
    _token("whsec_", r"[A-Za-z0-9+/=]{24,}"),
    _token("SG.", r"[\w-]{20,}\.[\w-]{20,}"),
    _token("eyJ", r"[\w-]{8,}+(?:\.[\w-]{8,}+(?:\.[\w-]*+)+|\.?[\w-]*+\Z(?<=[\w.-]{200}))"),
    ("hooks.slack.com/", r"hooks\.slack\.com/services/([\w/]{20,})"),
    ("ecret_access_key", r"ecret_access_key\W{1,8}([A-Za-z0-9/+]{40,})"),
    ("ECRET_ACCESS_KEY", r"ECRET_ACCESS_KEY\W{1,8}([A-Za-z0-9/+]{40,})"),
    ("SecretAccessKey", r"SecretAccessKey\W{1,8}([A-Za-z0-9/+]{40,})"),
    ("earer ", r"[Bb]earer ((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*)"),
)
_OTHER_SHAPES = (
    ("Basic ", r"(?i:authorization)\W{1,8}Basic ([A-Za-z0-9+/]{8,}=*)"),
    ("://", r"://[^\s/:\"']{0,128}:([^\s/\"]{1,256})@"),
    (
        "PRIVATE KEY",
        r"(-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----BEGIN )[\s\S]){0,16384}?-----END [A-Z0-9 ]{0,40}-----"
        r"|(?:(?:\s|\\[nr]|\d++[\t→:])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+))",
    ),
)


class Redactor:
    """Puts text into the form in which it is stored."""

    def __init__(self, patterns: tuple[re.Pattern[str], ...] = ()) -> None:
        self._patterns = patterns

    def whole(self, text: str) -> str:
        text = sanitise(text)
        return self._redact(text, text, len(text))

    def capped(self, text: str, limit: int) -> str:
        """The first `limit` characters. A secret that straddles the cut is still removed."""
        # Nothing is known of a user's pattern, so it has to see all of the text.
        text = sanitise(text if self._patterns else text[: 2 * limit + _LOOKAHEAD])
        kept = self._redact(text, text[: limit + _LOOKAHEAD], limit)
        return kept + CUT if len(text) > limit else kept

    def named(self, name: str, value: str) -> str:
        """Some secrets are known only by their field's name, as in {"aws_secret_access_key": ...}."""
        if not name.lower().endswith(("accesskey", "access_key", "authorization")):
            return value
        return self.whole(f"{name}: {value}").partition(": ")[2] or MARK

    def _redact(self, text: str, window: str, limit: int) -> str:
        shapes = [pattern for literal, pattern in _OTHER_SHAPES if literal in window]
        if tokens := _long_runs(window):
            shapes += [pattern for literal, pattern in _TOKEN_SHAPES if literal in tokens]
        if not shapes and not self._patterns:
            return text[:limit]
        spans = [match.span(1) for pattern in shapes for match in re.finditer(pattern, window, re.ASCII)]
        for custom in self._patterns:
            start = 0
            # An open turn's text comes by again, and its marks must survive a pattern that matches them.
            for piece in text.split(MARK):
                spans += [(start + m.start(), start + m.end()) for m in custom.finditer(piece) if m[0]]
                start += len(piece) + len(MARK)
        pieces, done = [], 0
        for start, end in sorted(spans):
            if done <= start < limit:
                pieces += [text[done:start], MARK]
            elif start >= limit:
                break
            done = max(done, end)
        return "".join(pieces) + text[done:limit]


def _long_runs(text: str) -> str:
    """The long runs of token characters, each with what leads up to it. Most text has few."""
    mask = text.encode("ascii", "replace").translate(_TOKEN_MASK) + b"\0"
    runs, end = [], 0
    while (start := mask.find(_LONG_RUN, end)) >= 0:
        end = mask.find(0, start)
        runs.append(text[max(start - 24, 0) : end])
    return " ".join(runs)
