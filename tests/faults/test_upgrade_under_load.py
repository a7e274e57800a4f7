"""An upgrade from the real 0.9.0 while both releases' processes run, and are killed."""

import random
import time

import pytest

from tests.commands import json_lines, start
from tests.faults.checks import assert_whole, size
from tests.faults.test_processes import answer, close, start_hook, threads_in
from tests.upgrade.conftest import old, old_source  # noqa: F401
from tests.waiting import PATIENCE
from tests.wire import pairs, read

FOLLOW = ("follow", "--from-start", "--cursor-file", "place", "--no-wait", "--json")


@pytest.mark.parametrize("attempt", range(size(1, 8)))
def test_no_turn_is_lost_or_repeated_across_an_upgrade(attempt, old, home):  # noqa: F811
    chance, threads = random.Random(attempt), threads_in(home, 3)
    for thread, prompts in threads.items():
        # With old times, silence would end a turn that a reader meets before its closing record.
        thread.clock = time.time
        answer(thread, prompts, padding=300_000)
        old.hook(thread)
        close(thread)
    cursors = {thread: old.read(thread.project)["throughCursor"] for thread in threads}
    began = time.monotonic()
    followed = old.json_lines(*FOLLOW)
    lifetime = time.monotonic() - began

    for _ in range(3):
        for thread, prompts in threads.items():
            answer(thread, prompts, padding=chance.choice([0, 300_000]))
        victims = [old.start("import"), start("import"), old.start("follow")]
        hooks = [start_hook(thread) for thread in threads]
        for victim in chance.sample(victims, len(victims)):
            time.sleep(chance.uniform(0, 2 * lifetime))
            victim.kill()
            assert "Traceback" not in victim.communicate()[1]
        for hook in hooks:
            assert (hook.communicate(timeout=PATIENCE)[1], hook.returncode) == ("", 0)
        for thread in threads:
            close(thread)

    followed += json_lines(*FOLLOW)
    assert len({line["run"]["id"] for line in followed}) == len(followed) == sum(map(len, threads.values()))
    for thread, prompts in threads.items():
        assert pairs(read(thread.project, cursors[thread])) == [(each, f"re: {each}") for each in prompts[1:]]
    assert_whole(threads)
