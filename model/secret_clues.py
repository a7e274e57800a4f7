"""Finds the places where a secret may stand: after a secret's name, or after a program's flag.

Most texts have none, and most hooks then need neither `secret_settings.py` nor its patterns.
"""

from .secret_names import HINT, strength
from .secret_values import may_hold_random, pattern
lazy from .secret_settings import secrets_at
lazy from .secret_values import Span

# A clue is searched for in lower case. Each is a pattern of its own that starts at a rare letter, since `re`
# is ten times as fast when it can skip to one.
_KEY = r"k(?:ey|en(?<=token)|ie(?<=cookie))"
_PASSWORD = r"p(?:ass|wd)"
_SECRET = r"cre(?:t(?<=secret)|dential|ds)"
_AUTH = r"uth(?<=auth)"
_SESSION = r"sess"
_FLAG = r"-(?<=\s-)(?:[upab]|[a-z]{1,4}u[ ]|-user|-proxy-user)"
_SQL_LOGIN = r"fied(?<=identified) (?:[ ]with[ ]\w+)? [ ]by (?=[ ]['\"])"
# In a short text it is quicker to look for these first.
_SHORT = 250
_CLUE_FOR_WORD = {
    **dict.fromkeys(("key", "token", "cookie"), _KEY),
    **dict.fromkeys(("pass", "pwd"), _PASSWORD),
    "cre": _SECRET,
    "auth": _AUTH,
    "sess": _SESSION,
    " by ": _SQL_LOGIN,
    " -": _FLAG,
}
_WORDS = tuple(_CLUE_FOR_WORD)
_CLUES = (_KEY, _PASSWORD, _SECRET, _AUTH, _SESSION, _FLAG, _SQL_LOGIN)

# These lead from a clue to the end of its name, and look ahead for a value.
_BEFORE_A_VALUE = r"""
    (?! (?<=pass)(?:ed|es|ing) | (?<=---[ ]pass) | (?<=auth)(?:or(?!iz)|enticat) )
    [\w-]{0,40}+
    (?= [\\"'`\]*]{0,8}+
        (?: [ \t]*+ [:=>?|{\[] | \([ ]*["'] | ,\s*+[\\"'v] | \n.{0,60}value
          | [ \t]++ (?: ["'] | string | is[ ] | value | [^\s\d]{0,40}+\d )
          | (?: (?<=word) | (?<=[_-]key) | (?<=[_-]secret) | (?<=[_-]token) ) [ ] ) )
"""
_BEFORE_A_MADE_UP_VALUE = r"""
    (?:ion)?+ (?:[_-]?id)?+
    (?= [\\"'\]]{0,8}+ [ \t]*+ [:=] [ \t\\"'=>]{0,12}+
        (?=[a-z%.:+/_-]{0,40}+\d) [\w%.:+/-]{0,40}?[a-z\d]{13} )
"""
_LONGEST_NAME = 80
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
# The part of a value that is judged ends this soon after its name, on the same line or the next.
_VALUE_REACH = 600


def settings(text: str, lowered: str) -> list[Span]:
    """`lowered` is the text in lower case, character for character."""
    clues: tuple[str, ...] = _CLUES
    if len(text) < _SHORT:
        clues = ()
        for word in _WORDS:
            if word in lowered:
                clues += (_CLUE_FOR_WORD[word],)
        if not clues:
            return []
    # By place: the name that ends there, or nothing where a flag starts.
    places: dict[int, str] = {}
    for clue in clues:
        search, end = pattern(clue).search, 0
        while match := search(lowered, end):
            end = match.end()
            if clue is _FLAG:
                places[match.start()] = ""
                continue
            if clue is _SQL_LOGIN:
                places |= {end: "PASSWORD"} if _is_sql(text, match.start()) else {}
                continue
            rest = pattern(_BEFORE_A_MADE_UP_VALUE if clue is _SESSION else _BEFORE_A_VALUE)
            if match := rest.match(lowered, end):
                end = match.end()
                if name := _secrets_name(text, end):
                    places[end] = name
    if not places:
        return []
    return secrets_at(text, places)


def _is_sql(text: str, place: int) -> bool:
    """In lower case, only the quoted user before it tells `identified by` from prose."""
    return text[place].isupper() or text.endswith(("' identi", '" identi', "` identi"), 0, place)


def _secrets_name(text: str, end: int) -> str | None:
    """The name that ends here, if a secret may follow it."""
    before = text[max(end - _LONGEST_NAME, 0) : end]
    lead = before.rstrip(_NAME_CHARACTERS)
    name = before[len(lead) :]
    if lead.endswith("\\") and name.startswith(("n", "r", "t")):
        name = name[1:]
    level = strength(name)
    if level == HINT and not name.lower().endswith(("cookie", "cookies", "auth")):
        # Code is full of `key`, and seldom has anything like a made-up value near it.
        lines = text[end : end + _VALUE_REACH].split("\n", 2)[:2]
        return name if any(map(may_hold_random, lines)) else None
    return name if level else None
