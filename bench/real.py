"""Import and usage on a folder of real files, since generated ones flatter some peers and punish others."""

from collections.abc import Iterator

from . import totals
from .goals import import_all
from .history.homes import History
from .process import Sample, WrongAnswer
from .programs import Home
from .rig import Case, Rig, interleave
from .table import Row, comparison, megabytes


def real_files(rig: Rig) -> Iterator[Row]:
    """The right totals are not known here, so each program's are shown beside its time."""
    if rig.real is None:
        raise WrongAnswer("it needs --real")
    history = History(rig.real, rig.seed)
    size, homes = megabytes(history.size), rig.homes(history, "agentsview", "ccusage")

    def first_import(home: Home) -> Sample:
        home.empty()
        return import_all(home)

    importers = [home for home in homes if home.name != "ccusage"]
    samples = interleave(importers, rig.slow_runs, first_import)
    yield comparison(f"First `import` of real files, {size}", samples, 6)
    tokens = {home.name: totals.by_model(home, totals.report(home)).tokens.total() for home in homes}
    counted = "tokens: " + "; ".join(f"{name} {count:,}" for name, count in tokens.items())
    yield comparison(f"`usage`, warm, {size}", interleave(homes, rig.runs, totals.report), 4, counted)


CASES: dict[str, Case] = {"real": real_files}
