"""The cases that have a goal: a ratio to a peer that does the same work on the same files."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from . import totals, wire
from .history.claude import Transcript
from .history.homes import folder_size
from .history.thread import Thread
from .process import Sample
from .programs import Home
from .rig import Case, Rig, interleave
from .table import Row, comparison, duration, megabytes, middle, verdict


def hook(rig: Rig, turns: int, goal: float, cold: bool = False) -> Iterator[Row]:
    history = rig.blank_history()
    homes = rig.homes(history, "Throughline")
    samples = defaultdict(list)
    runs = rig.slow_runs if cold else rig.runs
    for run in range(runs):
        # Every run adds a turn, so a thread is replaced before it is a tenth too long.
        if not run or cold or len(history.threads[-1].turns) >= turns * 1.1 - 1:
            thread = history.start(Transcript, project=run)
            thread.grow(turns - 1)
            for home in homes:
                home.empty() if cold else wire.catch_up(home, thread)
        for name, sample in wire.stop(homes[:: -1 if run % 2 else 1], thread).items():
            samples[name].append(sample)
    size = megabytes(sum(thread.size for thread in history.threads) / len(history.threads))
    note = "no store yet, so every turn is backfilled" if cold else "one new turn"
    yield comparison(f"{'First ' * cold}Stop hook, {turns} turns ({size})", samples, goal, note)


def read_one(rig: Rig) -> Iterator[Row]:
    history = rig.blank_history()
    thread, homes = history.start(Transcript), rig.homes(history, "Throughline")
    for _ in range(3):
        wire.stop(homes, thread)
    for home in homes:
        wire.read(home, thread)
    yield from _reads(rig, homes, thread, "`observer-read`, one thread", 1.5)


def read_many(rig: Rig) -> Iterator[Row]:
    history = rig.history("rollouts")
    thread, homes = history.current, rig.homes(history, "Throughline")
    for home in homes:
        wire.catch_up(home, thread)
    own = sum(other.project == thread.project for other in history.threads)
    work = f"`observer-read`, warm, among {len(history.threads):,} rollouts"
    yield from _reads(rig, homes, thread, work, 12, f"{megabytes(history.size)}; {own} are this project's")


def _reads(
    rig: Rig, homes: list[Home], thread: Thread, work: str, goal: float, note: str = ""
) -> Iterator[Row]:
    """Told where the store is, a reader need not import platformdirs."""
    yield comparison(work, interleave(homes, rig.runs, partial(wire.read, thread=thread)), goal, note)
    told = interleave(homes, rig.runs, lambda home: wire.read(home, thread, TURNFEED_HOME=home.store))
    yield comparison("The same, with `TURNFEED_HOME` set", told, goal)


def wait(rig: Rig, idle: bool) -> Iterator[Row]:
    history = rig.history("rollouts")
    runs = rig.slow_runs if idle else rig.runs
    samples = wire.waits(rig.homes(history, "Throughline"), history.current, runs, idle)
    work = (
        "CPU of an idle `observer-wait`" if idle else "`task_complete` written to `observer-wait` answering"
    )
    yield comparison(
        work, samples, 300 if idle else 100, f"{len(history.threads):,} rollouts", of_a_core=idle
    )


def polling(rig: Rig) -> Iterator[Row]:
    """As on macOS, where no event tells of a write."""
    history = rig.history("rollouts")
    [home] = rig.homes(history)
    home.env["TURNFEED_PORTABLE"] = "1"
    among = f"among {len(history.threads):,} rollouts, polling"
    wakes = wire.waits([home], history.current, rig.runs)
    slowest = max(sample.value for sample in wakes["turnfeed"])
    note = f"slowest {duration(slowest)}; within 100 ms{verdict(slowest < 0.1)}"
    yield comparison(f"`observer-wait` wakes, {among}", wakes, note=note)
    shares = wire.waits([home], history.current, rig.slow_runs, idle=True)
    note = f"under 1%{verdict(middle(shares['turnfeed']) < 0.01)}"
    yield comparison(f"CPU of an idle `observer-wait`, {among}", shares, note=note, of_a_core=True)


def first_import(rig: Rig) -> Iterator[Row]:
    history = rig.history("usual")
    source, stores, reports = history.size, {}, {}

    def measure(home: Home) -> Sample:
        home.empty()
        sample = import_all(home)
        stores[home.name] = folder_size(home.path)
        # A report catches up by itself, so its time is shown: work that an import put off would land there.
        reports[home.name] = totals.usage(home, history).value
        return sample

    samples = interleave(rig.homes(history, "agentsview"), rig.slow_runs, measure)
    lean = max(sample.peak_bytes for sample in samples["turnfeed"]) < 200e6
    notes = [
        f"under 200 MB of memory{verdict(lean)}",
        f"store under 25% of the source{verdict(stores['turnfeed'] < source / 4)}",
        *(
            f"{name} stores {megabytes(size)} ({size / source:.0%}), first report {duration(reports[name])}"
            for name, size in stores.items()
        ),
    ]
    work = (
        f"First `import` of {len(history.threads)} threads, {len(history.turns):,} turns, {megabytes(source)}"
    )
    yield comparison(work, samples, 4, "; ".join(notes))


def usage(rig: Rig) -> Iterator[Row]:
    history = rig.history("usual")
    homes = rig.homes(history, "agentsview", "ccusage")
    for home in homes:
        if home.name != "ccusage":
            import_all(home)
        totals.usage(home, history)
    samples = interleave(homes, rig.runs, partial(totals.usage, history=history))
    yield comparison(f"`usage`, warm, {megabytes(history.size)}", samples, 4, "by day and model")


def prices(rig: Rig) -> Iterator[Row]:
    """Cost by model. `totals.usage` has shown that every program's tokens are the generated ones."""
    history = rig.history("usual")
    homes = rig.homes(history, "ccusage")
    dollars = {home.name: totals.by_model(home, totals.usage(home, history)).dollars for home in homes}
    for model in sorted(dollars["turnfeed"]):
        tokens = sum(count for (name, _), count in history.tokens.items() if name == model)
        costs = {name: _price(by_model[model]) for name, by_model in dollars.items()}
        yield {"Model": model, "Tokens (all agree)": f"{tokens:,}", **costs}


def _price(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars else "no price"


def import_all(home: Home) -> Sample:
    return home.run("import" if home.name == "turnfeed" else "sync")


CASES: dict[str, Case] = {
    "hook-3": partial(hook, turns=3, goal=3),
    "hook-200": partial(hook, turns=200, goal=20),
    "hook-cold": partial(hook, turns=200, goal=0, cold=True),
    "read-one": read_one,
    "read-many": read_many,
    "wake": partial(wait, idle=False),
    "idle": partial(wait, idle=True),
    "polling": polling,
    "import": first_import,
    "usage": usage,
    "prices": prices,
}
