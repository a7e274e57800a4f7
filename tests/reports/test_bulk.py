"""A large catch-up: its helper processes, its quicker JSON, and the index that is built beside it."""

import os
import sys

import pytest

from tests.hosts import Claude, Codex
from tests.stores import runs
from tests.waiting import eventually
from turnfeed.cli.main import run as command
from turnfeed.feed import Feed
from turnfeed.model import bulk_json
from turnfeed.receipts import bulk
from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.runs import search


@pytest.fixture
def history(home, monkeypatch):
    monkeypatch.setattr(bulk, "_BYTES_A_PROCESS", 1)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    for number in range(12):
        (Claude, Codex)[number % 2](home / str(number % 3)).turn(str(number), "ok")
    return [str(number) for number in range(12)]


def test_helpers_take_what_the_first_process_has_no_time_for(history):
    done = []
    with open_store(store_home()) as store:
        threads = CatchUp(store).survey()

        def until_all_is_read():
            eventually(lambda: store.value("SELECT count(*) FROM events") == 12)

        bulk.catch_up_in_bulk(store, threads, done.append, 0, until_all_is_read)
        assert store.value("SELECT count(*) FROM events") == 12
    assert sum(done) == sum(threads.values())
    assert [run.user for run in runs()] == history


@pytest.mark.parametrize("script", ["exit 1", "echo; read parcel", "exec <&-; echo"])
def test_a_helper_that_dies_loses_nothing(script, history, home, monkeypatch):
    (helper := home / "helper").write_text(f"#!/bin/sh\n{script}\n")
    helper.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(helper))
    with open_store(store_home()) as store:
        bulk.catch_up_in_bulk(store, CatchUp(store).survey(), lambda _: None, 0)
        assert store.value("SELECT count(*) FROM events") == 12


@pytest.mark.parametrize("value", [["é", 1.5, None], {"half a pair": "\ud83d"}, [-(2**63)]], ids=ascii)
@pytest.mark.parametrize("written_after", [0, 2**30])
@pytest.mark.parametrize("read_after", [0, 2**30])
def test_either_json_library_reads_what_the_other_wrote(value, written_after, read_after, monkeypatch):
    monkeypatch.setattr(bulk_json, "_bytes_so_far", written_after)
    data = bulk_json.encode(value)
    monkeypatch.setattr(bulk_json, "_bytes_so_far", read_after)
    assert bulk_json.decode(data) == value


def test_a_run_that_is_forgotten_while_its_entry_is_made_stays_out_of_the_index(project, monkeypatch):
    claude = Claude(project)
    claude.turn("zeppelin", "ok")
    claude.turn("airship", "ok")
    forgotten, make_entry = [runs()[0].id], search._entry

    def forget_meanwhile(material):
        if forgotten:
            assert command(["forget", "--run", forgotten.pop(), "--yes"]) == 0
        return make_entry(material)

    monkeypatch.setattr(search, "_entry", forget_meanwhile)
    assert [run.user for run in Feed().search("airship")] == ["airship"]
    with open_store(store_home()) as store:
        assert store.column("SELECT rowid FROM search('zeppelin')") == []
