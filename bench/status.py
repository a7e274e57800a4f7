"""`status` and the live events of `follow`, beside a long history."""

import json
import os
import time
from collections.abc import Iterator
from random import Random

from .history.claude import Transcript
from .history.codex import Rollout
from .history.homes import History
from .history.thread import Thread
from .process import Process, Sample, expect
from .programs import Home
from .rig import Case, Rig, interleave
from .table import Row, comparison, duration, middle, verdict
from .wire import SETTLE_SECONDS, idle_share

_AGENTS = 4
_MAX_LATENCY = 0.25
_MAX_IDLE_SHARE = 0.005


class _Agent:
    """A Claude Code in the middle of a turn. The benchmark's own process stands in for the host's."""

    def __init__(self, history: History, number: int) -> None:
        self.thread = history.start(Transcript, number)
        self.thread.grow(5)
        self.thread.live = True
        self._file = history.root / ".claude/sessions" / f"{number}.json"
        self._file.parent.mkdir(exist_ok=True)
        self.work()

    def work(self) -> None:
        self.thread.answer()
        self.say("busy")

    def say(self, status: str) -> None:
        state = {"status": status, "waitingFor": "dialog open", "statusUpdatedAt": time.time_ns() // 10**6}
        own = {"pid": os.getpid(), "sessionId": self.thread.id, "cwd": str(self.thread.project)}
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps(own | state))
        draft.replace(self._file)


def status(rig: Rig, old_threads: int) -> Iterator[Row]:
    history = rig.blank_history()
    for number in range(old_threads):
        _write_old(history.start((Transcript, Rollout)[number % 2], number % 40))
    agents = [_Agent(history, number) for number in range(_AGENTS)]
    homes = rig.homes(history, "claude")
    ours, beside = homes[0], f"{_AGENTS} agents, {old_threads:,} old threads"
    ours.run("import")
    ours.run("status")
    time.sleep(SETTLE_SECONDS)

    def look(home: Home) -> Sample:
        if home is not ours:
            return home.run("agents", "--json")
        sample = home.run("status", "--json")
        expect("the states", [row["state"] for row in sample.json_lines()], ["working"] * _AGENTS)
        return sample

    def look_at_news(home: Home) -> Sample:
        agents[0].thread.close()
        agents[0].work()
        return look(home)

    yield comparison(f"`status --json`, {beside}", interleave(homes, rig.runs, look), 1)
    yield comparison("The same, with a new turn to read", interleave(homes, rig.runs, look_at_news), 1)
    for command in (("status", "--watch", "--json"), ("follow", "--events", "waiting", "--json")):
        yield _changes(rig, ours, command, agents[0], beside)


def _write_old(thread: Thread) -> None:
    thread.answer("An old prompt")
    thread.close()
    os.utime(thread.path, (thread.clock, thread.clock))


def _changes(rig: Rig, home: Home, command: tuple[str, ...], agent: _Agent, beside: str) -> Row:
    with home.start(*command) as process:
        _drain(process, SETTLE_SECONDS * 2)
        share = idle_share(process)
        samples = [_wait(process, agent, Random(run).uniform(0.2, 0.5)) for run in range(rig.runs)]
    slowest = max(sample.value for sample in samples)
    return {
        "Work": f"`{' '.join(command[:-1])}`, {beside}",
        "A wait shows after (median)": duration(middle(samples)),
        "Slowest": duration(slowest) + verdict(slowest < _MAX_LATENCY),
        "Idle": f"{share:.2%} of a core" + (verdict(share < _MAX_IDLE_SHARE) if "--watch" in command else ""),
    }


def _wait(process: Process, agent: _Agent, rest: float) -> Sample:
    agent.say("waiting")
    start = time.perf_counter()
    expect(f"`{process.name}` woke", process.speaks_within(60), True)
    sample = Sample(time.perf_counter() - start)
    expect("the wait", json.loads(process.read_line())["waiting_for"], "dialog")
    agent.say("busy")
    _drain(process, rest)
    return sample


def _drain(process: Process, seconds: float) -> None:
    while process.speaks_within(seconds):
        expect(f"`{process.name}` runs", bool(process.read_line()), True)


CASES: dict[str, Case] = {
    "status": lambda rig: status(rig, 0),
    "status-crowd": lambda rig: status(rig, 10_000),
}
