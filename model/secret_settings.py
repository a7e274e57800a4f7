"""Reads the secrets that clues point to: after a secret's name, in a cookie, or after a program's flag."""

lazy from collections.abc import Iterator

from .secret_names import CERTAIN, HINT, LIKELY, is_secret, strength
from .secret_syntax import JUDGED, LINK, Setting, Value
from .secret_values import pattern
lazy from .secret_values import Span

_SCHEME = r"(?i: basic|bearer|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws ) [ ]+ (?=\S)"
_USER_IN_A_PAIR = r"""[ ]*=?[ ]*\w{0,16}\( (["'])[^"'\n]{0,128}\1 ,[ ]* (?=["'])"""
_BLOCK_HEADER = r"[|>][+-]?(?=\n)"
# It may start with a diff's sign, or with its number.
_INDENTED_LINE = r"\n (?: [+-] | [ ]*+ \d{1,7} [→\t] )? [ \t]++"
_BLOCK_LINE = _INDENTED_LINE + r"(?P<value>[^\s:]++) (?=\n|\Z)"
# Formatters move a long string down. It is no docstring, and no key of a nested mapping.
_STRING_BELOW = r"\(?" + _INDENTED_LINE + r"""(?= ["'] [^"'\s]{1,2000}+ ["'] (?![ ]*:) )"""
# It stops at the next `cookie=`, which is a clue of its own, so that nothing is read twice.
_COOKIE = r"""
    [ ]* (?P<name>[\w.%-]{1,100}+) (?<!(?i:cookie)) (?<!(?i:cookies))
    = (?P<value> (?: (?!(?i:cookie)) [^\s;"'`\\…] )*+ ) ;?
  | [ ]* (?:HttpOnly|Secure);
"""
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")

# Programs that take a password by a flag whose name does not say so, and what leads up to the password.
_COMMAND_REACH = 400
_USER = r"""[ =]? ["']? [^\s:"']{0,128}+ :"""
_PASSWORD_FLAGS = (
    ("curl", r"-(?: [a-zA-Z]{0,4}u | U | -user | -proxy-user )" + _USER),
    ("http", r"-(?: u | a | -user )(?=[ ])" + _USER),
    ("sshpass -p", r"(?<=sshpass[ ])-p[ ]?"),
    ("mysql", r"-p(?=\S)"),
    ("mariadb", r"-p(?=\S)"),
    (" login -", r"-p[ ]"),
    ("mongosh ", r"-p[ ]"),
    ("mongodump ", r"-p[ ]"),
    ("mongo -", r"-p[ ]"),
    ("sqlcmd", r"-P[ ]"),
    ("redis-cli", r"-a[ ]"),
)


def secrets_at(text: str, places: dict[int, str]) -> list[Span]:
    """Each place is the end of the given name or, with an empty one, the start of a flag."""
    spans: list[Span] = []
    for place, name in sorted(places.items()):
        if not spans or place > spans[-1][1]:
            spans += _after_name(text, place, name) if name else _after_flag(text, place)
    return spans


def field(name: str, value: str) -> list[Span]:
    """For a JSON string, all of which is the value."""
    if spans := _cookies(value, 0, name):
        return spans
    level, start = _past_scheme(strength(name), value, 0)
    return [(start, len(value))] if is_secret(name, level, value[start : start + JUDGED].strip()) else []


def _after_name(text: str, place: int, name: str) -> list[Span]:
    level = strength(name)
    if name.lower().endswith("auth") and (user := pattern(_USER_IN_A_PAIR).match(text, place)):
        return _if_secret(name, CERTAIN, Value(text, user.end()))
    link = pattern(LINK).match(text, place)
    if not link:
        return []
    if header := pattern(_BLOCK_HEADER).match(text, link.end()):
        return list(_block_scalar(text, header.end(), name, level))
    below = link["operator"] and pattern(_STRING_BELOW).match(text, link.end())
    value = Value(text, (below or link).end())
    if spans := _cookies(text, value.start, name):
        return spans
    level, start = _past_scheme(level, text, value.start)
    if start > value.start and not link["space"]:
        return _if_secret(name, level, Value(text, start))
    return _if_secret(name, min(level, Setting(name, link, value).certainty()), value)


def _after_flag(text: str, place: int) -> list[Span]:
    command = text[max(place - _COMMAND_REACH, 0) : place + 2].replace("\\\n", " ")
    for separator in ("\n", "&&", " | "):
        command = command.rpartition(separator)[2]
    if "curl" in command and text.startswith("-b ", place):
        return _cookies(text, Value(text, place + len("-b ")).start, "cookie")
    for program, source in _PASSWORD_FLAGS:
        if program in command and (flag := pattern(source).match(text, place)):
            value = Value(text, flag.end())
            # As in `docker run --name mysql -p3306:3306 -u 1000:1000`.
            is_containers = " run " in command and not value.text.strip("0123456789.:")
            return [] if is_containers else _if_secret("", CERTAIN, value)
    return []


def _if_secret(name: str, level: int, value: Value) -> list[Span]:
    return [value.span()] if is_secret(name, level, value.text) else []


def _past_scheme(level: int, text: str, start: int) -> tuple[int, int]:
    """`Bearer` and its like stay. Prose may follow them too, so they leave a name less certain."""
    scheme = pattern(_SCHEME).match(text, start) if level > HINT else None
    return (LIKELY, scheme.end()) if scheme else (level, start)


def _cookies(text: str, start: int, header: str) -> list[Span]:
    if not header.lower().endswith(("cookie", "cookies")):
        return []
    spans = []
    while match := pattern(_COOKIE).match(text, start):
        name, start = match["name"], match.end()
        if not name or name.lower() in _COOKIE_ATTRIBUTES:
            continue
        is_login = strength(name) or name.lower().endswith(("sid", "jwt"))
        if is_secret(name, CERTAIN if is_login else LIKELY, match["value"][:JUDGED]):
            spans.append(match.span("value"))
    return spans


def _block_scalar(text: str, start: int, name: str, level: int) -> Iterator[Span]:
    while (line := pattern(_BLOCK_LINE).match(text, start)) and is_secret(
        name, level, line["value"][:JUDGED]
    ):
        yield line.span("value")
        start = line.end()
