"""Every command and library call on one history, without peers, to find what grows with its size."""

import csv
import io
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from . import totals, wire
from .history.claude import Transcript
from .history.codex import Rollout
from .history.homes import SHAPES, History, folder_size
from .history.script import Tokens
from .history.thread import NEEDLES, digest
from .process import Sample, expect
from .programs import Program
from .rig import Case, Rig
from .table import Row, megabytes, timing

type Timings = Iterator[tuple[str, list[Sample]]]
# Repeating slow work adds little: its noise is small beside its length.
BUDGET_SECONDS = 3


class Survey:
    def __init__(self, rig: Rig, history: History) -> None:
        self.rig, self.history, self.thread = rig, history, history.current
        [self.home] = rig.homes(history)

    def repeat(self, measure: Callable[[], Sample]) -> list[Sample]:
        samples: list[Sample] = []
        deadline = time.monotonic() + BUDGET_SECONDS
        while not samples or (len(samples) < self.rig.runs and time.monotonic() < deadline):
            samples.append(replace(measure(), output=b""))
        return samples

    def time(
        self, command: str, answer: Callable[[Sample], object], wanted: object, **values: object
    ) -> Timings:
        """`values` fill the words in capitals, which keeps paths and ids out of the table."""

        def measure() -> Sample:
            sample = self.home.run(*(values.get(word, word) for word in command.split()))
            expect(f"`{command}`", answer(sample), wanted)
            return sample

        yield f"`{command}`", self.repeat(measure)

    def first_contact(self) -> Timings:
        home, thread = self.home, self.thread
        if thread.host == "claude":
            yield "First Stop hook, no store", [home.hook(thread)]
        yield "First `observer-read` of a project", [wire.read(home, thread)]
        home.empty()
        sample = home.run("import")
        yield f"First `import` (store: {megabytes(folder_size(home.path))})", [sample]
        yield "First `usage` after it", [totals.usage(home, self.history)]
        yield "`import`, nothing new", self.repeat(partial(home.run, "import"))

    def reports(self) -> Timings:
        turns = self.history.turns
        newest = self.history.newest.turns[-1]
        yield from self.time("log", lambda s: bool(s.output), True)
        yield from self.time("log --limit 20 --json", lambda s: _answers(s)[0], newest.assistant_sha256)
        path = min(path for turn in turns for path in turn.edited)
        # A sub-agent's edit may count for its parent, so more runs than these may be found.
        editors = {turn.assistant_sha256 for turn in turns if path in turn.edited}
        command = "log --file PATH --limit 100000 --json"
        yield from self.time(command, lambda s: editors - set(_answers(s)), set(), PATH=path)
        run = self.home.run("log", "--limit", 1, "--json").json()["id"]
        yield from self.time("show ID", lambda s: run[:8].encode() in s.output, True, ID=run[:12])
        yield from self.time("show ID --json", lambda s: s.json()["user"], newest.user, ID=run[:12])
        for word in NEEDLES:
            hits = sum(word in turn.user for turn in turns)
            yield from self.time(f"search {word} --limit 20 --json", _lines, min(hits, 20))
        yield from self.time("search the --limit 20 --json", _lines, 20)
        yield from self.time("search the object", lambda s: b"object" in s.output.lower(), True)
        tokens = sum(self.history.tokens.values())
        for keys in ("day", "project,branch", "thread", "month,host,model"):
            yield from self.time(f"usage --by {keys} --json", _tokens, tokens)
        yield from self.time("usage --by model", lambda s: self.thread.model.encode() in s.output, True)

    def streams(self) -> Timings:
        turns = self.history.turns
        answers = sorted(turn.assistant_sha256 for turn in turns)
        yield from self.time("export --format jsonl", lambda s: sorted(_answers(s)), answers)
        yield from self.time("export --format csv", _csv_rows, len(turns))
        needles = sum(NEEDLES[0] in turn.user for turn in turns)
        yield from self.time(
            "export --format markdown", lambda s: s.output.count(NEEDLES[0].encode()), needles
        )
        yield from self.time("follow --from-start --no-wait --json", lambda s: sorted(_answers(s)), answers)

    def live(self) -> Timings:
        home, thread = self.home, self.thread
        wire.catch_up(home, thread)
        yield "`observer-read`, warm", self.repeat(partial(wire.read, home, thread))
        thread.live = True
        yield f"Stop hook ({thread.host})", self.repeat(lambda: wire.stop([home], thread)[home.name])
        yield (
            "`observer-wait`, closing record to answer",
            wire.waits([home], thread, self.rig.slow_runs)[home.name],
        )
        yield "`follow`, closing record to event", [self._follow() for _ in range(self.rig.slow_runs)]

    def library(self) -> Timings:
        executable = Path(self.home.program.command[0]).resolve()
        script = [str(executable.with_name("python")), "-I", str(Path(__file__).with_name("library.py"))]
        python = self.home.running(Program("python", script))
        wanted = {
            "read": self.thread.turns[-1].assistant_sha256,
            "wait": "timeout",
            "follow": len(self.history.turns),
        }
        for call, answer in wanted.items():
            sample = python.run(
                call, self.thread.project, self.rig.slow_runs if call == "follow" else self.rig.runs
            )
            expect(f"Feed.{call}", sample.json()["answer"], answer)
            yield (
                sample.json()["work"],
                [Sample(value, sample.peak_bytes) for value in sample.json()["seconds"]],
            )

    def upkeep(self) -> Timings:
        def doctor() -> Sample:
            # No hook is installed in this home, which is a finding, and exit status 1.
            with self.home.start("doctor", "--json") as process:
                sample = process.finish(statuses=(0, 1))
            store = {check["status"] for check in sample.json()["checks"] if check["subject"] == "store"}
            expect("doctor on the store", store - {"warning"}, {"ok"})
            return sample

        yield "`doctor --json`", self.repeat(doctor)
        left = len(self.history.turns) - 1
        run = self.home.run("log", "--limit", 1, "--json").json()["id"]
        yield "`forget --run`", [self.home.run("forget", "--run", run, "--yes")]
        expect("runs after forget", self._runs(), left)
        ends = sorted(thread.clock for thread in self.history.threads)
        day = datetime.fromtimestamp(ends[len(ends) // 2], UTC).date()
        old = self._runs("--until", day.fromordinal(day.toordinal() - 1))
        yield f"`prune`, {old:,} runs", [self.home.run("prune", "--before", day, "--yes")]
        expect("runs after prune", self._runs(), left - old)
        sample = self.home.run("forget", "--project", self.thread.project, "--yes")
        expect("runs of a forgotten project", self._runs("--project", self.thread.project), 0)
        yield "`forget --project`", [sample]

    def _runs(self, *filters: object) -> int:
        return _csv_rows(self.home.run("export", "--format", "csv", *filters))

    def _follow(self) -> Sample:
        cursor = self.home.run("follow", "--print-cursor").output.decode().strip()
        with self.home.start("follow", "--after", cursor, "--limit", 1, "--json") as process:
            sample = wire.wake(process, self.thread)
        expect("follow's event", _answers(sample), [self.thread.turns[-1].assistant_sha256])
        return sample


def _answers(sample: Sample) -> list[str]:
    return [digest(line.get("run", line)["assistant"]) for line in sample.json_lines()]


def _lines(sample: Sample) -> int:
    return sample.output.count(b"\n")


def _csv_rows(sample: Sample) -> int:
    return sum(1 for _ in csv.DictReader(io.StringIO(sample.output.decode(), newline="")))


def _tokens(sample: Sample) -> int:
    return sum(group[name] for group in sample.json()["groups"] for name in Tokens._fields)


def survey(rig: Rig, shape: str) -> Iterator[Row]:
    history = rig.history(shape)
    size = (
        f"{shape}: {len(history.threads):,} threads, {len(history.turns):,} turns, {megabytes(history.size)}"
    )
    parts = Survey(rig, history)
    for part in (parts.first_contact, parts.reports, parts.streams, parts.live, parts.library, parts.upkeep):
        for work, samples in part():
            yield timing(size, work, samples)


def thread_length(rig: Rig) -> Iterator[Row]:
    """A hook and a warm read should cost the same however long the thread is."""
    for kind in (Transcript, Rollout):
        for turns in (3, 2000):
            history = rig.blank_history()
            thread, [home] = history.start(kind), rig.homes(history)
            thread.grow(turns)
            wire.catch_up(home, thread)
            work = f"{kind.host}, {turns:,} turns"
            yield timing(
                "Thread length",
                f"`observer-read`, {work}",
                [wire.read(home, thread) for _ in range(rig.runs)],
            )
            hooks = [wire.stop([home], thread)[home.name] for _ in range(rig.runs)]
            yield timing("Thread length", f"Stop hook, {work}", hooks)


CASES: dict[str, Case] = {"length": thread_length} | {
    shape: partial(survey, shape=shape) for shape in SHAPES if shape != "rollouts"
}
