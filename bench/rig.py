"""What every case is given: programs, histories, and a fair way to take turns."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .history import homes
from .history.homes import History
from .process import Sample
from .programs import Home, Program
from .table import Row


@dataclass
class Rig:
    programs: dict[str, Program]
    scratch: Path
    data: Path
    seed: int
    runs: int
    real: Path | None = None

    @property
    def slow_runs(self) -> int:
        return max(1, self.runs // 5)

    def history(self, shape: str) -> History:
        return homes.load(self.data, shape, self.seed)

    def blank_history(self) -> History:
        return History(Path(tempfile.mkdtemp(dir=self.scratch)), self.seed)

    def homes(self, history: History, *peers: str) -> list[Home]:
        """Ours, then one for each of these peers that was given."""
        names = [name for name in ("turnfeed", *peers) if name in self.programs]
        return [Home(self.programs[name], history, self.scratch) for name in names]


type Case = Callable[[Rig], Iterator[Row]]


def interleave(
    contestants: Sequence[Home], runs: int, measure: Callable[[Home], Sample]
) -> dict[str, list[Sample]]:
    """Take turns, and alternate who goes first, so that the machine's other load falls on all alike."""
    samples: dict[str, list[Sample]] = {home.name: [] for home in contestants}
    for round_ in range(runs):
        for home in contestants[:: -1 if round_ % 2 else 1]:
            samples[home.name].append(measure(home))
    return samples
