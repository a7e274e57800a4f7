"""Reads `name = value` in whatever language it is in, and tells a literal from code and from prose."""

lazy import re

from .secret_names import CERTAIN, HINT, NOTHING, strength
from .secret_values import MARK, is_jumble, is_random, is_wordy, pattern
lazy from .secret_values import Span

# A value is judged by its start, so that a long line of names is not scanned once for each.
JUDGED = 200

# JSON inside JSON has backslashes before its quotes.
_QUOTE = r"""\\{0,7}+ (?: \"\"\" | ''' | ["'`] )"""
# What leads from the end of a name to its value. The stars are Markdown's.
LINK = rf"""
    (?: {_QUOTE} \]? | \] )? \*{{0,2}}
    (?: (?P<paired> (?: [ \t]*+ ,? [ \t]*+ | [ ]*+ [,{{]? \n [^\n]{{0,60}}? )       # name: X, value: Y
                    ["']? \b(?i:value|default) (?:{_QUOTE})? [ ]*[:=][ ]* )
      | (?P<typed> (?: :[ ]*+ &?[A-Za-z][\w\[\]|' ]{{0,24}}? | [ ]string | \[\d*\] )  # name: str = "..."
                   [ ]?=[ ]* (?=[bru]?["'`]) )
      | (?P<operator> [ \t]*+ (?: [!=]==? | => | := | (?<=[A-Z\d]):- | \?= | \|\| | \?\? | = | :(?!:|//) )
                      (?:\*\*(?=[ ]))? [ \t]*+ )
      | (?P<comma> ,[ ]* (?={_QUOTE}) )
      | (?P<element> > )
      | (?P<space> [ \t]++ (?:is:?[ ])? ) )
"""
_OPENING = rf"(?: \[\]byte\( | [bruf@]? | (?:Secret\w{{0,8}}|String::from)\( ) (?P<quote>{_QUOTE})"
_BARE = r"""
    (?: [^\s"'`\\…\x1b&;,<]
      | \\(?![nrt"'\\\s]|u001|u0026)             # but not an escaped line end, quote or ampersand
      | ["'](?=\w)
      | <(?!/)
      | [&;,] (?! [\w.-]{1,40}[=:] | ["'\\] | &\s )   # but not before the next setting
    )*+
"""
# The start of what only seems to be a string, since it lies between the end of one and the start of the next.
_BETWEEN_STRINGS = r"""
    \s | \\n
  | [,;)\]}] (?: .*\s | .{0,7}$ | .*[(,:=]$ )                    # the next argument
  | [+.%]\s | \+[\w.()]+\+$ | \+[A-Za-z_.(]+$ | \.\w+\(          # an operator or a method
"""
_ENDS_LINE = r"""[ \t]* (?: \n | \\[nr] | \Z | [ \t]\# ) | \\*["'`]"""
_EXPRESSION = r"""
    (?P<sigil> [&*!@:(\[{]*+ ) [A-Za-z_$][\w$]*+
    (?P<attribute> (?: (?:\.|::|->|[?!]\.) [A-Za-z_$][\w$]*+ )++ )? (?P<bracket> [(\[{<] | !\( )?
"""
_WORDS_ONLY = r"(?: [A-Za-z_'/$-] | [^\0-\x7f] )+ [!?]?"
_SETTER_CALL = r"""(?i:env|set|put|add|get|define|header|property) \w{0,12} \( [ ]* \\*["']$"""
_SETTER_COMMAND = r"\b (?: ENV | setenv | setx | set(?:[ ]-\w+)? ) [ \t]+ $"
_NETRC = r"\b (?:login|machine) [ \t]+ \S+ (?: [ \t]+ | \n.{0,40} ) $"
_HELP_WORDS = (
    "flag",
    "option",
    "options",
    "argument",
    "to",
    "and",
    "or",
    "for",
    "with",
    "if",
    "when",
    "instead",
)


class Value:
    """The string or the bare word at a place in a text."""

    def __init__(self, source: str, place: int) -> None:
        opening = pattern(_OPENING).match(source, place)
        self._source = source
        self.quote = opening["quote"] if opening else ""
        self.start = opening.end() if opening else place
        end = self._end(self.start + JUDGED)
        self.text = source[self.start : end]
        self.after = source[end : end + 40]

    def span(self) -> Span:
        return self.start, self._end(len(self._source))

    def _end(self, limit: int) -> int:
        if self.quote:
            closing = self.quote.replace("\\", "\\\\")
            inside = self._read(rf"(?: (?!{closing}) (?: \\[^\n…] | [^\n…] ) )*+", limit)
            end = self.start + len(inside)
            # A quote that is not closed may well be the end of some other string.
            if end >= limit or self._source.startswith(self.quote, end):
                return end
        word = self._read(_BARE, limit)
        kept = word.rstrip(",;:)]}>")
        if not kept.endswith("..."):
            kept = kept.rstrip(",;.:)]}>")
        if word.startswith(MARK, max(len(kept) + 1 - len(MARK), 0)):
            kept += "]"
        return self.start + len(kept)

    def _read(self, source: str, limit: int) -> str:
        match = pattern(source).match(self._source, self.start, limit)
        return match[0] if match else ""


class Setting:
    """A secret's name, what follows it, and the text around the two."""

    def __init__(self, name: str, link: re.Match[str], value: Value) -> None:
        start = link.start() - len(name)
        self._name, self._link, self._value = name, link, value
        self._before = link.string[max(start - 120, 0) : start]
        self._ends_line = pattern(_ENDS_LINE).match(value.after) is not None

    def certainty(self) -> int:
        """How sure the syntax makes it that the value is a literal, and the name's own."""
        link = self._link
        if link["element"]:
            is_element = self._before.endswith(("<", ":")) and self._value.after.startswith("</")
            return CERTAIN if is_element else NOTHING
        if link["comma"]:
            is_flag = self._name.startswith("--") and not self._value.text.startswith("-")
            return CERTAIN if is_flag or pattern(_SETTER_CALL).search(self._before) else HINT
        if link["space"]:
            if self._is_argument():
                return CERTAIN
            return HINT if strength(self._name) > HINT and not _is_code(self._value.text) else NOTHING
        operator = link["operator"] or ": "
        if ":" in operator and (self._name == "PASS" or self._before.endswith("/")):
            return NOTHING  # A test's result, or a path.
        return self._quoted() if self._value.quote else self._bare(operator)

    def _quoted(self) -> int:
        # As in `"token=" + token + "&"`, and in `hide ? "password" : "plain"`.
        ends_a_string = pattern(_BETWEEN_STRINGS).match(self._value.text)
        is_a_choice = self._before.endswith(('? "', "? '"))
        return NOTHING if ends_a_string or is_a_choice else CERTAIN

    def _bare(self, operator: str) -> int:
        """Without quotes, a setting's value and a variable in code look much alike."""
        word, after = self._value.text, self._value.after
        if operator.strip(" \t*") not in ("=", ":", ":-", "?="):
            return NOTHING
        if (
            is_jumble(word)
            and not _names_a_secret(word)
            and not pattern(r"[a-z\d]\.[A-Za-z_]{3}").search(word)
        ):
            return CERTAIN
        if operator == ":-" or operator == "=" and self._is_in_shell_or_string():
            is_call = _is_code(word) and pattern(r".*[(\[] | (?:process|os|self|settings|config)\.").match(
                word
            )
            return NOTHING if is_call else CERTAIN
        if _is_code(word) or word.startswith(("(", "[", "{", "/", "\\", "^")):
            return NOTHING
        if word.isidentifier() and _names_a_secret(word) and after.startswith((",", ")", ";", " |", " =")):
            return NOTHING
        if pattern(_WORDS_ONLY).fullmatch(word):
            return CERTAIN if self._is_word_in_a_config(word, operator) else HINT
        return CERTAIN if self._ends_line or not word.isdigit() else NOTHING

    def _is_in_shell_or_string(self) -> bool:
        after = self._value.after
        if self._name.isupper() or self._name.startswith("-"):
            return not after.startswith((",", ")"))
        has_next = pattern(r"[&;] [\w ]+ = | [ ] \w+ =").match(after) is not None
        return has_next or self._before.endswith(("?", "&", ";", "export "))

    def _is_word_in_a_config(self, word: str, operator: str) -> bool:
        """Plain words are a secret only in a line of their own, as in YAML, ini and env files."""
        line = self._before.rpartition("\n")[2].rpartition("\\n")[2]
        starts_line = not pattern(r"(?: [A-Za-z,(*] | // | \# ) [ ]*$").search(line)
        if not (starts_line and self._ends_line) or self._name.startswith(("self.", "this.")):
            return False
        if operator == ":":
            return False
        if not word.isidentifier():
            return word.isascii()
        if operator == "=":
            return word.islower() and "_" not in word or not strength(word)
        return (
            word.isascii() and word.islower() and (":" in operator or "_" not in word and not strength(word))
        )

    def _is_argument(self) -> bool:
        """For a name and a value with only a space between them, as in most prose."""
        name, value, space = self._name, self._value, self._link["space"]
        is_word = pattern(r"[A-Za-z_.*'\[\]()/-]+ | \d{1,3}").fullmatch(value.text) is not None
        if value.text.startswith(("-", " ")):
            return False
        if "is" in space:
            return name.lower().endswith("password") and not is_word and not _is_code(value.text)
        if name.startswith("--"):
            # In a program's help, a flag is followed by its description or by a name for its value.
            is_help = len(space) > 1 or value.text.isupper() and is_wordy(value.text)
            return not is_help and value.text not in _HELP_WORDS
        if pattern(_SETTER_COMMAND).search(self._before):
            return not name.isalpha() and self._ends_line or name.isupper()
        if name.lower() not in ("password", "requirepass"):
            return False
        if value.quote:
            return name == "PASSWORD" or self._before.endswith("with ") and value.quote == "'"
        if pattern(_NETRC).search(self._before) and (self._ends_line or "machine " in self._before):
            return not is_word or "machine " in self._before
        return self._ends_line and not is_word and len(value.text) >= 6 and not _is_code(value.text)


def _names_a_secret(word: str) -> bool:
    """Such as newPassword2 or Ed25519PrivateKey."""
    return pattern(r"[Kk]ey | [Tt]oken | [Ss]ecret | [Pp]ass | [Aa]uth | [Cc]red").search(word) is not None


def _is_code(word: str) -> bool:
    """A call, an index, a generic type, an attribute or a reference."""
    match = pattern(_EXPRESSION).match(word)
    if not match or is_random(match[0]) and not (_names_a_secret(match[0]) and match["attribute"]):
        return False
    if match["bracket"]:
        may_be_generated = not match["attribute"] and not is_wordy(match[0])
        return not (may_be_generated and pattern(r"[^.]*\d[(\[{<] | .*[@\#%^]").match(word))
    if match.end() < len(word.rstrip("!?")):
        return False
    return bool(match["attribute"] or match["sigil"] and is_wordy(word))
