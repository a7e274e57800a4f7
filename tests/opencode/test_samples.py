"""What the real OpenCode wrote: read whole, and as it was written."""

import json
import random
from contextlib import closing
from functools import partial
from pathlib import Path

import apsw
import pytest

from tests import stores
from tests.commands import json_lines, turnfeed
from tests.opencode.database import Writer, events, expected, install
from turnfeed.hosts import host_named
from turnfeed.receipts.reading import feed
from turnfeed.receipts.sources import reader_of

LOGGED = ("acp", "endings", "undo_compact_fork")


def turns():
    return [run for run in stores.runs() if run.trigger != "compaction"]


def outline(runs):
    """An aborted request's tokens are never written."""
    return [
        (
            r.status,
            r.user,
            r.assistant,
            [c.name for c in r.tool_calls],
            r.usage.output_tokens if r.usage else 0,
        )
        for r in runs
    ]


def wanted(name):
    fields = ("status", "user", "assistant", "tool_calls", "output_tokens")
    return [tuple(run[field] for field in fields) for run in expected(name)]


def followed():
    events = json_lines("follow", "--from-start", "--no-wait", "--json")
    return [(event["event"], event["run"]["user"]) for event in events]


@pytest.mark.parametrize("name", [*LOGGED, "tools_subagent"])
def test_a_sample_gives_its_turns(name):
    install(name)
    assert outline(turns()) == wanted(name)


@pytest.fixture
def no_long_silence(monkeypatch):
    """The samples keep their recorded times, so by today's clock each turn has gone silent."""
    monkeypatch.setattr("turnfeed.hosts.parser.UNANSWERED_SILENCE_MS", 10**15)


@pytest.mark.usefixtures("no_long_silence")
@pytest.mark.parametrize("logs", [True, False], ids=["logged", "unlogged"])
@pytest.mark.parametrize("name", LOGGED)
def test_a_sample_read_after_every_write_gives_the_same_and_ends_no_turn_early(name, logs):
    ended = set()
    with closing(Writer(logs=logs)) as writer:
        for event in events(name):
            writer.apply(*event)
            ended |= {(r.status, r.user, r.assistant) for r in turns() if r.status != "open"}
        assert outline(turns()) == wanted(name)
    undone = {
        ("completed", user, answer) for status, user, answer, *_ in wanted(name) if status == "retracted"
    }
    assert ended == {run[:3] for run in wanted(name)} | undone
    assert sorted(followed()) == sorted(run[:2] for run in ended)


@pytest.mark.parametrize("cut", range(3, 141, 7))
def test_a_sample_first_read_at_any_point_gives_the_same(cut):
    with closing(Writer()) as writer:
        for number, event in enumerate(events("undo_compact_fork")):
            writer.apply(*event)
            if number == cut:
                turns()
        assert outline(turns()) == wanted("undo_compact_fork")


@pytest.mark.parametrize(
    "loss", ["DELETE FROM event", "DELETE FROM event WHERE seq < 44", "DROP TABLE event"]
)
def test_history_is_read_without_the_whole_log(loss):
    with closing(apsw.Connection(str(install("undo_compact_fork")))) as db:
        db.execute(loss)
    assert outline(turns()) == [run for run in wanted("undo_compact_fork") if run[0] != "retracted"]


def test_a_compaction_is_a_run_for_the_reports_alone_and_a_fork_counts_nothing_twice():
    install("undo_compact_fork")
    [compaction] = [run for run in stores.runs() if run.trigger == "compaction"]
    assert (compaction.status, compaction.assistant, compaction.usage.output_tokens) == ("completed", "", 353)
    assert ("completed", "") not in followed()
    assert len({run.thread for run in turns()}) == 2


def test_calls_changes_and_sub_agents():
    install("tools_subagent")
    renamed, _, delegated = turns()
    assert (renamed.host, renamed.project, renamed.title) == ("opencode", "/home/dev/project", "Mock title")
    assert renamed.thoughts == ("**Plan** read it",)
    assert [(c.kind, c.status, c.command, c.exit_code) for c in renamed.tool_calls] == [
        ("read", "completed", None, None),
        ("execute", "failed", "ls missing.txt", 2),
        ("edit", "completed", None, None),
        ("edit", "completed", None, None),
    ]
    assert all(call.started_at < call.completed_at for call in renamed.tool_calls)
    assert sorted((c.path, c.kind, c.diff.partition("@@\n")[2], c.exact) for c in renamed.changes) == [
        ("/home/dev/project/new.txt", "add", "+x\n", True),
        ("/home/dev/project/notes.txt", "update", " alpha\n-beta\n+gamma\n", True),
    ]
    assert tuple(renamed.usage) == (14054, 4228, 0, 712, 144)
    # OpenCode's own figure, from the same prices.
    assert renamed.cost_usd == pytest.approx(0.0051355 + 0.0076955 + 0.0102595 + 0.0128275)
    [child] = delegated.subagents
    assert (child.user, child.assistant, child.trigger) == ("Count the lines", "Two lines.", "subagent")
    assert [call.command for call in child.tool_calls] == ["wc -l notes.txt"]


def test_the_manual_shows_real_output():
    install("tools_subagent")
    page = (Path(__file__).parents[2] / "docs" / "opencode.md").read_text(encoding="utf-8")
    command, _, shown = page.partition("$ turnfeed ")[2].partition("```")[0].partition("\n")
    assert turnfeed(*command.split()).stdout == shown


def test_how_each_turn_ended():
    install("endings")
    runs = turns()
    assert [run.stop_reason for run in runs] == [None] * 5 + ["host_exited", None]
    assert [bool(run.error) for run in runs] == [False] * 3 + [True] + [False] * 3
    assert [run.usage_partial for run in runs] == [False, True] + [False] * 5
    assert [run.usage is None for run in runs] == [False, False, True, False, False, True, False]
    assert runs[2].tool_calls[0].status == "failed"


@pytest.mark.parametrize("seed", range(10))
def test_fields_of_the_wrong_type_make_nothing_fail(seed):
    choose = random.Random(seed)

    def spoiled(value):
        if choose.random() < 0.06:
            return choose.choice([None, True, -1, 1e300, "", "\ud800", [], [[]], {}, {"a": 1}])
        if isinstance(value, dict):
            return {key: spoiled(inner) for key, inner in value.items()}
        return list(map(spoiled, value)) if isinstance(value, list) else value

    parser = host_named("opencode").parser("thread", "")
    path = install("undo_compact_fork" if seed % 2 else "tools_subagent")
    with closing(apsw.Connection(str(path))) as db:
        for table in filter(partial(db.table_exists, None), ("message", "part", "event")):
            for id, data in db.execute(f"SELECT id, data FROM {table}").fetchall():
                update = f"UPDATE {table} SET data = ? WHERE id = ?"
                db.execute(update, [json.dumps(spoiled(json.loads(data))), id])
        threads = [thread for (thread,) in db.execute("SELECT id FROM session")]
    for thread in threads:
        with reader_of("opencode").open(f"{path}#{thread}") as records:
            assert feed(parser, records.read(2**30)) == 0
    assert stores.runs()
    assert json_lines("import", "--json")[0]["unread_files"] == 0
