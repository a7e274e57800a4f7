"""Which names are secrets' names, and which values under them are secrets."""

from functools import lru_cache

from .secret_values import is_location, is_random, is_stand_in, is_wordy, pattern

# How much a name says. The less it says, the more its value must look like a secret.
NOTHING = 0
HINT = 1  # key, session: only a value that a machine made up
LIKELY = 2  # token, auth: any value but plain words and numbers
CERTAIN = 3  # password, api_key: any literal


def _pairs(firsts: str, lasts: str, joints: tuple[str, ...] = ("", "_")) -> list[str]:
    return [first + joint + last for first in firsts.split() for last in lasts.split() for joint in joints]


_STEMS = ("pass", "pwd", "secret", "token", "key", "auth", "sess", "cred", "cookie")
# The ends of names in snake case. One that starts with an underscore is a whole word.
_CERTAIN = (
    *("_pwd", "secret", "secret_key_base", "client_key_data"),
    *_pairs("pass", "word wd phrase code"),
    *_pairs("db user admin root smtp mail store key require ssh", "pass"),
    *_pairs("api access secret private signing encryption master license account subscription", "key"),
    *_pairs("api access auth refresh bearer session bot private secret", "token"),
)
_LIKELY = (
    *("token", "authorization", "appkey", "app_key"),
    *("_pass", "_auth", "_oauth", "_credential", "_credentials", "_creds"),
)
_HINT = ("_key", "_keys", "cookie", "sess", "session", *_pairs("sess session", "id"))
# These are hints anywhere in a name.
_HINT_WORDS = (
    *_pairs("_password _secret _token _credential _apikey _api_key", "_", ("", "s")),
    *("_auth_", "_access_key_"),
)
# A word after the secret's own, as in DB_PASSWORD_PROD.
_VARIANTS = "prod production dev staging test local old new value string plain confirm confirmation"
_PROPERTIES = "id ids name file path dir url uri type count usage limit length hash sha digest commit ref"
_ABOUT_A_SECRET = (
    *_pairs("_", f"{_PROPERTIES} version arn", ("",)),
    *_pairs("_page _next _continuation _sync _cancel _cancellation _idempotency _cache", "token key", ("_",)),
    *_pairs("_public _pub _publishable _primary _foreign _partition _sort _object", "token key", ("_",)),
    *_pairs("_row _host _site _gpg", "token key", ("_",)),
)
_SESSION_IDS = ("sess_id", "sess_ids", "session_id", "session_ids")
_PROSE = r"""
    [A-Z][a-z]*[ ][A-Za-z] | [^\0-\x7f] | .*[.:?!]$
  | .*\b(?i: the|an?|is|are|not|to|of|for|in|or|be|must|with|password|token|key|secret )\b
"""


@lru_cache(maxsize=1024)
def strength(name: str) -> int:
    if not any(map(name.lower().__contains__, _STEMS)):
        return NOTHING
    words = [word.lower() for word in pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+").findall(name[-80:])]
    snake = "_" + "_".join(words)
    if snake.endswith(_ABOUT_A_SECRET) and not snake.endswith(_SESSION_IDS):
        return NOTHING
    while len(words) > 1 and (words[-1].isdigit() or words[-1] in _VARIANTS.split()):
        snake = snake.removesuffix("_" + words.pop())
    if snake.endswith(_CERTAIN):
        return CERTAIN
    if snake.endswith(_LIKELY):
        # In the environment there are no lexers' tokens, and no tests that pass.
        return CERTAIN if name.isupper() and snake[1:].endswith(("_token", "_pass")) else LIKELY
    return HINT if snake.endswith(_HINT) or any(word in f"{snake}_" for word in _HINT_WORDS) else NOTHING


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
