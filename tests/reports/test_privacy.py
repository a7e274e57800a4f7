import os
import pty
import re
import subprocess
import time

import pytest

from tests.commands import TURNFEED, json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.stores import configure, database, outline, runs, stored_bytes
from tests.waiting import eventually
from tests.wire import cursor, failure, pairs, read, served
from turnfeed.model.redact import MARK, Redactor
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home

BODY = "Zq9" * 16
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----"
SECRETS = [
    *(
        prefix + BODY
        for prefix in ("sk-", "sk-ant-api03-", "sk-proj-", "sk_live_", "ghp_", "github_pat_", "glpat-")
    ),
    *(prefix + BODY for prefix in ("AIza", "xoxb-", "hf_", "npm_", "pypi-AgE", "Authorization: Bearer ")),
    f"aws_secret_access_key = {BODY}",
    "AKIA" + "ZQ9" * 5 + "Z",
    f"eyJ{BODY}.eyJ{BODY * 20}.{BODY}",
    "postgres://admin:Zq9@Zq9!@db.example/x",
    "redis://:Zq9Zq9@cache",
    PEM,
    f"\x1b[01;31m\x1b[Ksk-{BODY}\x1b[m \x1b[32msk-{BODY} ?key%3Dsk-{BODY}",
    f'{{"Authorization": "Basic {BODY}"}}',
    PEM.replace("\n", "\\n"),
    PEM.partition("-----END")[0],
    "1\t" + PEM.replace("\n", "\n     2\t").partition("-----END")[0],
    f'{{"log":"key:\\nsk-{BODY}"}}',
]


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:16])
def test_a_secret_is_removed_wherever_a_cut_falls(secret):
    redactor = Redactor()
    assert MARK in redactor.whole(f"use {secret} here")
    assert redactor.whole(f"use {secret} here").endswith(" here")
    for limit in (*range(1, 120), 10_000):
        assert "zq" not in redactor.capped(f"use {secret} here", limit).lower()


@pytest.mark.parametrize(
    "text",
    [
        "task-queue-with-a-very-long-name-indeed and sk-learn-is-a-nickname-for-a-library",
        "https://example.com:8080/a@b and git@github.com:me/repo.git and ssh://git@host:22/x",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, Bearer authentication_scheme_name",
        "npm_config_registry, hf_hub_download, ASIA PACIFIC",
    ],
)
def test_harmless_text_is_kept(text):
    assert Redactor().whole(text) == text


def test_a_users_pattern_leaves_marks_alone():
    redactor = Redactor((re.compile("[A-Z]{4,}"),))
    assert redactor.whole(redactor.whole("an ACME key")) == f"an {MARK} key"


def test_secrets_are_redacted_from_everything_stored(project):
    configure("redact = ['acme-\\d+']")
    text = f"sk-{BODY} acme-12345"
    claude, codex = Claude(project, clock=time.time), Codex(project)
    claude.ask(text)
    claude.reply([{"type": "thinking", "thinking": text}, {"type": "text", "text": text}], "tool_use")
    claude.tool("Write", {"content": [{text: text}], "file_path": f"/{text}"}, "x" * 1990 + " " + text)
    claude.tool("TodoWrite", {"todos": [{"content": text}]}, "")
    claude.answer(text)
    claude.stop()
    codex.ask(text)
    codex.event("task_complete", error={"message": text})
    codex.turn("quiet", "ok")
    everything = turnfeed("export").stdout + stored_bytes().decode("latin-1")
    assert "Zq9" not in everything
    assert "12345" not in everything
    claude.summary()
    assert served(project) == [(f"{MARK} {MARK}",) * 2]


def test_a_new_pattern_changes_no_published_text_and_breaks_no_cursor(project):
    codex = Codex(project)
    codex.turn("acme one", "1")
    after = cursor(project)
    configure("redact = ['acme']")
    codex.path.write_bytes(b"\n" + codex.path.read_bytes())
    codex.turn("acme two", "2")
    assert pairs(read(project, after)) == [(f"{MARK} two", "2")]
    assert served(project)[0] == ("acme one", "1")


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf"])
def test_an_excluded_project_is_not_stored(prefix, home):
    (home / "顧客 A").mkdir()
    configure(prefix + '# mine\r\nexclude = ["~/顧客 A/"]\r\n'.encode())
    for host in (Claude, Codex):
        thread = host(home / "顧客 A/sub")
        thread.turn("confidential", "1")
        thread.stop()
    Codex(home / "顧客 AB").turn("kept", "1")
    assert outline() == [("completed", "kept", "1")]
    assert b"confidential" not in stored_bytes()


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("exlude = []", "exlude"),
        ("exclude = '/a'", "exclude"),
        ("exclude = ['relative']", "exclude"),
        ("redact = ['(']", "redact"),
        ('redact = ["\\bkey"]', "single quotes"),
        ("history_limit = 255", "history_limit"),
        ("history_limit = true", "history_limit"),
        ("[prices.m]\ninput = 1", 'prices."m".output'),
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", 'prices."gpt-5".5'),
        ("\nexclude = [", "config.toml"),
        ("exclude = []".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_in_the_config_is_named(config, named, project):
    configure(config)
    Codex(project).turn("private words", "1")
    assert named in turnfeed("log", status=1).stderr
    assert named in failure("observer-read", "--project", project, "--json")["message"]
    assert b"private words" not in stored_bytes()


def rebuild():
    database().write_bytes(b"damaged" * 1000)
    turnfeed("doctor", "--repair", status=None)


@pytest.mark.parametrize("host", [Claude, Codex])
@pytest.mark.parametrize("scope", ["project", "thread", "run", "before"])
def test_forgotten_text_is_gone_for_good(host, scope, home, project):
    thread = host(project)
    thread.turn("xyzzy " * 3000, "plugh")
    thread.stop()
    Codex(home / "other", clock=time.time).turn("kept", "1")
    turnfeed("import")
    value = {"project": project, "thread": thread.id, "run": runs()[0].id[:12], "before": "30d"}[scope]
    command = ("prune" if scope == "before" else "forget", f"--{scope}", value)
    assert turnfeed(*command, "--dry-run").stdout == "Would erase 1 run.\n"
    assert "--yes" in turnfeed(*command, status=1).stderr
    assert len(runs()) == 2
    # In a process of its own: reading the files here would drop an open connection's locks.
    with subprocess.Popen([TURNFEED, "follow", "--cursor-file", "place"]) as follower:
        eventually((home / "place").exists)
        turnfeed(*command, "--yes")
        left = stored_bytes()
        follower.kill()
    assert b"xyzzy" not in left
    assert b"plugh" not in left
    thread.path.write_bytes(b"\n" + thread.path.read_bytes())
    assert json_lines("search", "xyzzy", "--json") == []
    assert len(json_lines("search", "kept", "--json")) == 1
    thread.clock = time.time
    thread.turn("later", "2")
    after = cursor(project)
    rebuild()
    assert [user for _, user, _ in outline()] == ["kept", "later"]
    assert (served(project), cursor(project)) == ([("later", "2")], after)
    assert b"xyzzy" not in stored_bytes()


@pytest.mark.parametrize("replied", [False, True])
def test_forgetting_reaches_a_turn_that_is_still_open(project, replied):
    claude = Claude(project, clock=lambda: time.time() - 1)
    claude.ask("xyzzy")
    if replied:
        claude.tool("Bash", {}, "")
    turnfeed("forget", "--project", project, "--yes")
    assert (runs(), b"xyzzy" in stored_bytes()) == ([], False)
    claude.answer("plugh")
    claude.summary()
    assert (runs(), b"plugh" in stored_bytes()) == ([], False)


def test_a_reader_whose_next_turn_was_forgotten_must_resync(project):
    codex = Codex(project)
    cursors = []
    for user in ("one", "two", "three"):
        codex.turn(user, "ok")
        cursors.append(cursor(project))
    turnfeed("forget", "--run", runs()[1].id, "--yes")
    assert read(project, cursors[0])["status"] == "resync_required"
    assert pairs(read(project, cursors[1])) == [("three", "ok")]
    assert (served(project), read(project)["historyTruncated"]) == ([("one", "ok"), ("three", "ok")], True)


def test_forgetting_a_run_forgets_its_sub_agents(project):
    parent = Codex(project)
    parent.turn("delegate", "ok")
    child = Codex(project, source={"subagent": "review"}, session_id=parent.id)
    for number in range(2):
        child.turn_id = f"child {number}"
        child.event("task_started", root_turn_id=parent.turn_id)
        child.answer("xyzzy")
        child.event("task_complete")
        if number == 0:
            assert "2 runs" in turnfeed("forget", "--run", runs()[0].id, "--yes").stdout
    assert (runs(), b"xyzzy" in stored_bytes()) == ([], False)


def test_pruning_to_a_future_date_spares_turns_yet_to_come(project):
    turnfeed("prune", "--before", "2999-01-01", "--yes")
    Codex(project, clock=time.time).turn("later", "1")
    assert len(runs()) == 1


@pytest.mark.parametrize(("answer", "left"), [(b"\n", 1), (b"y\n", 0)])
def test_a_terminal_is_asked(project, answer, left):
    Codex(project).turn("one", "1")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    done = subprocess.run([TURNFEED, "forget", "--project", project], stdin=theirs, capture_output=True)
    os.close(ours)
    os.close(theirs)
    assert (b"Erase 1 run for good?" in done.stdout, done.returncode) == (True, left)
    with open_store(store_home()) as store:
        assert store.value("SELECT count(*) FROM texts") == left


def test_a_secret_known_only_by_its_arguments_name(project):
    claude = Claude(project)
    claude.ask("one")
    claude.tool(
        "mcp__aws__call", {"aws_secret_access_key": BODY, "headers": {"Authorization": f"Basic {BODY}"}}, ""
    )
    assert runs()[0].tool_calls[0].input == {
        "aws_secret_access_key": MARK,
        "headers": {"Authorization": f"Basic {MARK}"},
    }


def test_an_open_turns_error_is_redacted_in_its_checkpoint(project):
    codex = Codex(project, legacy=True)
    codex.ask("one")
    runs()
    codex.event("error", message=f"bad key sk-{BODY}")
    runs()
    assert b"Zq9" not in stored_bytes()


def test_a_fork_does_not_bring_in_an_excluded_projects_turns(home, project):
    configure('exclude = ["~/secret"]')
    original = Codex(home / "secret", legacy=True)
    original.turn("confidential", "1")
    fork = Codex(project, legacy=True, forked_from_id=original.id)
    copied = original.path.read_text().partition("\n")[2]
    fork.append(copied.replace('"response_id"', f'"thread_id": "{original.id}", "response_id"').encode())
    assert (runs(), b"confidential" in stored_bytes()) == ([], False)


def test_prune_reaches_old_input_that_never_became_a_turn(project):
    Claude(project).ask("<bash-input>mysql -pxyzzy</bash-input>")
    turnfeed("prune", "--before", "1d", "--yes")
    assert (runs(), b"xyzzy" in stored_bytes()) == ([], False)


def test_prune_spares_a_turn_that_is_still_at_work(project):
    codex = Codex(project)
    codex.ask("long job")
    codex.clock = time.time
    codex.answer("working")
    turnfeed("prune", "--before", "1h", "--yes")
    codex.answer("done")
    codex.event("task_complete")
    assert outline() == [("completed", "long job", "done")]


@pytest.mark.parametrize(
    ("arguments", "stored"),
    [
        ({"Authorization": ["Basic Zq9Zq9Zq9"]}, {"Authorization": [f"Basic {MARK}"]}),
        ({"name": "DB_PASSWORD", "value": "Zq9!x"}, {"name": "DB_PASSWORD", "value": MARK}),
        ({"Value": "Zq9!x", "Key": "api_key"}, {"Value": MARK, "Key": "api_key"}),
        (
            {"name": "db", "key": "DB_PASSWORD", "value": "Zq9!x"},
            {"name": "db", "key": "DB_PASSWORD", "value": MARK},
        ),
        (["--port", 5432, "--password", "Zq9!x"], ["--port", 5432, "--password", MARK]),
        ({"password": 481516}, {"password": MARK}),
        (["deploy", "--password", "Zq9 x", "now"], ["deploy", "--password", MARK, "now"]),
        (["curl", "-u", "bob:Zq9!x", "localhost"], ["curl", "-u", f"bob:{MARK}", "localhost"]),
        (["mysql", "-uroot", "-pZq9!x"], ["mysql", "-uroot", f"-p{MARK}"]),
        ({"name": "PORT", "value": "8080", "max_tokens": 4096}, None),
        (["grep", "-r", "password", "src2"], None),
        (["mkdir", "-p", "out1"], None),
    ],
    ids=str,
)
def test_a_secret_whose_name_is_in_another_part_of_a_tool_s_input(project, arguments, stored):
    claude = Claude(project)
    claude.ask("go")
    claude.tool("mcp__ops__call", {"with": arguments}, "done")
    assert runs()[0].tool_calls[0].input == {"with": stored or arguments}


@pytest.mark.parametrize("fork_comes", ["never", "before", "after"])
def test_the_tasks_that_a_forgotten_run_planned_go_with_it(project, fork_comes):
    claude = Claude(project)
    claude.ask("plan")
    claude.reply([{"type": "tool_use", "id": "t", "name": "TaskCreate", "input": {}}], "tool_use")
    result = [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]
    claude.user(result, toolUseResult={"task": {"id": "1", "subject": "xyzzy"}})
    claude.answer("planned")
    claude.summary()
    claude.turn("kept", "1")

    def fork():
        Claude(project).append(claude.path.read_bytes())

    if fork_comes == "before":
        fork()
    turnfeed("forget", "--run", runs()[0].id, "--yes")
    assert b"xyzzy" not in stored_bytes()
    if fork_comes == "after":
        fork()
    claude.path.write_bytes(b"\n" + claude.path.read_bytes())
    assert (len(runs()), b"xyzzy" in stored_bytes()) == (1, False)


def test_forgetting_a_run_spares_the_prompt_that_another_thread_got_meanwhile(project, home):
    began = time.time() - 30
    (home / "other").mkdir()
    other = Codex(home / "other", clock=lambda: began)
    other.ask("private")
    other.clock = lambda: began + 20
    other.answer("1")
    other.event("task_complete")
    codex = Codex(project, legacy=True, clock=lambda: began + 10)
    codex.event("user_message", message="unrelated")
    turnfeed("forget", "--run", runs()[0].id, "--yes")
    codex.clock = time.time
    codex.answer("2")
    assert [run.user for run in runs()] == ["unrelated"]


def test_a_run_that_was_indexed_and_then_went_on_is_forgotten_in_the_index_too(project):
    claude = Claude(project)
    claude.ask("xyzzy")
    assert len(json_lines("search", "xyzzy", "--json")) == 1
    claude.clock = time.time
    claude.tool("Bash", {}, "")
    [run] = runs()
    turnfeed("forget", "--run", run.id, "--yes")
    assert (run.status, b"xyzzy" in stored_bytes()) == ("open", False)


def test_a_title_goes_when_a_forgotten_turn_of_its_thread_turns_up(project):
    claude = Claude(project)
    claude.turn("old", "1")
    old = claude.path.read_bytes()
    claude.path.unlink()
    turnfeed("prune", "--before", "30d", "--yes")
    claude.clock = time.time
    claude.turn("new", "2")
    claude.append({"type": "ai-title", "aiTitle": "xyzzy"})
    assert "xyzzy" in turnfeed("threads").stdout
    claude.path.write_bytes(old + claude.path.read_bytes())
    assert "xyzzy" not in turnfeed("threads").stdout
