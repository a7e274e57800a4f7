"""turnfeed show"""

from collections.abc import Iterator
from textwrap import indent

from ..model.errors import InputError
from ..model.redact import CUT
from ..model.run import AgentRun, ToolCall
from ..model.text import printable
from ..receipts.store import Store
from ..runs.costs import refresh_costs
from ..runs.load import load_runs
from ..runs.places import threads_named
from ..runs.queries import by_prefix, find_runs, starts_a_run_id
from ..runs.selection import Selection
from ..runs.threads import list_threads
from .arguments import command_parser
from .colours import coloured
from .conversation import print_conversation, results_of
from .json_output import print_json
from .reports import caught_up
from .tables import call_subject, clip, dollars, home_relative, local_time, one_line, run_cells


def main(argv: list[str]) -> int:
    parser = command_parser("show")
    parser.add_argument("id", metavar="ID", help="a run's or a thread's id, a unique start of it, or last")
    parser.add_argument("--json", action="store_true", help="print the AgentRun, or the thread with its runs")
    arguments = parser.parse_args(argv)
    with caught_up(refresh_costs) as store:
        if _names_thread(store, arguments.id):
            _show_thread(store, Selection(thread=arguments.id.strip()), as_json=arguments.json)
        else:
            for run in load_runs(store, [by_prefix(store, arguments.id)]):
                _show_run(run, as_json=arguments.json)
    return 0


def _names_thread(store: Store, id: str) -> bool:
    """The start of a run's id goes before the start of a thread's."""
    id = id.strip()
    threads = threads_named(store, id) if id else []
    return id in threads or (bool(threads) and id != "last" and not starts_a_run_id(store, id))


def _show_thread(store: Store, selection: Selection, *, as_json: bool) -> None:
    threads = list_threads(store, selection, 1)
    if not threads:
        raise InputError(f"thread {selection.thread} has no runs of its own; `turnfeed threads` lists some")
    runs = load_runs(store, reversed(find_runs(store, selection)))
    if as_json:
        print_json(threads[0].to_json() | {"runs": [run.to_json() for run in runs]})
    else:
        print_conversation(threads[0], runs)


def _show_run(run: AgentRun, *, as_json: bool) -> None:
    _, *subagents = run.family()
    if as_json:
        # Here, and only here, the list has the sub-agents of every depth.
        print_json(run.to_json() | {"subagents": [subagent.to_json() for subagent in subagents]})
        return
    for name, value in _facts(run).items():
        if value:
            print(f"{name:9}{one_line(value)}")
    for title, text in _sections(run, subagents):
        if text:
            print(f"\n{coloured(title, 'bold')}\n{indent(printable(text), '  ')}")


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
        "Title": run.title,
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
    along_the_way = [text for text in run.messages if text.strip().removesuffix(CUT) not in run.assistant]
    yield "Said along the way", "\n".join(text.strip() for text in along_the_way)
    yield "Tool calls", "\n".join(map(_call_line, run.tool_calls))
    yield "Files touched", "\n".join(touched)
    yield "Changes", "\n".join(results_of(run))
    yield "Plan", "\n".join(f"{entry.status:12}{one_line(entry.content)}" for entry in run.plan or ())
    yield "Records read", ", ".join(run.reads)
    yield "Sub-agents", "\n".join(map(_subagent_lines, subagents))
    yield "Answer", run.assistant
    yield "Error", run.error


def _call_line(call: ToolCall) -> str:
    exit_code = f"  (exit {call.exit_code})" if call.exit_code else ""
    return f"{call.status:12}{call.name}  {clip(one_line(call_subject(call)), 100)}{exit_code}".rstrip()


def _subagent_lines(run: AgentRun) -> str:
    id, *_, status, tokens, cost = run_cells(run)
    task = f"{id}  {status}  {tokens} tokens  {cost}  {clip(one_line(run.user or run.assistant), 80)}"
    return "\n  ".join([task, *map(_call_line, run.tool_calls)])
