"""The Redactor alone. Every secret is made up, and put together here so that no scanner flags this file."""

import base64
import json
import random
import re
import subprocess
import sys
import time
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnfeed.model.redact import CUT, GAP, MARK, Redactor
from turnfeed.model.text import sanitise

redactor = Redactor()


def made_up(length, seed=0):
    return base64.b64encode(random.Random(seed).randbytes(length * 2), b"Zq").decode()[:length]


LONG = made_up(40)
HEX = random.Random(1).randbytes(16).hex()
UUID = "7490bd3f-07fc-4352-9a80-89951c3f4677"
KEY_ID = "AKI" + "A" + made_up(16).upper()
JWT = "ey" + f"J{made_up(30)}.eyJ{made_up(900)}.{made_up(43)}"
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY_BODY = base64.encodebytes(random.Random(2).randbytes(1192)).decode().replace("\n", "")
KEY_LINES = re.findall(".{1,64}", KEY_BODY)


def fragments(secret, text, size=8):
    pieces = (secret[start : start + size] for start in range(max(len(secret) - size + 1, 1)))
    return [piece for piece in pieces if piece in text]


# Each has § where the secret goes.
ANY_VALUE = """
DB_PASSWORD=§
export GITHUB_TOKEN=§
export api_key=§
PGPASSWORD=§ psql -h db
docker run -e MYSQL_PWD=§ mysql
declare -x STRIPE_SECRET="§"
+SMTP_PASS='§'
-DB_PASSWORD_PROD=§
.env:12:SECRET_KEY_BASE=§
    12→JWT_SECRET=§
      - POSTGRES_PASSWORD=§
${DB_PASSWORD:-§}
ENV API_KEY §
set -gx API_TOKEN §
$env:API_KEY = "§"
{"password": "§", "user": "bob"}
{"clientSecret":"§"}
"{\\"apiKey\\": \\"§\\"}"
"A=1\\nAPI_KEY=§\\nB=2"
{"name": "DB_PASSWORD", "value": "§"}
  password: §
  password: § # rotated
  client-key-data: §
  api-key: '§'
- name: DB_PASSWORD⏎  value: §
password: |⏎  §⏎user: bob
password = §
spring.datasource.password=§
//registry.npmjs.org/:_authToken=§
secret_key = "§"
password: str = "§"
const apiKey: string = '§';
var password string = "§"
password := "§"
secret = []byte("§")
'password' => '§',
config["api_key"] = "§"
connect(user="bob", password="§")
if password == "§":
os.environ.setdefault("API_KEY", "§")
define('DB_PASSWORD', '§');
process.env.JWT_SECRET || "§"
requests.get(url, auth=("bob", "§"))
variable "db_password" {⏎  default = "§"
<password>§</password>
<db user="bob" password="§"/>
<add key="ApiKey" value="§" />
tool --password § --verbose
tool --password=§
tool --api-key "§"
["--password", "§"]
curl -s -u bob:§ https://example.com
curl \\⏎  --user 'bob:§' https://example.com
mysql -u root -p§ shop
sshpass -p § ssh host
docker login -u bob -p § registry.example
redis-cli -a § ping
> X-Api-Key: §
https://example.com/a?user=bob&password=§&page=2
Server=db;User Id=sa;Password=§;Encrypt=true
host=db user=bob password=§ dbname=shop
Driver={SQL};Uid=sa;Pwd=§;
postgres://bob:§@db.example/shop
redis://:§@cache
bob:§@tcp(db:3306)/shop
machine example.com login bob password §
machine example.com⏎  login bob⏎  password §
CREATE ROLE bob WITH PASSWORD '§';
CREATE USER bob IDENTIFIED BY '§';
alter user 'bob'@'%' identified with caching_sha2_password by '§';
const apiKey =⏎  "§";
API_KEY = (⏎    '§'⏎)
     7→password:⏎     8→  "§"
     7→password: >-⏎     8→  §
7	password: |⏎8	  §
Cookie: theme=dark; sessionid=§; lang=en
Set-Cookie: sid=§; Path=/; HttpOnly
curl -b 'session=§' https://example.com
"""
VALUE_WITH_A_DIGIT = """
    token: §
{"auths": {"registry.example": {"auth": "§"}}}
Authorization: Bearer §
curl -H "Authorization: Token §" https://example.com
{"Authorization": "Basic §"}
level=info token=§ msg=ok
{user: bob, password: §, port: 1}
**Password:** §
The password is §.
requirepass §
tool --token §
"""
MADE_UP_VALUE = """
MAILGUN_KEY=§
GITHUB_TOKEN_FOR_CI=§
session: §
SESSION_ID=§
https://maps.example/api?key=§&q=1
https://§@github.com/acme/shop.git
https://§:x-oauth-basic@github.com/acme/shop.git
https://a.blob.example/b?sv=1&sig=§
aws configure set aws_secret_access_key §
Cookie: _app=§
"""


def lines(text):
    return [line.replace("⏎", "\n") for line in text.strip("\n").split("\n")]


FORMS = [
    *((form, secret) for form in lines(ANY_VALUE) for secret in ("swordfish", "hunter2x", LONG)),
    *((form, secret) for form in lines(VALUE_WITH_A_DIGIT) for secret in ("hunter2x", UUID, LONG)),
    *((form, secret) for form in lines(MADE_UP_VALUE) for secret in (HEX, LONG)),
    *(("DB_PASSWORD=§", secret) for secret in ("p@ss&w0rd;x!", "k3j(x9#Lq", "$2b$12$" + LONG, "918273")),
    *(('password = "§"', secret) for secret in ("correct horse battery staple", 'it\\"s-9-me', LONG * 30)),
    *(("postgres://bob:§@db/shop", secret) for secret in ("ab/cd+9=", "12/abcd", "p@ss#9", "a:b?c9")),
    ("send Bearer § now", f"12|{LONG}"),
    *(
        (form, secret)
        for form in ("DB_PASSWORD=§", "password: §", '{"password": "§"}')
        for secret in ("paq(BT7e5ahQ3M", ")vQA9LQeBUOc9GB", "^R0G4yG!mAj&&IrqST", f"/{LONG}", f"+Zq9+{LONG}")
    ),
    ("https://bob:§@example.com/a@b", "ab/cd+9="),
    ("https://hooks.slack.com/services/§", f"T0123456789/B0123456789/{LONG[:24]}"),
    ("tls.key: §", base64.b64encode(f"{BEGIN}\n{KEY_BODY}".encode()).decode()),
    *(("use § here", start + LONG) for start in ("sk" + "-", "sk-" + "ant-", "gh" + "p_", "glp" + "at-")),
    *(("use § here", secret) for secret in (KEY_ID, JWT, "h" + "f_" + "Zq" * 17)),
]


@pytest.mark.parametrize(("form", "secret"), FORMS, ids=lambda text: text[:30])
def test_a_secret_goes_and_all_around_it_stays(form, secret):
    text = f"before\n{form}\nafter"
    expected = text.replace("§", MARK)
    assert redactor.whole(text.replace("§", secret)) == expected
    assert redactor.whole(expected) == expected


def test_no_part_of_a_secret_survives_a_cut():
    for form in lines(ANY_VALUE + VALUE_WITH_A_DIGIT + MADE_UP_VALUE):
        text = "x " * 60 + "\n" + form.replace("§", LONG) + "\n" + "y " * 60
        for limit in range(120, len(text), 7):
            for kept in (redactor.capped(text, limit), redactor.ends(text + "z" * 300, limit * 2)):
                assert fragments(LONG, kept, 4) == [], kept
            assert fragments(LONG, redactor.ends("z\n" * 300 + text, limit * 2), 4) == []


HARMLESS = f"""
http://localhost:3000?email=bob@example.com
https://example.com:8080/a@b and git@github.com:me/repo.git and ssh://git@host:22/x
http://localhost:${{PORT}}/users/@me and https://registry.example/@scope/name
docker://alpine:3.19@sha256:{HEX}{HEX}
docker://alpine:latest@sha256:{HEX}{HEX}
git switch sk-admin-dashboard-redesign
postgres://${{DB_USER}}:${{DB_PASSWORD}}@localhost/shop
postgres://user:password@host and mysql://%s:%s@%s and amqp://{{user}}:{{pw}}@host
API_KEY=$OPENAI_API_KEY
API_KEY=
API_KEY=⏎OTHER=value9
API_KEY=your-api-key-here
API_KEY=<your key>
API_KEY=sk-...
GITHUB_TOKEN=ghp_{"x" * 36}
PASSWORD=********
TOKEN=$(gh auth token)
token: ${{{{ secrets.GITHUB_TOKEN }}}}
password: "{{{{ vault_password }}}}"
password: !vault |
id-token: write
password = get_password()
password = args.password
password = os.environ["DB_PASSWORD"]
self.password = password
api_key = settings.API_KEY
connect(password=db_password, token=tok2)
APIKey: PostHogAPIKey,
const token = await fetchToken(user);
token := oauth2.Token{{}}
password: string;
password: str
password: Optional[str] = None
secret: SecretStr
private_key: PKCS7PrivateKeyTypes,
private_key = ed25519.Ed25519PrivateKey.from_private_bytes(data)
META_KEY = "io.modelcontextprotocol/subscriptionId"
Token: "#f8f8f2", user_pass = '%s:%s', token = r"[-!#$0-9a-z]+"
    "passwd:shell",
write([]byte("secret: "+theSecret), 0o644)
POSTHOG_API_KEY=phc_xxx
password: z.string().min(8),
token = "identifier"
{{"eos_token": "</s>", "next_page_token": "{LONG}"}}
ACCESS_TOKEN = "access_token"
{{"api_key": "OPENAI_API_KEY"}}
{{"password": "Password is required"}}
input("Password: ") or print("token=" + token + "&a=" + b)
type={{hidden ? "password" : "plain"}}
["password", "secret9", "token"]
credentials: 'include'
Password: must be at least 8 characters
Reset the password before you log in; the token expires.
  --password string   the password
  --api-key API_KEY
Use the --password flag, or docker login --password-stdin registry.example
Authorization: Bearer $TOKEN or Bearer <token>, with Bearer authentication_scheme_name
max_tokens: 4096
token_count = 123456
"input_tokens": 123456, "token": 123456
session_id: {UUID}
sessionID := "2026-01-14-{UUID}"
session = "test-session-123"
author: bob1985
commit {HEX}01234567 Author: Bob
PWD=/home/dev/project
OLDPWD=/home/dev
SSH_AUTH_SOCK=/tmp/ssh-{LONG[:12]}/agent.1
password_file: secrets/db9
private_key: ~/.ssh/id_ed25519
secretName: db-credentials-v2
A row is identified by 'rowid9'.
secret:⏎  "store9": vault
if not password:⏎    \"\"\"Needed9\"\"\"
cat: /etc/passwd: denied9
--- PASS: TestE2E_Rewind2 (0.00s)
key: linux-node-modules-{HEX}
public_key = "{LONG}"
mkdir -p build && docker run -u 1000:1000 --name mysql -p3306:3306 mysql
A key starts with {BEGIN} and⏎then has base64, as TestParsePrivateKeyFromEncodedBlock shows,⏎up to {END}.
-----BEGIN CERTIFICATE-----⏎{KEY_LINES[0]}⏎{KEY_LINES[1]}⏎-----END CERTIFICATE-----
"""


@pytest.mark.parametrize("text", lines(HARMLESS), ids=lambda text: text[:40])
def test_harmless_text_is_kept(text):
    assert redactor.whole(text) == text


@pytest.mark.parametrize("form", ["{id},{secret}", "{secret}\n{id}", 'Client("{id}", "{secret}")'])
@pytest.mark.parametrize("key_id", [KEY_ID, MARK])
def test_the_secret_beside_an_aws_key_id(form, key_id):
    text = form.format(id=key_id, secret=LONG[:20] + "/" + LONG[21:])
    assert redactor.whole(text) == form.format(id=MARK, secret=MARK)


@pytest.mark.parametrize("escape", ["\x1b", "\\u001b"])
def test_colour_codes_hide_nothing(escape):
    on, off = f"{escape}[01;31m{escape}[K", f"{escape}[m{escape}[K"
    assert redactor.whole(f"a {on}sk-{off}ant-{LONG} b") == f"a {on}{MARK} b"
    assert redactor.whole(f"{on}PASSWORD{off}=hunter2 b") == f"{on}PASSWORD{off}={MARK} b"


KEY_FORMS = [
    "§",
    "+§",
    "-§",
    "    §",
    "    12→§",
    "deploy/Keys/Production/Server/private.pem:12:§",
    "deploy/key.pem-12-§",
    "web-1  | 2026-01-01T10:00:00.123456789Z §",
    '    "§\\n" +',
    '{"log":"§\\n","stream":"stdout"}',
    "# §",
]


def key(form, body=KEY_LINES):
    return "\n".join(form.replace("§", line) for line in (BEGIN, *body, END))


@pytest.mark.parametrize("form", KEY_FORMS)
def test_a_private_key_keeps_its_lines_and_their_prefixes(form):
    body = [line.lstrip("+") for line in KEY_LINES]
    assert redactor.whole(key(form, body)) == key(form, [MARK] * len(body))


@pytest.mark.parametrize("separator", ["\\n", "\\\\n", " ", ""])
def test_a_private_key_on_one_line_gets_one_mark(separator):
    text = separator.join((BEGIN, *KEY_LINES, END))
    assert redactor.whole(text) == separator.join((BEGIN, MARK, END))


def test_a_private_key_with_headers_or_escaped_slashes():
    headers = ["Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{HEX.upper()}", ""]
    for text in (key("-§", headers + KEY_LINES), json.dumps(key("§")).replace("/", "\\/")):
        assert fragments(KEY_BODY, redactor.whole(text)) == []


@pytest.mark.parametrize("form", KEY_FORMS)
def test_no_line_of_a_private_key_survives_a_cut(form):
    filler = "some ordinary line\n" * 400
    whole = key(form)
    without_begin, without_end = whole.partition("\n")[2], whole.rpartition("\n")[0]
    for limit in range(100, 3000, 97):
        for text in (whole, without_begin):
            assert fragments(KEY_BODY, redactor.capped(f"{text}\n{filler}", limit)) == []
            assert fragments(KEY_BODY, redactor.ends(f"{text}\n{filler}", limit)) == []
        for text in (whole, without_end):
            assert fragments(KEY_BODY, redactor.ends(filler + text, limit)) == []


@pytest.mark.parametrize("form", KEY_FORMS)
@pytest.mark.parametrize("limit", [130, 200, 1000, 1013])
def test_the_key_lines_that_the_first_revision_left_are_removed(form, limit):
    stored = key(form).replace(BEGIN, MARK)[:limit] + CUT
    cleaned = redactor.whole(stored)
    assert fragments(KEY_BODY, cleaned) == []
    assert (cleaned.count("\n"), cleaned.endswith(CUT)) == (stored.count("\n"), True)


def test_part_of_a_first_key_line_that_the_first_revision_left_is_removed():
    assert redactor.whole(f"-{MARK}\n-{KEY_LINES[0][:50]}{CUT}") == f"-{MARK}\n-{MARK}{CUT}"


def test_both_ends_of_a_long_text_are_kept():
    text = "".join(f"line {number}\n" for number in range(10_000))
    assert redactor.ends(text, 2000) == text[:1000] + GAP + text[-1000:]
    assert redactor.ends(text[:2000], 2000) == text[:2000]
    assert redactor.capped(text, 2000) == text[:2000] + CUT


def test_a_text_that_fits_once_its_line_ends_are_settled_is_not_cut():
    assert redactor.capped("a\r\n" * 1000, 2000) == redactor.ends("a\r\n" * 1000, 2000) == "a\n" * 1000


def test_a_text_that_outgrows_the_limit_when_it_is_composed_is_cut():
    assert redactor.capped("\u0958" * 10, 10) == "\u0915\u093c" * 5 + CUT
    assert GAP in redactor.ends("\u0958" * 10, 10)


def test_line_ends_that_shrink_the_end_do_not_uncover_a_secret():
    for limit in range(3800, 4000, 13):
        text = "x\n" * 20_000 + f"password={LONG}" + "\r\n" * (limit // 4 - 10)
        assert fragments(LONG, redactor.ends(text, limit)) == []


def test_a_token_is_removed_though_it_starts_far_before_the_end_that_is_kept():
    assert redactor.ends("x\n" * 2000 + JWT + " done", 100).endswith(f"{GAP}{MARK} done")


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [
        ("password", "correct horse battery staple", MARK),
        ("apiKey", "swordfish", MARK),
        ("Authorization", f"Basic {LONG}", f"Basic {MARK}"),
        ("Cookie", f"theme=dark; sid={HEX}", f"theme=dark; sid={MARK}"),
        ("password", "${DB_PASSWORD}", "${DB_PASSWORD}"),
        ("session_id", UUID, UUID),
        ("key", "Enter", "Enter"),
        ("content", LONG, LONG),
    ],
)
def test_a_value_under_a_json_key(name, value, stored):
    assert redactor.named(name, value) == stored
    assert redactor.named(name, stored) == stored


def test_a_users_pattern_leaves_the_markers_alone():
    custom = Redactor((re.compile("[A-Z]{4,}|cut"),))
    text = f"ACME {MARK}{GAP}b{CUT}"
    assert custom.whole(text) == text.replace("ACME", MARK)


def test_a_users_pattern_is_found_across_both_cuts():
    custom = Redactor((re.compile("(?s)<<.*>>"),))
    assert custom.ends("a <<" + "b\n" * 20_000 + ">> c", 100) == f"a {MARK}{GAP}{MARK} c"


PIECES = st.sampled_from(
    [
        *(form.replace("§", secret) for form, secret in FORMS[::5] if len(secret) < 50),
        *lines(HARMLESS),
        *(BEGIN, END, *KEY_LINES[:2], KEY_ID, MARK, "password", "token", "abc", "\n", "\r\n", *" \"'=:\\,;@"),
    ]
)


@settings(deadline=None, database=None, derandomize=True, max_examples=500)
@given(st.lists(PIECES, max_size=12).map("".join), st.integers(20, 300))
def test_redacting_again_changes_nothing(text, limit):
    once = redactor.whole(text)
    assert redactor.whole(once) == once
    for shorten in (redactor.capped, redactor.ends):
        once = shorten(text, limit)
        assert shorten(once, limit) == redactor.whole(once) == once


REPEATED = [
    *("eyJ-", "sk-", "sk-or-a-", "Bearer ", "token=", "token=$", 'password="', "password ", "key", "a://b:"),
    *("://a@", "cookie=a;", "cookie:a=", "Cookie: a=b; ", " -u", "curl -u a:", "@tcp(", "\\", "\x1b[1m"),
    *("password: |\n ", BEGIN, f"{BEGIN}\n{KEY_LINES[0]}\n", MARK, f"{KEY_ID} ", "\u0301\u0316", "\u0f73"),
]


@pytest.mark.parametrize("piece", REPEATED, ids=lambda piece: ascii(piece[:12]))
def test_time_is_not_quadratic(piece):
    text = f"{BEGIN} @ {HEX} " + piece * (200_000 // len(piece))
    started = time.process_time()
    redactor.whole(text)
    assert time.process_time() - started < 5


@settings(deadline=None, database=None, derandomize=True)
@given(
    st.lists(st.text("\u0301\u0316\u0327\u0344\u0f73\u0f71\u0b47\u0b3e\u2260─", max_size=90)).map("é".join)
)
def test_long_runs_of_marks_are_composed_as_unicode_says(text):
    assert sanitise(text) == unicodedata.normalize("NFC", text)


def test_a_plain_prompt_compiles_no_pattern():
    script = """
import re
from turnfeed.model import text
re.compile = None
from turnfeed.model.redact import Redactor
print(Redactor().whole("Fix the failing test in src/app.py"))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("Fix the failing test in src/app.py\n", "")
