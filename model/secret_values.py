"""What a value looks like: a stand-in for a secret, words, or something a machine made up.

Every finder of secrets shares these. They keep to two rules, so that time is linear and a hook starts fast:
a pattern is compiled only once a literal has shown the need, and a scan that can fail is bounded.
"""

import re
from functools import cache

type Span = tuple[int, int]

MARK = "[REDACTED]"
CUT = "… [cut]"
GAP = "\n… [cut] …\n"
# Of a private key, in characters.
LONGEST_KEY = 32_000

_STAND_IN = r"""
    \$[{(] | \$[A-Za-z_]+ (?:\d?_\w+)? (?![\w$@!\#%^&*]) | \$\d$ | \$env: | \\+\$    # shell variables
  | \{\{ | [\#%]?\{[\w.\[\]'"()!: -]*(?:\}|$) | <%                                  # templates
  | (?:%[-+\#\d.]*[sdvqrwx]\W?)+$ | %\(\w+\) | %\w+%$ | __\w+__$ | @\w+@$           # formats
  | [\w./:=-]* (?:\$[{(]|\{\{|\{\w*\}|<[\w-]+>|%[sdv]$)                             # any, after a fixed start
  | <[A-Za-z][\w .|/-]*(?:>|$) | \[[A-Za-z_ .-]+(?:\]|$)                            # <token>, [hidden]
  | (?:.*[\W_])?(?i:your|placeholder|redacted)(?![a-z\d])                           # your-key
  | (?i:your)[A-Za-z]+$ | .*[_-](?i:here)$                                          # yourKey, key-goes-here
  | [\w.:-]{0,24}? (?:\.\.\.|…|\*\*\*|•••|(?i:xxxx|(?<![a-z\d])xxx$))               # masked or shortened
  | \W*$ | \#[A-Fa-f\d]{6}$ | \^?\[.*\w-\w.*\][+*{]                                 # signs, colours, patterns
"""
_LOCATION = r"""
    [a-z][a-z\d+.-]*:// | arn: | (?:~|\.\.?)/ | [A-Z]:\\
  | /[a-z._-]{3,}(?:/|$) | [\w./-]+\.(?:json|pem|key|txt|ya?ml|env|toml|p12|md|go|py|[jt]sx?)\b
"""
_WORD = r"""
    (?: [A-Z] (?=[a-z]{2}) | (?<![A-Za-z]) (?=[a-z]{3}) )
    (?: (?<=[AEIOU]) | (?=[a-z]{0,3}[aeiouy]) ) (?! [a-z]{0,15}?[b-df-hj-np-tv-xz]{5} )   # it can be spoken
    [a-z]{2,20} (?![a-z])
  | (?<![A-Za-z\d]) [A-Z]{2,14} (?![A-Za-z\d])
  | API | URL | UUID | JSON | HTTP
"""
# What stands after a secret's name in schemas, settings, code and documents.
_COMMON_WORDS = """
    true false yes no on off null nil none undefined empty unset set missing required optional default
    enabled disabled hidden masked unknown invalid valid error ok todo tbd auto always never include omit
    inherit read write str string text bytes int integer number bool boolean any object dict varchar
    value val data input result arg args self this new await async function lambda not the prompt env
    password passwd pass pwd pw token key apikey user username
"""
COMMON_WORDS = frozenset(_COMMON_WORDS.split())


@cache
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.VERBOSE)


def is_stand_in(value: str) -> bool:
    """A variable, a placeholder or a mask, or what an earlier redaction left."""
    return value.lower() in COMMON_WORDS or pattern(_STAND_IN).match(value) is not None


def is_location(value: str) -> bool:
    return pattern(_LOCATION).match(value) is not None or value.startswith("/") and is_wordy(value)


def is_wordy(value: str) -> bool:
    """Whether words make up most of it, as in a name or a path. In base64 they make up a fifth."""
    words = pattern(_WORD).findall(value)
    return sum(map(len, words)) > 0.6 * sum(map(str.isalnum, value))


def is_jumble(value: str) -> bool:
    """As a password generator writes: cases and digits alternate, whatever symbols come between."""
    changes = pattern(r"[a-z](?=[A-Z\d]) | [A-Z](?=\d) | \d(?=[A-Za-z])").findall(value)
    return len(value) >= 12 and len(changes) >= 3 and not is_wordy(value)


def is_random(value: str) -> bool:
    """Whether it holds a stretch that a machine made up. A UUID's parts are too short for that."""
    if not all(map(is_wordy, _mixed_stretches(value))):
        return True
    return _often_changes_case(value) and not is_wordy(value)


def may_hold_random(text: str) -> bool:
    """False if `is_random` is false for every part of it."""
    return bool(_mixed_stretches(text)) or _often_changes_case(text)


def _mixed_stretches(text: str) -> list[str]:
    return [
        stretch
        for stretch in pattern(r"[A-Za-z\d+/]{13,}").findall(text)
        if not (stretch.isdigit() or stretch.isalpha() and (stretch.islower() or stretch.isupper()))
    ]


def _often_changes_case(text: str) -> bool:
    """In base64url, hyphens and underscores may break up every stretch."""
    return len(pattern(r"[a-z][A-Z]|[A-Z]\d|\d[A-Z]").findall(text)) >= 5
