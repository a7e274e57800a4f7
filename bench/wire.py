"""Checked measurements of hooks, `observer-read` and `observer-wait`, which Throughline has too."""

import time
from collections.abc import Sequence
from random import Random

from .history.thread import Thread, digest
from .process import Process, Sample, expect
from .programs import Home
from .rig import interleave

SETTLE_SECONDS = 2
IDLE_SECONDS = 5


def read(home: Home, thread: Thread, **env: str) -> Sample:
    """A snapshot, which must hold the thread's newest turns."""
    sample = home.run("observer-read", "--project", thread.project, "--json", stdin=b"", **env)
    page = sample.json()
    expect(f"{home.name}'s read", page["status"], "snapshot")
    found, wanted = page["turns"], thread.turns[-10:]
    if home.name == "turnfeed":
        pairs = [(turn["user_sha256"], turn["assistant_sha256"]) for turn in found]
        expect("turnfeed's turns", pairs, [(digest(turn.user), turn.assistant_sha256) for turn in wanted])
    else:
        # Throughline words answers in its own way, and puts a Codex prompt on one line.
        prompts = [turn.user if thread.host == "claude" else " ".join(turn.user.split()) for turn in wanted]
        digests = [turn["user_sha256"] for turn in found]
        expect(f"{home.name}'s turns", len(digests), len(prompts))
        # To a Codex thread's first prompt it adds what Codex wrote of the environment.
        skipped = int(thread.host == "codex" and wanted[0] is thread.turns[0])
        expect(f"{home.name}'s prompts", digests[skipped:], list(map(digest, prompts[skipped:])))
    return sample


def catch_up(home: Home, thread: Thread) -> str:
    """Bring a reader up to date, as its program expects, and return its cursor."""
    if thread.host == "claude":
        home.hook(thread)
    elif home.name == "Throughline":
        home.run("codex-capture", "--codex-thread-id", thread.id, "--project", thread.project)
    return str(read(home, thread).json()["throughCursor"])


def stop(homes: Sequence[Home], thread: Thread) -> dict[str, Sample]:
    """Play one more turn, and time each program's Stop hook where the host would run it."""
    thread.answer()
    samples = {home.name: home.hook(thread) for home in homes}
    thread.close()
    for home in homes:
        # A reader that may write would cover for a hook that stored nothing.
        read(home, thread, TURNFEED_READ_ONLY="1")
    return samples


def wake(process: Process, thread: Thread) -> Sample:
    """The time from a turn's closing record to the first output of a process that waits for it."""
    thread.live = True
    time.sleep(SETTLE_SECONDS / 2)
    thread.answer()
    # A pause of any length, or a poller would always be caught at the same point of its cycle.
    _expect_silence(process, SETTLE_SECONDS / 2 + Random(thread.turn_id).uniform(0, 2))
    thread.close()
    start = time.perf_counter()
    expect(f"`{process.name}` woke", process.speaks_within(60), True)
    latency = time.perf_counter() - start
    sample = process.finish()
    return Sample(latency, sample.peak_bytes, sample.output)


def waits(homes: Sequence[Home], thread: Thread, runs: int, idle: bool = False) -> dict[str, list[Sample]]:
    """Wake-up latency, or with `idle` the share of a core that is used while nothing happens."""

    def measure(home: Home) -> Sample:
        cursor = catch_up(home, thread)
        with home.start(
            "observer-wait", "--project", thread.project, "--after-cursor", cursor, "--json"
        ) as wait:
            share = idle_share(wait) if idle else None
            sample = wake(wait, thread)
        expect(f"{home.name}'s wait", sample.json()["status"], "changed")
        expect(f"{home.name}'s cursor", sample.json()["throughCursor"], catch_up(home, thread))
        return sample if share is None else Sample(share, sample.peak_bytes)

    return interleave(homes, runs, measure)


def idle_share(process: Process) -> float:
    _expect_silence(process, SETTLE_SECONDS)
    before = process.cpu_seconds()
    expect("CPU time is readable in /proc", before > 0, True)
    _expect_silence(process, IDLE_SECONDS)
    return (process.cpu_seconds() - before) / IDLE_SECONDS


def _expect_silence(process: Process, seconds: float) -> None:
    if process.speaks_within(seconds):
        expect(f"`{process.name}` before any turn ended", process.finish().output, "no answer")
