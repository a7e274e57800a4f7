"""Runs as Markdown or CSV. Captured text stays text in both."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from textwrap import indent
from typing import TextIO

from ..model.run import AgentRun, Usage
from ..model.text import printable

_COLUMNS = (
    *("id", "host", "thread", "project", "repo", "branch", "status", "trigger", "started_at", "completed_at"),
    *("models", *Usage._fields, "cost_usd", "tool_calls", "user", "assistant", "machine", "remote"),
)


def write_csv(runs: Iterable[AgentRun], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    for run in runs:
        cells = run._asdict() | (run.usage._asdict() if run.usage else {})
        cells |= {"models": " ".join(run.models), "tool_calls": len(run.tool_calls)}
        writer.writerow(_cell(cells.get(column)) for column in _COLUMNS)


def write_markdown(runs: Iterable[AgentRun], out: TextIO) -> None:
    for run in runs:
        facts = {
            "Host": run.host,
            "Thread": run.thread,
            "Title": run.title,
            "Project": run.project,
            "Branch": run.branch,
            "Commits": " ".join(commit.sha for commit in run.commits),
            "Pull requests": " ".join(request.url for request in run.pull_requests),
            "Started": run.started_at,
            "Tokens": run.usage and f"{run.usage.total_tokens:,}",
            "Estimated cost": None if run.cost_usd is None else f"${run.cost_usd:.4f}",
        }
        out.write(f"## Run {run.id[:12]}, {run.status}\n\n")
        out.writelines(f"- {name}: {_code(value)}\n" for name, value in facts.items() if value)
        parts = {
            "Prompt": run.user,
            "Tool calls": "\n".join(_call_lines(run)),
            "Changes": "".join(change.diff for change in run.changes)
            .replace("\r\n", "\n")
            .removesuffix("\n"),
            "Answer": run.assistant,
            "Error": run.error,
        }
        for title, text in parts.items():
            if text:
                out.write(f"\n### {title}\n\n{_block(text, 'diff' if title == 'Changes' else 'text')}\n")
        out.write("\n")


def _call_lines(run: AgentRun) -> Iterator[str]:
    for call in run.tool_calls:
        exit_code = "" if call.exit_code is None else f", exit {call.exit_code}"
        yield f"{call.name} ({call.status}{exit_code}) {call.command or ' '.join(call.paths)}".rstrip()
    for subagent in run.subagents:
        yield f"Sub-agent {subagent.id[:12]}, {subagent.status}"
        yield from (indent(line, "  ") for line in _call_lines(subagent))


WRITERS: dict[str, Callable[[Iterable[AgentRun], TextIO], None]] = {
    "markdown": write_markdown,
    "csv": write_csv,
}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    # Spreadsheets take a cell with one of these first characters, in either width, for a formula.
    return ("'" if value.lstrip().startswith(tuple("=+-@＝＋－＠")) else "") + printable(value)


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that nothing in it can close the code."""
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, padding = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{padding}{' '.join(printable(text).split())}{padding}{ticks}"


def _block(text: str, language: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{printable(text)}\n{fence}"
