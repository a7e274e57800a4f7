"""Each program's `usage` report, checked against the tokens that were generated."""

from collections import Counter
from dataclasses import dataclass, field

from .history.homes import History
from .history.script import Tokens
from .process import Sample, expect
from .programs import Home

REPORTS = {
    "turnfeed": "usage --by day,model --json",
    "agentsview": "usage daily --all --offline --json",
    "ccusage": "daily --offline --json",
}
PEER_FIELDS = ("inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens")


@dataclass
class Totals:
    tokens: Counter[tuple[str, str]] = field(default_factory=Counter)
    dollars: dict[str, float] = field(default_factory=dict)


def report(home: Home) -> Sample:
    """Tokens and cost by day and model, the one report that all three have."""
    return home.run(*REPORTS[home.name].split())


def usage(home: Home, history: History) -> Sample:
    sample = report(home)
    found, wanted = by_model(home, sample).tokens, history.tokens
    expect(f"{home.name}'s tokens, too many and too few", (found - wanted, wanted - found), ({}, {}))
    return sample


def by_model(home: Home, sample: Sample) -> Totals:
    if home.name == "turnfeed":
        parts = [
            (group["model"], [group[name] for name in Tokens._fields], group["cost_usd"])
            for group in sample.json()["groups"]
        ]
    else:
        parts = [
            (part["modelName"], [part[name] for name in PEER_FIELDS], part["cost"])
            for day in sample.json()["daily"]
            for part in day["modelBreakdowns"]
        ]
    totals = Totals()
    for model, counts, cost in parts:
        totals.tokens.update({(model, name): n for name, n in zip(Tokens._fields, counts, strict=True)})
        dollars = cost["microdollars"] / 1e6 if isinstance(cost, dict) else cost or 0
        totals.dollars[model] = totals.dollars.get(model, 0) + dollars
    return totals
