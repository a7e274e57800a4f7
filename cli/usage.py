"""turnfeed usage"""

from ..model.text import json_line, printable
from ..runs.costs import refresh_costs
from ..runs.usage import KEYS, Group, summarise
from .arguments import command_parser, some_of
from .filters import add_filters, selection_of
from .listing import print_nothing_found
from .reports import caught_up
from .tables import dollars, home_relative, print_table

_NUMBERS = ("INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "EST. COST")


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
    with caught_up(refresh_costs) as store:
        groups, totals = summarise(store, selection_of(arguments), by)
    if arguments.json:
        body = {"groups": [group.to_json() for group in groups], "totals": totals.to_json()}
        print(json_line({"schema": "turnfeed.usage.v1", **body}))
    elif groups:
        _print(by, groups, totals)
    else:
        print_nothing_found("usage")
    return 0


def _print(by: list[str], groups: list[Group], totals: Group) -> None:
    sizes = [(group.cost_usd or 0) if totals.cost_usd else group.usage.total_tokens for group in groups]
    largest = max(sizes) or 1
    rows = [
        (*(home_relative(key or "-") for key in group.keys.values()), *_numbers(group)) for group in groups
    ]
    rows.append(("total", *[""] * (len(by) - 1), *_numbers(totals)))
    bars = [size / largest for size in sizes]
    print_table((*map(str.upper, by), *_NUMBERS), rows, _NUMBERS, spare=(), bars=bars)
    if models := printable(", ".join(totals.unpriced_models)):
        print(f"\n+ No price is known for {models}.")
        print("  For a new model, upgrade genai-prices; config.toml can add any price.")


def _numbers(group: Group) -> tuple[str, ...]:
    return *(f"{tokens:,}" for tokens in group.usage[:4]), dollars(group.cost_usd) + "+" * bool(
        group.unpriced_models
    )
