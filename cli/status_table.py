"""`status` for people."""

from collections.abc import Sequence

from ..hosts.fields import mapping, mappings, string
from ..model.clock import now, to_iso
from ..model.dates import from_iso
from ..model.run import ToolCall
from ..model.status import NewestRun, ThreadStatus
from ..runs.selection import Selection
from .tables import call_subject, clip, dollars, line_width, local_time, one_line, print_table, project_name

NUMERIC = ("FOR", "EST. COST")
# What a narrow terminal goes without, in this order. The last column is what the person came for.
_SPARE = ("BRANCH", "EST. COST", "TITLE", "PANE", "HOST", "FOR")
_ROOM_FOR_DETAIL = 40
_HEADER = ("STATE", "FOR", "HOST", "PROJECT", "BRANCH", "PANE", "TITLE", "EST. COST", "NOW")
_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000))
_MAX_DETAIL = 500


def print_statuses(statuses: Sequence[ThreadStatus], selection: Selection) -> None:
    if statuses:
        print_table(*table_of(statuses, line_width()), NUMERIC)
    else:
        print(nobody(selection))


def nobody(selection: Selection) -> str:
    agent = "agent that matches" if any(selection) else "agent"
    return f"No {agent} is running, and none has exited in the last hour."


def table_of(statuses: Sequence[ThreadStatus], width: int) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, without the columns in which no row has anything."""
    by_title = zip(_HEADER, zip(*map(_cells, statuses), strict=True), strict=False)
    columns = {title: cells for title, cells in by_title if any(cells) or title == "NOW"}
    for spare in _SPARE:
        widths = [min(max(map(len, (title, *cells))), _ROOM_FOR_DETAIL) for title, cells in columns.items()]
        if sum(widths) + 2 * (len(widths) - 1) > width:
            columns.pop(spare, None)
    return list(columns), list(map(list, zip(*columns.values(), strict=True)))


def need(waiting_for: str | None, call: ToolCall | None) -> str:
    """What a waiting thread wants of the person."""
    if call is None:
        return waiting_for or "input"
    arguments = mapping(call.input)
    questions = [string(each.get("question")) for each in mappings(arguments.get("questions")) or [arguments]]
    return f"{waiting_for or 'input'}: {' '.join(filter(None, questions)) or _call(call)}"


def _cells(status: ThreadStatus) -> tuple[str, ...]:
    cost = "" if status.priced_usd is None else dollars(status.priced_usd) + "+" * (status.cost_usd is None)
    return (
        *(status.state, _age(status.since), status.host, project_name(status.project)),
        *(clip(status.branch or "", 20), status.pane or ""),
        clip(one_line(status.title or (status.run.user if status.run else "")), 30),
        *(cost, _detail(status)[:_MAX_DETAIL]),
    )


def _detail(status: ThreadStatus) -> str:
    if status.state == "waiting":
        return need(status.waiting_for, status.tool_call)
    if status.state == "working":
        return _call(status.tool_call) if status.tool_call else ""
    return _ending(status.run) if status.run else "no turn yet"


def _call(call: ToolCall) -> str:
    return call.command or f"{call.name} {call_subject(call)}"


def _ending(run: NewestRun) -> str:
    if run.resets_at:
        day, _, time = local_time(run.resets_at).partition(" ")
        is_today = local_time(to_iso(now())).startswith(day)
        return f"limit resets {time if is_today else f'{day} {time}'}: {run.error}"
    if run.status == "open":
        return "turn unfinished"
    return f"{run.status}: {run.error}" if run.error else run.status


def _age(since: str | None) -> str:
    """No finer than a minute, so that a live table can rest."""
    if (at := from_iso(since)) is None:
        return "?"
    age = now() - at
    return next((f"{age // size}{unit}" for unit, size in _UNITS if age >= size), "<1m")
