"""Secrets that are known by their own shape: services' tokens, and credentials in URLs."""

lazy from collections.abc import Iterator

from .secret_values import MARK, is_random, is_stand_in, is_wordy, pattern
lazy from .secret_values import Span

_TOKEN_MASK = bytes(chr(byte).isalnum() or chr(byte) in "_-" for byte in range(256))
SHORTEST_TOKEN = 20
_LONG_RUN = b"\1" * SHORTEST_TOKEN
_LEAD = 16
# A letter just before a token may end an escape: of JSON (\n), of a URL (%3D) or of a colour code.
_START = r"(?: (?<![A-Za-z\d]) | (?<=\\[nrt]) | (?<=%[\dA-F]{2}) | (?<=[\d\[][mK]) )"
_AWS_KEY_ID = r"A[KS]IA[A-Z\d]{16}(?![A-Za-z\d])"
_AWS_SECRET = r"(?:(?<![\w/+.\\-])|(?<=\\[nt])) [A-Za-z\d/+]{40} (?![\w/+=-])"
_AWS_REACH = 160

# Each is a literal, which is in or just before a long run of token characters, and the whole token.
_TOKENS = {
    "sk-": r"sk-(?: (?:ant|proj|svcacct|admin|or|lf)-[\w-]{16,} | [A-Za-z\d]{20}[\w-]* )",
    "k_live_": r"[sr]k_live_\w{16,}",
    "k_test_": r"[sr]k_test_\w{16,}",
    "whsec_": r"whsec_[A-Za-z\d+/=]{24,}",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z\d]{{30,}}" for kind in "pousr"},
    "github_pat_": r"github_pat_\w{22,}",
    **{f"gl{kind}-": rf"gl{kind}-[\w-]{{20,}}(?:\.[\w-]+)*" for kind in ("pat", "rt")},
    "glsa_": r"glsa_\w{32,}",
    "IA": _AWS_KEY_ID,
    "AIza": r"AIza[\w-]{30,}",
    "GOCSPX-": r"GOCSPX-[\w-]{20,}",
    "ya29.": r"ya29\.[\w.-]{20,}",
    "xox": r"xox[abceprs]-[\w-]{15,}",
    "xapp-": r"xapp-\d-[\w-]{15,}",
    "xai-": r"xai-[A-Za-z\d]{40,}",
    "gsk_": r"gsk_[A-Za-z\d]{40,}",
    "pplx-": r"pplx-[A-Za-z\d]{40,}",
    "hf_": r"hf_[A-Za-z\d]{30,}",
    "npm_": r"npm_[A-Za-z\d]{36,}",
    "pypi-": r"pypi-Ag[\w-]{30,}",
    "dckr_pat_": r"dckr_pat_[\w-]{20,}",
    "_v1_": r"do[opr]_v1_[a-f\d]{64}",
    "shpat_": r"shpat_[a-f\d]{32}",
    "hvs.": r"hvs\.[\w-]{24,}",
    "lin_api_": r"lin_api_\w{32,}",
    "ATATT": r"ATATT[\w=-]{40,}",
    "AGE-SECRET-KEY-": r"AGE-SECRET-KEY-1[A-Z\d]{50,}",
    "SG.": r"SG\.[\w-]{20,}\.[\w-]{20,}",
}
# In these the secret is the first group. A match without one steps over a run, so that it is scanned once.
_IN_CONTEXT = {
    "eyJ": _START
    + r"""(?: ( eyJ[\w-]{8,}+ (?: \.[\w-]{8,}+ (?:\.[\w-]*+)++
                                | \.eyJ[\w-]{8,}+
                                | \.?[\w-]*+\Z (?<=[\w.-]{200}) ) )   # the rest is past the cut
            | eyJ[\w-]*+ )""",
    "LS0tLS1CRUdJTi": r"""(LS0tLS1CRUdJTi[A-Za-z\d]{0,16}?            # a PEM private key in base64
                           (?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW) [A-Za-z\d+/]*=*)""",
    "/B": r"hooks\.slack\.com/services/([\w/]{20,})",
    "/webhooks/": r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})",
    "earer ": r"[Bb]earer[ ]((?:\d{1,12}\|)?[\w.~+/-]{20,}=*)",
    "sig=": r"[?&;]sig=([\w%+/-]{32,}=*)",
    "ignature=": r"-Signature=([\w%+/-]{24,}=*)",
}
_LITERALS = (*_TOKENS, *_IN_CONTEXT)
_FIRST_LETTERS = frozenset((*(literal[:3] for literal in _TOKENS), "sk_", "rk_", "AKI", "ASI", "eyJ"))

_URL_CREDENTIALS = r"""
    :(?:\\?/){2} (?P<user>[^\s/:"'`?\#<>]{0,256}+)
    (?: : (?P<password> [^\s/"]{0,256} | (?:(?!://)[^\s"'`<>,]){1,256}? ) @ (?!sha\d+:) (?=[\w\[$%{<(/…-]|\Z)
      | (?<=@) | (?=[/:?\s"'`]|\Z) )
"""
_PORT_AND_PATH = r"(?: \d* | [$%{<][^/]* | [A-Za-z_]*(?i:port) ) [/?\#,;'`)\]]"
_GO_DSN = r"""(?<![^\s"'`=]) [\w.-]{1,64}+ : ([^\s"'`]{1,128}?) @(?:tcp|unix)\("""


def long_runs(text: str, ascii_text: bytes) -> str:
    """The runs of characters that may be tokens, each with what leads up to it. Most text has none."""
    mask = ascii_text.translate(_TOKEN_MASK) + b"\0"
    runs, end = [], 0
    while (start := mask.find(_LONG_RUN, end)) >= 0:
        end = mask.find(0, start)
        run = text[start:end]
        # Most runs are names, and have no digit. A token may follow an escape's letter or a diff's sign.
        is_name = run.isalpha() or run.replace("_", "").replace("-", "").isalpha()
        if not is_name or run[:3] in _FIRST_LETTERS or run[1:4] in _FIRST_LETTERS:
            runs.append(text[max(start - _LEAD, 0) : end])
    return " ".join(runs)


def tokens(text: str, runs: str) -> list[Span]:
    spans = []
    for literal in filter(runs.__contains__, _LITERALS):
        source = _IN_CONTEXT.get(literal) or f"{_START}({_TOKENS[literal]})"
        spans += [match.span(1) for match in pattern(source).finditer(text) if _is_token(match[1])]
    return spans


def _is_token(found: str | None) -> bool:
    """A branch such as sk-admin-dashboard-redesign, or ghp_xxxx..., only starts like a token."""
    if not found or found.lower().endswith("xxxxxxxx"):
        return False
    parts = pattern(r"[-_./]").split(found[:200])
    is_phrase = len(parts) > 1 and all(map(pattern(r"[A-Z]?[a-z]{0,14}\d{0,6}|[A-Z]{1,14}").fullmatch, parts))
    return not is_phrase


def aws_secrets(text: str) -> Iterator[Span]:
    """AWS's secret has no prefix, but it comes with its key id, or with the mark that took the id's place."""
    for match in pattern(_AWS_SECRET).finditer(text):
        start, end = match.span()
        near = text[max(start - _AWS_REACH, 0) : end + _AWS_REACH]
        if MARK in near or pattern(_AWS_KEY_ID).search(near):
            if match[0] not in (match[0].lower(), match[0].upper()) and not is_wordy(match[0]):
                yield start, end


def url_credentials(text: str) -> Iterator[Span]:
    if pattern(r":\\?/").search(text):
        for match in pattern(_URL_CREDENTIALS).finditer(text):
            user, password = match["user"], match["password"]
            if password is None:
                user = user.rpartition("@")[0]
            elif _is_host_and_port(text[max(match.start() - 5, 0) : match.start()], user, password):
                continue
            elif not is_stand_in(password) and password != "x-oauth-basic":
                yield match.span("password")
                continue
            if len(user) >= 16 and is_random(user) and not is_stand_in(user):
                yield match.start("user"), match.start("user") + len(user)
    if pattern(r"@(?:tcp|unix)\(").search(text):
        yield from (match.span(1) for match in pattern(_GO_DSN).finditer(text) if _is_dsn_password(match[1]))


def _is_dsn_password(found: str) -> bool:
    return not found.startswith("//") and not is_stand_in(found)


def _is_host_and_port(scheme: str, user: str, password: str) -> bool:
    """As in http://localhost:3000?email=bob@example.com. A database's user is seldom named like a host."""
    if user.startswith("[") and user != MARK:
        return True
    may_be_host = scheme.endswith(("http", "https", "ws", "wss", "file")) or "." in user or "host" in user
    return may_be_host and pattern(_PORT_AND_PATH).match(password) is not None
