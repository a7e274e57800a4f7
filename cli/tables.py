"""Tables, and the short forms of values in them. A pipe gets plain text, and is spared rich's import."""

import ntpath
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import zip_longest
from unicodedata import combining, east_asian_width

from ..model.paths import is_windows_path
from ..model.run import AgentRun, ToolCall
from ..model.text import json_line, printable
lazy from .terminal import draw_table

_TELLING_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "description")
_LEAST_LAST_COLUMN = 24
BAR_WIDTH = 20
SPARE: tuple[str, ...] = ("TOKENS", "HOST", "BRANCH", "PROJECT", "EST. COST")


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    numeric: Sequence[str] = (),
    *,
    spare: Sequence[str] = SPARE,
    bars: Sequence[float] = (),
) -> None:
    """A narrow terminal goes without the `spare` columns, in that order.

    `bars`, each from 0 to 1, are drawn after the first rows.
    """
    if sys.stdout.isatty():
        draw_table(header, list(rows), numeric, spare, bars)
    elif bars:
        drawn = zip_longest(rows, map(_bar, bars), fillvalue="")
        _print_plain((*header, ""), [(*row, bar) for row, bar in drawn], numeric)
    else:
        _print_plain(header, rows, numeric)


def _bar(share: float) -> str:
    whole, eighths = divmod(round(share * BAR_WIDTH * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths]


def _print_plain(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[str]) -> None:
    table = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(_width(row[column]) for row in table) for column in range(len(header) - 1)]
    room = max(line_width() - sum(widths) - 2 * len(widths), _LEAST_LAST_COLUMN)
    for row in table:
        cells = []
        for title, cell, width in zip(header, row, widths, strict=False):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if title in numeric else cell + padding)
        print("  ".join([*cells, clip(row[-1], room)]).rstrip())


def run_cells(run: AgentRun) -> tuple[str, ...]:
    return (
        *(run.id[:10], local_time(run.completed_at or run.started_at), run.host),
        *(project_name(run.project), run.status),
        *(f"{run.usage.total_tokens:,}" if run.usage else "?", _run_cost(run)),
    )


def project_name(folder: str | None) -> str:
    """Its last name, by the rules of the system that it is on."""
    return clip((ntpath if is_windows_path(folder or "") else os.path).basename(folder or ""), 20)


def _run_cost(run: AgentRun) -> str:
    """A plus stands for the requests that have no price."""
    return dollars(run.priced_usd) + "+" * (run.priced_usd is not None and bool(run.unpriced_models))


def call_subject(call: ToolCall) -> str:
    """What a call is about: its command, its files, or else all of its input."""
    arguments = call.input if isinstance(call.input, dict) else {}
    telling = next((str(arguments[name]) for name in _TELLING_ARGUMENTS if name in arguments), "")
    return (
        call.command
        or telling
        or " ".join(map(home_relative, call.paths))
        or (json_line(call.input) if call.input else "")
    )


def line_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 160


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def clip(text: str, room: int) -> str:
    if _width(text) <= room:
        return text
    text = text[: room - 1]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"


def dollars(cost: float | None) -> str:
    return "?" if cost is None else f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def local_time(iso: str | None) -> str:
    return datetime.fromisoformat(iso).astimezone().strftime("%Y-%m-%d %H:%M") if iso else "?"


def home_relative(path: str) -> str:
    home = os.path.join(os.path.expanduser("~"), "")
    return os.path.join("~", path[len(home) :]) if path.startswith(home) else path


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)
