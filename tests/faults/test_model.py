"""Interleaves what hosts and readers do, and compares the feed with a plain model of it."""

import io
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from tests.faults.checks import size
from tests.hosts import Claude, Codex
from tests.wire import schema
from turnfeed.cli.main import run
from turnfeed.feed import Feed
from turnfeed.receipts import config, health
from turnfeed.receipts.paths import store_home

WINDOW = 5
which = st.integers(0, 3)


class Thread:
    """`live` holds (prompt, rewind point) for each completed turn that has not been undone."""

    def __init__(self, file):
        self.file, self.live, self.events, self.working = file, [], [], None
        self.claude = isinstance(file, Claude)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(dir=os.environ["TMPDIR"])).resolve()
        os.environ["HOME"] = str(self.home)
        self.feed = Feed(self.home)
        self.threads = [Thread(host(self.home)) for host in (Claude, Codex) * 2]
        self.count, self.floor = 0, 0
        self.after, self.place = self.feed.read().through_cursor, (None, [])
        self.followed = {thread.file.id: [] for thread in self.threads}

    def teardown(self):
        self.follow()
        assert health.inspect(store_home()).problem is None
        shutil.rmtree(self.home)

    def hook(self, thread, **fields):
        stdin = io.TextIOWrapper(io.BytesIO(json.dumps(thread.file.payload(**fields)).encode()))
        with mock.patch.object(sys, "stdin", stdin):
            assert run(["process-turn" if thread.claude else "codex-hook"]) == 0

    @rule(index=which, blocked=st.booleans())
    def begin(self, index, blocked):
        thread = self.threads[index]
        if thread.working is None:
            thread.working = thread.file.tip if thread.claude else thread.file.ordinal, None
            thread.file.ask(f"prompt {len(thread.events)}")
            thread.working = (thread.working[0], f"prompt {len(thread.events)}")
        if blocked:
            thread.file.answer("draft")
            self.hook(thread)
            if thread.claude:
                thread.file.block()

    @rule(index=which, cut=st.integers(1, 60), hooked=st.booleans(), repeat=st.sampled_from([1, 1, 3]))
    def complete(self, index, cut, hooked, repeat):
        thread = self.threads[index]
        for _ in range(repeat):
            self.begin(index, False)
            self.count += 1
            thread.file.answer(str(self.count))
            if hooked or not thread.live:
                self.hook(thread)
            thread.file.summary() if thread.claude else thread.file.event("task_complete")
            # The closing record arrives in two writes, with a reader in between.
            data = thread.file.path.read_bytes()
            os.truncate(thread.file.path, len(data) - 1 - cut)
            assert str(self.count) not in [turn.assistant for turn in self.feed.read().turns]
            thread.file.append(data[-1 - cut :])
            thread.live.append((self.count, thread.working[0]))
            thread.events.append(("completed", str(self.count)))
            thread.working = None
            self.feed.read()
            newest = sorted(number for each in self.threads for number, _ in each.live)
            self.floor = newest[-WINDOW] if len(newest) >= WINDOW else 0

    @precondition(lambda self: any(thread.live for thread in self.threads))
    @rule(index=which, depth=st.integers(1, 3))
    def rewind(self, index, depth):
        thread = self.threads[index]
        if thread.working or len(thread.live) < depth:
            return
        undone, thread.live = thread.live[-depth:], thread.live[:-depth]
        thread.events += [("retracted", str(number)) for number, _ in undone]
        if thread.claude:
            thread.file.tip = undone[0][1]
            self.begin(index, False)
        else:
            thread.file = thread.file.revert(undone[0][1])

    @rule(limit=st.integers(1, 4), read_only=st.booleans())
    def read(self, limit, read_only):
        status, thread, turns = self.expected()
        assert self.feed.wait(self.after, timeout=0).status == (
            status
            if status == "resync_required"
            else "changed"
            if (thread, turns) != (self.place[0], [])
            else "timeout"
        )
        feed = Feed(self.home, read_only=read_only)
        pages = [feed.read(self.after, limit=limit)]
        while pages[-1].next_token:
            pages.append(
                feed.read(
                    self.after, through=pages[0].through_cursor, page_token=pages[-1].next_token, limit=limit
                )
            )
        for page in pages:
            schema("observer-read").validate(page.to_json())
        assert {page.status for page in pages} == {status}
        assert [int(turn.assistant) for page in pages for turn in page.turns] == turns
        if status == "resync_required":
            pages, thread = [feed.read()], self.parent()
        self.after, self.place = (
            pages[0].through_cursor,
            (thread, [n for n, _ in thread.live] if thread else []),
        )

    def parent(self):
        return max(
            (thread for thread in self.threads if thread.live), key=lambda t: t.live[-1][0], default=None
        )

    def expected(self):
        own, seen = self.place
        if own:
            live = [number for number, _ in own.live]
            unread = live[len(seen) :]
            if live[: len(seen)] != seen or (unread and unread[0] < self.floor):
                return "resync_required", None, []
            if unread or self.parent() is own:
                return "delta", own, unread
        parent = self.parent()
        turns = [number for number, _ in parent.live if number >= self.floor] if parent else []
        if own is None:
            return "delta", parent, turns
        return "thread_switched" if parent.claude == own.claude else "host_switched", parent, turns

    @rule()
    def follow(self):
        for event in Feed().follow(from_start=True, wait=False, cursor_file=self.home / "place"):
            self.followed[event.run.thread].append((event.event, event.run.assistant))
        assert self.followed == {thread.file.id: thread.events for thread in self.threads}


def test_the_feed_agrees_with_its_model(monkeypatch):
    monkeypatch.setattr(config, "MIN_HISTORY", WINDOW)
    # The rows' times are long ago, and a turn must not end merely because its answer is old.
    monkeypatch.setattr("turnfeed.receipts.endings.now", lambda: 0)
    options = {"max_examples": size(25, 600), "stateful_step_count": 30, "derandomize": size(True, False)}
    limits = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck), **options)
    run_state_machine_as_test(Machine, settings=limits)
