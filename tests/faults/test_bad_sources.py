"""One file or checkpoint that makes a parser fail stops nothing else, and doctor names it."""

import json
import time

import pytest

from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.stores import outline
from turnfeed.hosts.claude.parser import ClaudeParser
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home


def warnings(*options):
    checks = json.loads(turnfeed("doctor", "--json", *options, status=None).stdout)["checks"]
    return " ".join(check["message"] for check in checks if check["status"] == "warning")


@pytest.mark.parametrize("host", [Claude, Codex])
@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state[:40],
        lambda state: state.replace('"last_reply"', '"renamed"'),
        lambda state: state.replace('"stored":1', '"stored":"1"'),
        lambda state: json.dumps(json.loads(state) | {"turns": None, "replies": None}),
    ],
    ids=["cut", "renamed", "wrong type", "null"],
)
def test_a_checkpoint_that_cannot_be_used_costs_no_turn(host, damage, project):
    thread = host(project, clock=time.time)
    thread.turn("one", "1")
    thread.ask("two")
    turnfeed("import")
    with open_store(store_home()) as store:
        store.run("UPDATE checkpoints SET state = ?", damage(store.value("SELECT state FROM checkpoints")))
    thread.answer("2")
    thread.summary() if host is Claude else thread.event("task_complete")
    delivered = json_lines("follow", "--from-start", "--no-wait", "--json")
    assert [(event["run"]["user"], event["run"]["assistant"]) for event in delivered] == [
        ("one", "1"),
        ("two", "2"),
    ]
    assert f"{thread.path}: read again" in warnings()


def test_a_record_that_makes_the_parser_fail_is_passed_over(project, monkeypatch):
    claude, feed = Claude(project), ClaudeParser.feed
    monkeypatch.setattr(
        ClaudeParser, "feed", lambda self, record: feed(self, record) or 1 / ("poison" not in record)
    )
    for user in ("one", "two"):
        claude.append({"type": "new", "poison": "private words"})
        claude.turn(user, "ok")
        assert outline()[-1] == ("completed", user, "ok")
    assert f"{claude.path} (2)" in warnings()


def test_a_file_that_cannot_be_stored_is_set_aside_until_a_repair(project, monkeypatch):
    claude = Claude(project)
    claude.turn("private words", "1")
    Codex(project).turn("other", "2")
    monkeypatch.setattr(ClaudeParser, "save", lambda self: {}["private words"])
    assert outline() == [("completed", "other", "2")]
    assert f"{claude.path} (internal error: KeyError at" in warnings()
    assert "private words" not in warnings()
    assert "Erased 1 run" in turnfeed("forget", "--run", json_lines("log", "--json")[0]["id"], "--yes").stdout
    assert str(claude.path) not in warnings("--repair")
    assert [run["user"] for run in json_lines("log", "--json")] == ["private words"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            ".codex/sessions/rollout-2025-08-01-a.jsonl",
            '{"id": "a", "instructions": null}\n{"record_type": "state"}\n',
        ),
        (".codex/sessions/rollout-2025-04-01-a.json", '{\n  "session": {"id": "a"},\n  "items": []\n}\n'),
        (".claude/projects/a/b.jsonl", '{"role": "user", "content": "a format to come"}\n'),
    ],
)
def test_a_format_that_is_not_read_is_named(name, content, home):
    (home / name).parent.mkdir(parents=True)
    (home / name).write_text(content)
    assert json_lines("import", "--json")[0]["unread_files"] == 1
    assert str(home / name) in warnings()
