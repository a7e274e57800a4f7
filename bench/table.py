"""Results, as rows of Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import median

from .process import Sample

type Row = dict[str, str]


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{0 if size > 1e7 else 1}f} MB"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def middle(samples: Sequence[Sample]) -> float:
    return median(sample.value for sample in samples)


def peak(samples: Sequence[Sample]) -> str:
    return megabytes(max(sample.peak_bytes for sample in samples))


def comparison(
    work: str, samples: dict[str, list[Sample]], goal: float = 0, note: str = "", of_a_core: bool = False
) -> Row:
    """Ours against its peers. The ratio is to the best of them."""
    figures = {name: middle(values) for name, values in samples.items()}
    cells = {
        name: f"{f'{figure:.3%} of a core' if of_a_core else duration(figure)}, {peak(samples[name])}"
        for name, figure in figures.items()
    }
    # A process that never woke has used no CPU at all.
    ours, own_cell = figures.pop("turnfeed") or 1e-9, cells.pop("turnfeed")
    ratio = min(figures.values(), default=0) / ours
    return {
        "Work": work,
        "turnfeed (median, peak memory)": own_cell,
        "Peer": "; ".join(f"{name} {cell}" for name, cell in cells.items()),
        "Ratio": "" if not ratio else f"{ratio:.1f}x" if ratio < 1000 else "over 1,000x",
        "Goal": f"{goal:g}x{verdict(ratio >= goal) if ratio else ''}" if goal else "",
        "Notes": note,
    }


def timing(subject: str, work: str, samples: Sequence[Sample]) -> Row:
    return {
        subject: work,
        "Median": duration(middle(samples)),
        "Peak memory": peak(samples),
        "Runs": str(len(samples)),
    }


def verdict(met: bool) -> str:
    return ", met" if met else ", **missed**"


class Printer:
    """Prints each row as it comes, and starts a new table where the columns change."""

    def __init__(self) -> None:
        self._columns: list[str] = []

    def add(self, row: Row) -> None:
        if list(row) != self._columns:
            self._columns = list(row)
            print(f"\n{_line(row)}\n{'|---' * len(row)}|")
        print(_line(row.values()), flush=True)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
