"""Many processes at once, and processes that die."""

import json
import random
import subprocess
import time

import pytest

from tests.commands import json_lines, start
from tests.faults.checks import assert_whole, size
from tests.hosts import Claude, Codex
from tests.wire import checked


def threads_in(home, count):
    threads = {}
    for number in range(count):
        (folder := home / f"project-{number}").mkdir()
        threads[(Claude, Codex, old_claude)[number % 3](folder)] = []
    return threads


def old_claude(folder):
    return Claude(folder, version="2.1.207")


def answer(thread, prompts, padding=0):
    prompts.append(f"turn {len(prompts)}")
    thread.ask(prompts[-1])
    if padding and isinstance(thread, Claude):
        thread.tool("Bash", {}, "x" * padding)
    thread.answer(f"re: {prompts[-1]}")


def close(thread):
    if isinstance(thread, Codex):
        thread.event("task_complete")
    elif thread.version != "2.1.207":
        thread.summary()


def start_hook(thread):
    hook = start("codex-hook" if isinstance(thread, Codex) else "process-turn", stdin=subprocess.PIPE)
    hook.stdin.write(json.dumps(thread.payload()))
    hook.stdin.close()
    hook.stdin = None
    return hook


@pytest.mark.parametrize("attempt", range(size(1, 10)))
def test_32_hooks_at_once_from_no_store(attempt, home):
    threads = threads_in(home, 8)
    for _ in range(2):
        for thread, prompts in threads.items():
            answer(thread, prompts)
        hooks = [start_hook(thread) for thread in [*threads] * 4]
        readers = [start("observer-read", "--project", thread.project, "--json") for thread in [*threads][:4]]
        for process in (*hooks, *readers, start("import")):
            output, errors = process.communicate()
            assert (process.returncode, errors) == (0, "")
            if process in readers:
                checked("observer-read", output)
        for thread in threads:
            close(thread)
    assert_whole(threads)


def test_sigkill_at_random_moments(home):
    chance, threads = random.Random(7), threads_in(home, 6)
    began = time.monotonic()
    for thread, prompts in threads.items():
        answer(thread, prompts)
        start_hook(thread).communicate()
        close(thread)
    lifetime = (time.monotonic() - began) / len(threads)
    killed, followed = 0, []
    while killed < size(60, 1000):
        thread = chance.choice([*threads])
        answer(thread, threads[thread], padding=chance.choice([0, 300_000]))
        victims = [
            start_hook(thread),
            start("observer-read", "--project", thread.project, "--json"),
            start("import"),
        ]
        for victim in chance.sample(victims, len(victims)):
            time.sleep(chance.uniform(0, lifetime))
            victim.kill()
        for victim in victims:
            victim.communicate()
            assert victim.returncode in (0, -9)
            killed += victim.returncode == -9
        close(thread)
        if chance.random() < 0.1:
            followed += json_lines("follow", "--from-start", "--cursor-file", "place", "--no-wait", "--json")
    for thread in threads:
        start_hook(thread).communicate()
    assert_whole(threads)
    followed += json_lines("follow", "--from-start", "--cursor-file", "place", "--no-wait", "--json")
    assert len({line["run"]["id"] for line in followed}) == len(followed) == sum(map(len, threads.values()))
