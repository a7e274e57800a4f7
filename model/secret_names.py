"""Which names are secrets' names, and which values under them are secrets."""

from __future__ import annotations

from functools import lru_cache

from .secret_values import is_location, is_random, is_stand_in, is_wordy, pattern

# How much a name says. The less it says, the more its value must look like a secret.
NOTHING = 0
HINT = 1  # key, session: only a value that a machine made up
LIKELY = 2  # token, auth: any value but plain words and numbers
CERTAIN = 3  # password, api_key: any literal

_STEMS = ("pass", "pwd", "secret", "token", "key", "auth", "sess", "cred", "cookie")
# These see a name in snake case.
_CERTAIN = r"""
    (?: pass_?(?:word|wd|phrase|code) | (?:^|_)pwd | secret
      | (?:db|user|admin|root|smtp|mail|store|key|require|ssh)_?pass
      | (?:api|access|secret|private|signing|encryption|master|license|account|subscription)_?key
      | (?:api|access|auth|refresh|bearer|session|bot|private|secret)_?token
      | secret_key_base | client_key_data ) $
"""
_LIKELY = r"(?: token | (?:^|_)(?:pass|o?auth|credentials?|creds) | authorization | app_?key ) $"
_HINT = r"""
    (?:^|_) (?: passwords? | secrets? | tokens? | auth | credentials? | api_?keys? | access_key ) (?:_|$)
  | (?:^|_) keys?$ | sess(?:ion)?_?(?:id)?$ | cookie$
"""
# A word after the secret's own, as in DB_PASSWORD_PROD.
_VARIANT = r"""
    (?: _\d+ | _(?:prod|production|dev|staging|test|local|old|new|value|string|plain|confirm(?:ation)?) )+ $
"""
_ABOUT_A_SECRET = r"""
    (?<!session) (?<!sess) _ids?$
  | _(?: name|file|path|dir|url|uri|type|count|usage|limit|length|hash|sha|digest|commit|ref|version|arn )$
  | (?:^|_) (?: page|next|continuation|sync|cancel|cancellation|idempotency|cache|public|pub|publishable
              | primary|foreign|partition|sort|object|row|host|site|gpg ) _(?:token|key)$
"""
_PROSE = r"""
    [A-Z][a-z]*[ ][A-Za-z] | [^\0-\x7f] | .*[.:?!]$
  | .*\b(?i: the|an?|is|are|not|to|of|for|in|or|be|must|with|password|token|key|secret )\b
"""


@lru_cache(maxsize=1024)
def strength(name: str) -> int:
    if not any(map(name.lower().__contains__, _STEMS)):
        return NOTHING
    snake = "_".join(pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+").findall(name[-80:])).lower()
    if pattern(_ABOUT_A_SECRET).search(snake):
        return NOTHING
    snake = pattern(_VARIANT).sub("", snake)
    if pattern(_CERTAIN).search(snake):
        return CERTAIN
    if pattern(_LIKELY).search(snake):
        # In the environment there are no lexers' tokens, and no tests that pass.
        return CERTAIN if name.isupper() and snake.endswith(("_token", "_pass")) else LIKELY
    return HINT if pattern(_HINT).search(snake) else NOTHING


def is_secret(name: str, level: int, value: str) -> bool:
    """For a value that is known to be a literal, not code."""
    if not level or len(value) < 3 or is_stand_in(value) or is_location(value) or value.startswith("----"):
        return False
    if " " in value:
        return level == CERTAIN and not pattern(_PROSE).match(value)
    if is_random(value):
        # A cache's key, such as linux-node-modules-<hash>, is mostly words.
        return level > HINT or len(pattern(r"\b[a-z]{4,12}[-/]").findall(value)) < 2
    if level == HINT or _is_a_name(name, value):
        return False
    if level == CERTAIN:
        return value.isascii() or not value.isalpha()
    return len(value) >= 6 and bool(pattern(r"(?=.*[A-Za-z]).*\d").match(value)) and not _is_numbered(value)


def _is_a_name(name: str, value: str) -> bool:
    """As in ACCESS_TOKEN = "access_token", or {"api_key": "OPENAI_API_KEY"}."""
    letters = "".join(filter(str.isalnum, value)).lower()
    if letters == "".join(filter(str.isalnum, name)).lower() and letters != "secret":
        return True
    is_constant = pattern(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+ | [Xx](?:-[A-Za-z]+)+").fullmatch(value)
    return is_constant is not None and is_wordy(value) and strength(value) > NOTHING


def _is_numbered(value: str) -> bool:
    """Such as oauth2 or token1."""
    return pattern(r"(?i:o?auth|token|utf-?|u?int|float|base|sha)\d+").fullmatch(value) is not None
