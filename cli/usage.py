"""turnfeed usage"""

from ..model.text import printable
from ..runs.usage import KEYS, Group
from .arguments import command_parser, some_of
from .filters import add_filters, selection_of
from .json_output import print_json
from .listing import print_nothing_found
from .reports import reports
from .tables import clip, dollars, home_relative, print_table

_NUMBERS = ("INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "EST. COST")
_TITLE_WIDTH = 40


def main(argv: list[str]) -> int:
    parser = command_parser("usage")
    parser.add_argument(
        "--by",
        type=some_of(KEYS),
        action="extend",
        metavar="KEYS",
        help=f"any of {', '.join(KEYS)}, with commas or repeated (default: day)",
    )
    parser.add_argument("--json", action="store_true", help="print the groups and totals as JSON")
    add_filters(parser)
    arguments = parser.parse_args(argv)
    by = list(dict.fromkeys(arguments.by or ["day"]))
    report = reports().usage(selection_of(arguments), by)
    if arguments.json:
        print_json(report.to_json())
    elif report.groups:
        _print(list(report.groups[0].keys), *report)
    else:
        print_nothing_found("usage")
    return 0


def _print(by: list[str], groups: list[Group], totals: Group) -> None:
    sizes = [(group.cost_usd or 0) if totals.cost_usd else group.usage.total_tokens for group in groups]
    largest = max(sizes) or 1
    rows = [(*map(_key, group.keys, group.keys.values(), strict=False), *_numbers(group)) for group in groups]
    rows.append(("total", *[""] * (len(by) - 1), *_numbers(totals)))
    bars = [size / largest for size in sizes]
    print_table(
        (*map(str.upper, by), *_NUMBERS), rows, _NUMBERS, spare=("CACHE WRITE", "CACHE READ"), bars=bars
    )
    if models := printable(", ".join(totals.unpriced_models)):
        print(f"\n+ No price is known for {models}.")
        print("  For a new model, upgrade genai-prices; config.toml can add any price.")


def _key(name: str, value: str | None) -> str:
    return clip(value or "-", _TITLE_WIDTH) if name == "title" else home_relative(value or "-")


def _numbers(group: Group) -> tuple[str, ...]:
    return *(f"{tokens:,}" for tokens in group.usage[:4]), dollars(group.cost_usd) + "+" * bool(
        group.unpriced_models
    )
