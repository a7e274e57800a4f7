"""The real Gemini's recorded chats give their expected turns, however they arrive."""

import json
import random
import shutil

import pytest

from tests.capture.test_samples import SAMPLES, each, expected
from tests.commands import turnfeed
from tests.gemini.chats import rest
from tests.stores import runs
from tests.test_docs import blocks
from turnfeed.feed import Feed
from turnfeed.hosts.gemini.parser import GeminiParser
from turnfeed.receipts import endings
from turnfeed.receipts.activity import failures
from turnfeed.receipts.paths import store_home

GEMINI = sorted((SAMPLES / "gemini").iterdir())


def chats(sample, home):
    """Lays out all but the chats. Returns where each of those goes, and its bytes."""
    found = {}
    for path in sorted(sample.rglob("*"), key=lambda path: (len(path.parts), path)):
        target = home / ".gemini" / path.relative_to(sample)
        if path.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            data = path.read_bytes().replace(b"/home/dev", bytes(home))
            found.update({target: data}) if path.suffix == ".jsonl" else target.write_bytes(data)
    return found


def lay_out(sample, home):
    for path, data in chats(sample, home).items():
        path.write_bytes(data)
        rest(path)


def check(sample, home):
    wanted = [run | run.get("files_show", {}) for run in expected(sample)["runs"]]
    assert [
        (run.status, run.user, run.assistant, [call.name for call in run.tool_calls], run.project)
        + (run.usage.output_tokens if run.usage else 0,)
        for run in runs()
    ] == [
        (run["status"], run["user"], run["assistant"], run["tool_calls"], str(home / "project"))
        + (run["output_tokens"],)
        for run in wanted
    ]
    assert not failures(store_home())
    return [run["status"] for run in wanted]


def events():
    return [event.event for event in Feed().follow(from_start=True, wait=False)]


@each(GEMINI)
def test_whole(sample, home, project):
    lay_out(sample, home)
    assert check(sample, home) == events()
    assert Feed(project).read().turns == ()


@each(GEMINI)
@pytest.mark.parametrize("cut", ["at every line", "at any byte"])
def test_no_cut_shows_a_false_ending(sample, cut, home, monkeypatch):
    # However slow this machine is, the writer has not paused.
    with monkeypatch.context() as busy:
        busy.setattr(endings, "QUIET_MS", 10**9)
        busy.setattr("turnfeed.hosts.parser.ANSWERED_SILENCE_MS", 10**15)
        busy.setattr("turnfeed.hosts.parser.UNANSWERED_SILENCE_MS", 10**15)
        files = chats(sample, home)
        for path, data in files.items():
            ends = [place + 1 for place, byte in enumerate(data) if byte == ord("\n")]
            if cut == "at any byte":
                ends = [*sorted(random.Random(1).sample(range(len(data)), 60)), len(data)]
            for start, end in zip([0, *ends], ends, strict=False):
                with path.open("ab") as file:
                    file.write(data[start:end])
                runs()
    for path in files:
        rest(path)
    assert check(sample, home) == events()


@each(GEMINI)
def test_a_copy_that_stalls_at_any_line_heals(sample, home):
    for path, data in chats(sample, home).items():
        for line in data.splitlines(keepends=True):
            with path.open("ab") as file:
                file.write(line)
            rest(path)
            runs()
    check(sample, home)


@each(GEMINI)
def test_a_second_copy_adds_nothing(sample, home):
    lay_out(sample, home)
    statuses = check(sample, home)
    shutil.copytree(home / ".gemini", home / "backup")
    turnfeed("import", home / "backup")
    assert check(sample, home) == statuses == events()


@each(GEMINI)
def test_the_saved_state_holds_no_text(sample, home):
    parser = GeminiParser("thread", "")
    words = {run[key] for run in expected(sample)["runs"] for key in ("user", "assistant")} - {""}
    for data in chats(sample, home).values():
        for line in data.splitlines():
            parser.feed(json.loads(line))
            saved = json.dumps(parser.save(), ensure_ascii=False)
            assert not [text for text in words if text in saved]


def spoilt(value):
    """Each version of a value that has something else in one place."""
    yield from (None, 1.5, "", [], {}, [[]], [{"text": {}}])
    for key in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        for other in spoilt(value[key]):
            yield value | {key: other} if type(value) is dict else [*value[:key], other, *value[key + 1 :]]


@each(GEMINI)
def test_no_field_of_another_type_breaks_the_parser(sample, home):
    for data in chats(sample, home).values():
        parser = GeminiParser("thread", "")
        for record in map(json.loads, data.splitlines()):
            saved = json.dumps(parser.save())
            for other in filter(lambda other: type(other) is dict, spoilt(record)):
                trial = GeminiParser("thread", "")
                trial.load(json.loads(saved))
                trial.feed(other)
                assert len(trial.open) <= 1
            parser.feed(record)


def test_calls_edits_thoughts_and_a_sub_agent(home):
    lay_out(SAMPLES / "gemini" / "tools_subagent", home)
    editing, _, delegating = runs()
    assert [(call.kind, call.status, call.command, call.exit_code) for call in editing.tool_calls] == [
        ("read", "completed", None, None),
        ("execute", "failed", "ls missing.txt", 2),
        ("edit", "completed", None, None),
        ("edit", "completed", None, None),
    ]
    assert editing.tool_calls[0].output == "alpha\nbeta\n"
    assert editing.tool_calls[1].completed_at == "2027-01-04T15:08:09.470Z"
    assert editing.thoughts == ("**Plan** read it",)
    assert {(change.path, change.kind, change.added, change.removed) for change in editing.changes} == {
        (str(home / "project" / "notes.txt"), "update", 1, 1),
        (str(home / "project" / "new.txt"), "add", 1, 0),
    }
    assert editing.usage.input_tokens == 1001 + 2004 + 3009 + 4016
    assert editing.models == ("gemini-2.5-pro",) and editing.cost_usd > 0
    [child] = delegating.subagents
    assert (child.status, child.user, child.assistant) == ("completed", "Count the lines", "Two lines.")
    assert (child.parent, child.trigger) == (delegating.id, "subagent")


def test_the_page_shows_real_output(home):
    lay_out(SAMPLES / "gemini" / "tools_subagent", home)
    [example] = blocks("docs/gemini.md", "console")
    command, _, shown = example.removeprefix("$ turnfeed ").partition("\n")
    assert turnfeed(*command.split()).stdout == shown
