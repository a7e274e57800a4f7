"""Work follows the new bytes. These count the work, since a clock would say more about the machine."""

import io
import json
import os
import shutil
import sys
import time

import pytest

from tests.commands import turnfeed
from tests.hosts import Claude, Codex
from tests.stores import configure, database, runs
from tests.wire import read, served
from turnfeed.cli.main import run as command
from turnfeed.hooks import capture
from turnfeed.receipts import reading
from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.receipts.store import Store


def hook(thread, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(thread.payload()).encode())))
    return command(["process-turn" if isinstance(thread, Claude) else "codex-hook"])


@pytest.mark.parametrize("version", ["2.1.358", "2.1.207", None])
def test_a_hook_that_is_out_of_time_binds_and_leaves_the_backlog(version, project, monkeypatch):
    thread = Claude(project, version=version, clock=time.time) if version else Codex(project, clock=time.time)
    for number in range(50):
        thread.turn(str(number), "ok")
    thread.ask("50")
    thread.answer("ok")
    with monkeypatch.context() as patch:
        patch.setattr(capture, "_WORK_SECONDS", 0)
        patch.setattr(reading, "BATCH_BYTES", 2000)
        assert hook(thread, patch) == 0
    with open_store(store_home()) as store:
        assert store.value("SELECT count(*) FROM runs") < 10
    if version != "2.1.207":
        thread.summary() if version else thread.event("task_complete")
    assert served(project) == [(str(number), "ok") for number in range(51)]


@pytest.mark.parametrize("host", [Claude, Codex])
@pytest.mark.parametrize("in_prompt", [True, False])
def test_a_hook_leaves_a_text_that_takes_too_long_to_redact(host, in_prompt, project, monkeypatch):
    monkeypatch.setattr(capture, "_WORK_SECONDS", 600)
    thread, long = host(project, clock=time.time), "word " * 300_000 + "end"
    thread.turn(*((long, "ok") if in_prompt else ("go", long)))
    assert hook(thread, monkeypatch) == 0
    with open_store(store_home()) as store:
        assert store.value("SELECT count(*) FROM runs") == 0
    thread.turn("next", "ok")
    assert read(project, limit=1)["turns"][0]["user"] == "next"
    assert [long in (run.user, run.assistant) for run in runs()] == [True, False]


def test_a_hook_leaves_queued_words_that_take_too_long_to_redact(project, monkeypatch):
    monkeypatch.setattr(capture, "_WORK_SECONDS", 600)
    claude = Claude(project, clock=time.time)
    claude.turn("one", "1")
    claude.append({"type": "queue-operation", "operation": "enqueue", "content": "word " * 300_000})
    assert hook(claude, monkeypatch) == 0
    with open_store(store_home()) as store:
        assert store.value("SELECT count(*) FROM held") == 0
        assert len(runs()) == 1
        assert store.value("SELECT count(*) FROM held") == 1


def statements(work, monkeypatch):
    """How many statements and listings of folders it takes."""
    count = 0

    def counting(function):
        def counted(*arguments):
            nonlocal count
            result = function(*arguments)
            count += 1 + (len(result) if isinstance(result, list) else 0)
            return result

        return counted

    with monkeypatch.context() as patch:
        patch.setattr(Store, "rows", counting(Store.rows))
        patch.setattr(os, "listdir", counting(os.listdir))
        work()
    return count


def catch_up():
    with open_store(store_home()) as store:
        CatchUp(store).machine()


def test_a_clean_up_of_many_folders_costs_in_proportion(home, monkeypatch):
    costs = []
    for size in (10, 100):
        shutil.rmtree(home / ".claude", ignore_errors=True)
        shutil.rmtree(store_home(), ignore_errors=True)
        threads = [Claude(home / str(number)) for number in range(size)]
        for thread in threads:
            thread.turn("one", "1")
        catch_up()
        for thread in threads:
            thread.path.unlink()
        costs.append(statements(catch_up, monkeypatch))
    assert costs[1] < 11 * costs[0]


def test_many_sub_agents_cost_in_proportion(project, monkeypatch):
    monkeypatch.setattr(capture, "_WORK_SECONDS", 600)
    costs = []
    for size in (10, 100):
        claude = Claude(project)
        claude.turn("delegate", "ok")
        for number in range(size):
            agent = Claude(project, claude.id)
            agent.prompt_id, agent.path = (
                claude.prompt_id,
                claude.path.with_suffix("") / f"subagents/agent-{number}.jsonl",
            )
            agent.path.parent.mkdir(parents=True, exist_ok=True)
            agent.user("count", isSidechain=True)
            agent.answer("3", isSidechain=True)
        costs.append(statements(lambda claude=claude: hook(claude, monkeypatch), monkeypatch))
    assert costs[1] < 11 * costs[0]
    assert [run.usage.output_tokens for run in runs()] == [55, 505]


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_step_of_an_open_turn_does_not_write_its_prompt_again(host, project):
    thread = host(project, clock=time.time)
    thread.ask(prompt := "word " * 200_000)
    with open_store(store_home()) as store:
        CatchUp(store).machine()
        store.scrub()
        for number in range(5):
            thread.answer(str(number))
            CatchUp(store).machine()
        assert os.path.getsize(f"{database()}-wal") < len(prompt) / 2
    assert [(run.user, run.assistant) for run in runs()] == [(prompt.strip(), "4")]


def test_excluded_history_is_not_new_again_and_again(project):
    configure(f'exclude = ["{project}"]')
    Codex(project).turn("one", "1")
    turnfeed("import")
    with open_store(store_home()) as store:
        assert CatchUp(store).survey() == {}
