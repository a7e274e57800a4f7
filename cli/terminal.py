"""Tables on a terminal. One that is too wide gives up what matters least, and never wraps."""

import re
from collections.abc import Sequence
from datetime import date

from rich.bar import Bar
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from .tables import BAR_WIDTH, SPARE, clip, one_line

_GAP = 2
# Prose and names are cut to these widths before any column gives way, and to a date's only as a last resort.
_SHORT_PROSE, _SHORT_NAME, _LEAST_TEXT, _LEAST_BAR = 16, 13, 10, 4
_PROSE = ("PROMPT", "MATCH", "TITLE")
_COLUMN_STYLES = {"RUN": "yellow", "THREAD": "yellow", "WHEN": "dim", "PROJECT": "cyan", "EST. COST": "green"}
_STATE_STYLES = {
    **dict.fromkeys(("completed", "done"), "green"),
    **dict.fromkeys(("open", "working"), "blue"),
    **dict.fromkeys(("interrupted", "waiting"), "yellow"),
    **dict.fromkeys(("retracted", "idle"), "dim"),
    "failed": "red",
}


class _Column:
    def __init__(self, title: str, cells: list[str], *, is_numeric: bool, is_last: bool) -> None:
        self.title, self.heading, self.cells, self.is_numeric = title, title, cells, is_numeric
        self.is_prose = title in _PROSE or (is_last and not is_numeric)
        self.width = self.full_width()

    def full_width(self) -> int:
        return max(map(cell_len, (*self.heading.split("\n"), *self.cells)))

    def abbreviate(self) -> None:
        if self.is_numeric:
            self.cells = list(map(_rounded, self.cells))
            self.heading = self.title.replace(" ", "\n") if len(self.title) > len("EST. COST") else self.title
        else:
            self.cells = list(map(_short_time, self.cells))
        self.width = min(self.width, self.full_width())

    def text(self, row: int) -> Text:
        cell = self.cells[row]
        style = _STATE_STYLES.get(cell.partition(" ")[0], "") if self.title in ("STATUS", "STATE") else ""
        if cell.startswith(("/", "~")) and not self.is_prose:
            return Text(clip(cell[::-1], self.width)[::-1])  # It is the end of a path that tells.
        return Text(clip(cell, self.width), style)


def draw_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[str],
    spare: Sequence[str],
    bars: Sequence[float],
) -> None:
    console = Console()
    console.print(fitted_table(header, rows, console.width, numeric, spare, bars))


def fitted_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    width: int,
    numeric: Sequence[str] = (),
    spare: Sequence[str] = SPARE,
    bars: Sequence[float] = (),
) -> Table:
    """The arguments are those of `print_table`."""
    columns = [
        _Column(
            title,
            [one_line(row[n]) for row in rows],
            is_numeric=title in numeric,
            is_last=title == header[-1],
        )
        for n, title in enumerate(header)
    ]
    _fit(columns, width, spare)
    table = Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(
            Text(column.heading),
            justify="right" if column.is_numeric else "left",
            style=_COLUMN_STYLES.get(column.title, ""),
            no_wrap=True,
        )
    bar_width = min(width - _total(columns) - _GAP, BAR_WIDTH)
    for row in range(len(rows)):
        cells: list[RenderableType] = [column.text(row) for column in columns]
        if row < len(bars) and bar_width >= _LEAST_BAR:
            cells.append(Bar(1, 0, bars[row], width=bar_width, color="green"))
        table.add_row(*cells)
    return table


def _fit(columns: list[_Column], width: int, spare: Sequence[str]) -> None:
    for column in columns:
        if column.is_prose:
            column.width = min(column.width, _SHORT_PROSE)
    if _total(columns) > width:
        for column in columns:
            column.abbreviate()
    _cut([column for column in columns if not column.is_prose], _total(columns) - width, _SHORT_NAME)
    for title in spare:
        if _total(columns) > width:
            columns[:] = [column for column in columns if column.title != title]
    _cut(columns, _total(columns) - width, _LEAST_TEXT)
    while _total(columns) > width and len(columns) > 1:
        del columns[-2]  # The first and the last say the most.
    for column in sorted(columns, key=lambda column: not column.is_prose):
        if not column.is_numeric:
            column.width = min(column.full_width(), max(column.width + width - _total(columns), 1))


def _cut(columns: list[_Column], excess: int, least: int) -> None:
    """Take `excess` from the widest texts, as far as they have more than `least`."""
    for _ in range(excess):
        texts = [column for column in columns if not column.is_numeric and column.width > least]
        if not texts:
            return
        max(texts, key=lambda column: column.width).width -= 1


def _short_time(cell: str) -> str:
    """Without the year if it is this one, and else without the time of day."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d", cell):
        return cell
    return cell[5:] if cell.startswith(str(date.today().year)) else cell[:10]


def _total(columns: list[_Column]) -> int:
    return sum(column.width + _GAP for column in columns) - _GAP


def _rounded(cell: str) -> str:
    """12,345,678 as 12.3M."""
    if not re.fullmatch(r"\d{1,3}(,\d{3})+", cell) or (number := float(cell.replace(",", ""))) < 10_000:
        return cell
    for unit in "kMBT":  # noqa: B007
        if (number := float(f"{number / 1000:.3g}")) < 1000:
            break
    return f"{number:g}{unit}"
