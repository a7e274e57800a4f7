"""turnfeed show"""

from collections.abc import Iterator
from textwrap import indent

from ..model.run import AgentRun, ToolCall
from ..model.text import json_line, printable
from ..receipts.family import descendants
from ..runs.costs import refresh_costs
from ..runs.load import load_runs
from ..runs.queries import by_prefix
from .arguments import command_parser
from .reports import caught_up
from .tables import clip, dollars, home_relative, local_time, one_line, run_cells

_TELLING_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "description")


def main(argv: list[str]) -> int:
    parser = command_parser("show")
    parser.add_argument("id", metavar="ID", help="a run's id, or a unique start of it")
    parser.add_argument(
        "--json", action="store_true", help="print the AgentRun, with its sub-agents' under subagents"
    )
    arguments = parser.parse_args(argv)
    with caught_up(refresh_costs) as store:
        rowid = by_prefix(store, arguments.id)
        run, *subagents = load_runs(store, [rowid, *descendants(store, rowid)])
    if arguments.json:
        print(json_line(run.to_json() | {"subagents": [subagent.to_json() for subagent in subagents]}))
        return 0
    for name, value in _facts(run).items():
        if value:
            print(f"{name:9}{one_line(value)}")
    for title, text in _sections(run, subagents):
        if text:
            print(f"\n{title}\n{indent(printable(text), '  ')}")
    return 0


def _facts(run: AgentRun) -> dict[str, str | None]:
    tokens = "unknown"
    if usage := run.usage:
        tokens = (
            f"{usage.input_tokens:,} input, {usage.cache_read_tokens:,} cache read, "
            f"{usage.cache_write_tokens:,} cache write, {usage.output_tokens:,} output"
            + f" ({usage.reasoning_tokens:,} reasoning)" * bool(usage.reasoning_tokens)
            + "; partial" * run.usage_partial
        )
    return {
        "Run": run.id,
        "Status": run.status + (f", started by {run.trigger}" if run.trigger != "user" else ""),
        "Thread": f"{run.host} {run.thread}",
        "Parent": run.parent,
        "Project": home_relative(run.project or "") + (f" on {run.branch}" if run.branch else ""),
        "Time": local_time(run.started_at)
        + (f" to {local_time(run.completed_at)}" if run.completed_at else ""),
        "Models": ", ".join(run.models),
        "Tokens": tokens,
        "Cost": _cost(run),
    }


def _cost(run: AgentRun) -> str:
    if run.priced_usd is None:
        return "unknown"
    without = f", without {', '.join(run.unpriced_models)}, which has no price" * bool(run.unpriced_models)
    return f"{dollars(run.priced_usd)} (estimate{without})"


def _sections(run: AgentRun, subagents: list[AgentRun]) -> Iterator[tuple[str, str | None]]:
    calls = [call for each in (run, *subagents) for call in each.tool_calls if call.status != "failed"]
    touched = dict.fromkeys(f"{call.kind:7}{home_relative(path)}" for call in calls for path in call.paths)
    yield "Prompt", run.user
    yield "Tool calls", "\n".join(map(_call_line, run.tool_calls))
    yield "Files touched", "\n".join(touched)
    yield "Plan", "\n".join(f"{entry.status:12}{one_line(entry.content)}" for entry in run.plan or ())
    yield "Records read", ", ".join(run.reads)
    yield "Sub-agents", "\n".join(map(_subagent_line, subagents))
    yield "Answer", run.assistant
    yield "Error", run.error


def _call_line(call: ToolCall) -> str:
    arguments = call.input if isinstance(call.input, dict) else {}
    telling = next((str(arguments[name]) for name in _TELLING_ARGUMENTS if name in arguments), "")
    subject = (
        telling or " ".join(map(home_relative, call.paths)) or (json_line(call.input) if call.input else "")
    )
    return f"{call.status:12}{call.name}  {clip(one_line(subject), 100)}".rstrip()


def _subagent_line(run: AgentRun) -> str:
    id, *_, status, tokens, cost = run_cells(run)
    return f"{id}  {status}  {tokens} tokens  {cost}  {clip(one_line(run.user or run.assistant), 80)}"
