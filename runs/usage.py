"""Sums of tokens and cost."""

from typing import Any, NamedTuple

from ..model.errors import InputError
from ..model.run import Usage
from ..receipts.store import LISTED, Store, json_ids
from .costs import Costs
from .prices import QUARTER_MS
from .selection import TOP_RUN, Selection

_LOCAL = f"c.quarter * {QUARTER_MS // 1000}, 'unixepoch', 'localtime'"
# A request counts on the day that it was made, under the run that a person started.
KEYS = {
    "day": f"date({_LOCAL})",
    "week": f"date({_LOCAL}, 'weekday 0', '-6 days')",
    "month": f"strftime('%Y-%m', {_LOCAL})",
    "model": "c.model",
    "project": "t.project",
    "repo": "t.repo",
    "branch": "r.branch",
    "host": "t.host",
    "thread": "t.name",
    "machine": "coalesce(r.machine, this_machine())",
    "remote": "t.remote",
}


class Group(NamedTuple):
    """`cost_usd` covers what could be priced, and is None if nothing could."""

    keys: dict[str, str | None]
    usage: Usage
    cost_usd: float | None
    unpriced_models: list[str]

    def to_json(self) -> dict[str, Any]:
        costs = {"cost_usd": self.cost_usd, "unpriced_models": self.unpriced_models}
        return {**self.keys, **self.usage._asdict(), **costs}


class UsageReport(NamedTuple):
    """The groups in the order of their keys. Where `thread` is one of those, so is its `title`."""

    groups: list[Group]
    totals: Group

    def to_json(self) -> dict[str, Any]:
        groups = [group.to_json() for group in self.groups]
        return {"schema": "turnfeed.usage.v1", "groups": groups, "totals": self.totals.to_json()}


class _Sum(NamedTuple):
    usage: Usage
    usd: float
    unpriced_model: str | None


def summarise(
    store: Store, selection: Selection, by: list[str], *, threads: list[int] | None = None
) -> UsageReport:
    if not by or not set(by) <= set(KEYS):
        raise InputError(f"usage is grouped by any of {', '.join(KEYS)}")
    by = [*by, "title"] if "thread" in by else by
    condition, values = selection.by_quarters().where(store, f"c.quarter * {QUARTER_MS}")
    store.db.create_scalar_function("this_machine", lambda *_: store.config.machine, 0, deterministic=True)
    if threads is not None:
        # Said of the costs too, so that only these threads' are looked at.
        of_threads = f"SELECT id FROM runs WHERE thread IN {LISTED}"
        served = f"SELECT id FROM runs WHERE parent IS NOT NULL AND root IN ({of_threads})"
        condition += f" AND t.id IN {LISTED} AND c.run IN ({of_threads} UNION {served})"
        values += [json_ids(threads)] * 3
    keys = ", ".join(str(7 + n) for n in range(1, len(by) + 1))
    with store.reading():
        rows = store.rows(
            f"""SELECT sum(c.input), sum(c.cache_read), sum(c.cache_write), sum(c.output), sum(c.reasoning),
                sum(c.usd), iif(c.priced, NULL, c.model), {", ".join(KEYS.get(key, "t.title") for key in by)}
            FROM {Costs(store).table()} c CROSS JOIN runs own ON own.id = c.run
            CROSS JOIN runs r ON r.id = {TOP_RUN} CROSS JOIN threads t ON t.id = r.thread
            WHERE {condition} GROUP BY {keys}, 7 ORDER BY {keys}, 7""",
            *values,
        )
    grouped: dict[tuple[str | None, ...], list[_Sum]] = {}
    for fresh, read, written, output, reasoning, usd, unpriced_model, *key in rows:
        usage = Usage(fresh, read, written, output, reasoning)
        grouped.setdefault(tuple(key), []).append(_Sum(usage, usd, unpriced_model))
    groups = [_group(dict(zip(by, key, strict=True)), sums) for key, sums in grouped.items()]
    return UsageReport(groups, _group({}, [each for sums in grouped.values() for each in sums]))


def _group(keys: dict[str, str | None], sums: list[_Sum]) -> Group:
    unpriced = sorted({each.unpriced_model for each in sums if each.unpriced_model is not None})
    priced = [each.usd for each in sums if each.unpriced_model is None]
    cost = round(sum(priced, 0.0), 10) if priced or not unpriced else None
    return Group(keys, Usage.total(each.usage for each in sums), cost, unpriced)
