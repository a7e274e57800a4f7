"""How `show` prints a thread."""

import shlex
from collections.abc import Iterable, Iterator
from textwrap import indent

from ..model.run import AgentRun
from ..model.text import printable
from ..runs.threads import ThreadSummary
from .colours import coloured
from .diff import change_line
from .tables import dollars, home_relative, local_time, one_line


def print_conversation(thread: ThreadSummary, runs: Iterable[AgentRun]) -> None:
    print(coloured(one_line(thread.title or f"Thread {thread.thread}"), "bold"))
    turns = f"{thread.turns:,} turn{'s' * (thread.turns != 1)}"
    facts = (f"{thread.host} {thread.thread}", home_relative(thread.project or ""), turns)
    print(one_line(", ".join(filter(None, (*facts, dollars(thread.cost_usd))))))
    for run in runs:
        speaker = "You" if run.trigger == "user" else run.trigger.replace("_", " ").capitalize()
        notes = [
            local_time(run.started_at),
            f"run {run.id[:10]}",
            *[run.status] * (run.status != "completed"),
        ]
        _print_part(speaker, notes, run.user)
        said = run.assistant or "".join(run.messages[-1:])
        _print_part(run.host, list(_work(run)), "\n".join(filter(None, (said, run.error))))
        for line in results_of(run):
            print(coloured(f"  {line}", "cyan"))
    if thread.resume:
        change_folder = f"cd {shlex.quote(thread.project)} && " if thread.project else ""
        title = "To resume" if thread.is_here else one_line(f"To resume on {thread.machine}")
        print(f"\n{coloured(title, 'bold')}\n  {printable(change_folder + shlex.join(thread.resume))}")


def results_of(run: AgentRun) -> Iterator[str]:
    yield from (change_line(change, run.repo or run.project) for change in run.changes)
    for commit in run.commits:
        yield one_line(f"commit {commit.sha}" + (f" on {commit.branch}" if commit.branch else ""))
    yield from (one_line(f"opened {request.url}") for request in run.pull_requests)


def _print_part(speaker: str, notes: list[str], text: str) -> None:
    print(f"\n{coloured(one_line(speaker), 'bold')}  {coloured(', '.join(notes), 'dim')}".rstrip())
    if text:
        print(indent(printable(text), "  "))


def _work(run: AgentRun) -> Iterator[str]:
    calls = sum(len(each.tool_calls) for each in run.family())
    for number, thing in ((calls, "tool call"), (len(run.subagents), "sub-agent")):
        if number:
            yield f"{number:,} {thing}{'s' * (number != 1)}"
    if run.priced_usd:
        yield dollars(run.priced_usd)
