"""Hosts that are killed in mid-turn, among hosts that work on and readers that are killed too."""

import random
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest

from tests.commands import start
from tests.faults.checks import size
from tests.hosts import Claude, Codex
from tests.presence import process, status_file, writer_lock
from tests.stores import runs
from tests.waiting import eventually
from turnfeed.feed import Feed
from turnfeed.receipts import health
from turnfeed.receipts.paths import store_home

ROUNDS = 3


def start_host(thread, hosts):
    if isinstance(thread, Codex):
        return hosts.enter_context(writer_lock(thread))
    host = hosts.enter_context(process())
    status_file(thread, host.pid)
    return host


def finish(thread):
    thread.answer("done")
    thread.stop()
    thread.summary() if isinstance(thread, Claude) else thread.event("task_complete")


def kill_among_readers(hosts, project, chance):
    readers = [start("import"), start("follow"), start("observer-read", "--project", project, "--json")]
    victims = [*hosts, *readers]
    for victim in chance.sample(victims, len(victims)):
        time.sleep(chance.uniform(0, 0.3))
        victim.kill()
    for victim in victims:
        victim.communicate()
        assert victim.returncode in (0, -9)


@pytest.mark.parametrize("attempt", range(size(1, 8)))
def test_each_killed_hosts_turn_ends_once_and_no_other_does(attempt, home, project):
    chance = random.Random(attempt)
    threads = [Claude(project, clock=time.time) for _ in range(3)]
    threads += [Codex(project, clock=time.time, cli_version="0.177.4") for _ in range(3)]
    expected, followed = defaultdict(list), defaultdict(list)

    def follow():
        for event in Feed().follow(from_start=True, wait=False, cursor_file=home / "place"):
            followed[event.run.thread].append((event.event, event.run.user))
        return followed

    # Each round resumes the threads that the one before has killed.
    for number in range(ROUNDS):
        prompt, doomed = f"turn {number}", chance.sample(threads, 3)
        survivors = [thread for thread in threads if thread not in doomed]
        with ExitStack() as stack:
            hosts = {thread: start_host(thread, stack) for thread in threads}
            for thread in threads:
                thread.ask(prompt)
            for thread in doomed:
                if has_answered := chance.random() < 0.5:
                    thread.answer("done")
                expected[thread.id].append(("completed" if has_answered else "interrupted", prompt))
            kill_among_readers([hosts[thread] for thread in doomed], project, chance)
            eventually(lambda: sum(map(len, follow().values())) >= sum(map(len, expected.values())))
            assert followed == expected
            assert {run.thread for run in runs() if run.status == "open"} == {each.id for each in survivors}
            for thread in survivors:
                finish(thread)
                expected[thread.id].append(("completed", prompt))
            assert follow() == expected
    assert len(runs()) == ROUNDS * len(threads)
    assert health.inspect(store_home()).problem is None
