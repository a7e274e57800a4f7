"""`hosts` in the config, and what a follower gets of a host that the store has not read so far."""

import time

from tests.commands import turnfeed
from tests.feed.test_follow import backlog, live, now
from tests.hosts import Claude, Codex
from tests.stores import configure, outline, stored_bytes
from turnfeed.feed import Feed
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home


def test_only_the_listed_hosts_are_read(project):
    configure('hosts = ["claude"]')
    codex = Codex(project)
    codex.turn("left out", "1")
    assert Feed(project).read().turns == ()
    Claude(project).turn("listed", "2")
    assert outline() == [("completed", "listed", "2")]
    assert codex.id.encode() not in stored_bytes()
    configure("")
    assert len(outline()) == 2


def test_a_host_that_is_taken_off_the_list_keeps_its_runs_and_gets_no_more(project):
    claude = Claude(project)
    claude.turn("before", "1")
    claude.stop()
    configure("hosts = []")
    claude.turn("after", "2")
    assert claude.stop().stderr == ""
    assert [turn.user for turn in Feed(project).read().turns] == ["before"]
    assert outline() == [("completed", "before", "1")]


def test_a_host_that_turnfeed_does_not_read_is_refused():
    configure('hosts = ["claude", "gemeni"]')
    assert "hosts names 'gemeni', which is none of claude, codex" in turnfeed("usage", status=1).stderr


def test_what_a_host_did_while_it_was_left_out_is_history(project):
    configure('hosts = ["claude"]')
    after, codex = now(), live(Codex, project)
    codex.turn("while left out", "1")
    assert backlog("--after", after) == []
    configure("")
    codex.turn("news", "2")
    assert backlog("--after", after) == [("completed", "news")]
    assert len(backlog("--from-start")) == 2


def test_what_a_host_did_before_the_store_knew_of_it_is_history(project):
    after, codex = now(), live(Codex, project)
    codex.turn("before the upgrade", "1")
    live(Claude, project).turn("of a host that was read all along", "2")
    with open_store(store_home()) as store, store.writing():
        store.run("DELETE FROM meta WHERE key = 'news_from:codex'")
    time.sleep(0.002)
    assert backlog("--after", after) == [("completed", "of a host that was read all along")]
    codex.turn("news", "3")
    assert backlog("--after", after)[1:] == [("completed", "news")]
