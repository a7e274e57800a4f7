"""Each run's tokens and cost, by model and quarter of an hour. Every time zone's day is whole quarters.

They are kept in the `costs` table, so that a warm report need not load the prices.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.run import Usage
from ..receipts.store import LISTED, Store, json_ids
from .prices import QUARTER_MS, PriceList, Tariff, edition, price_name

_REQUESTS = f"""SELECT key, run, model, tier, at / {QUARTER_MS}, input, cache_read, cache_write,
    cache_write_1h, output, reasoning, usd FROM requests WHERE run IN {LISTED}"""
_RUNS_A_BATCH = 1000


class Cost(NamedTuple):
    """A row of `costs`: what a run spent on one model in one quarter of an hour."""

    run: int
    model: str
    quarter: int
    priced: bool
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int
    usd: float

    @property
    def usage(self) -> Usage:
        return Usage(self.input, self.cache_read, self.cache_write, self.output, self.reasoning)


_COLUMNS = ", ".join(Cost._fields)
_INSERT = f"INSERT INTO {{}} ({_COLUMNS}) VALUES ({', '.join('?' * len(Cost._fields))})"


class Costs:
    def __init__(self, store: Store) -> None:
        self._store, self._edition = store, ""
        self.notice_config()

    def notice_config(self) -> None:
        """Take up the user's prices as they are now."""
        overrides = self._store.config.prices
        if (current := edition(overrides)) != self._edition:
            self._prices, self._edition = PriceList(overrides), current

    def of(self, run: int) -> list[Cost]:
        store = self._store
        if store.meta("prices") != self._edition or store.value("SELECT 1 FROM unpriced WHERE run = ?", run):
            return self._compute([run])
        return list(map(Cost._make, store.rows(f"SELECT {_COLUMNS} FROM costs WHERE run = ?", run)))

    def by_request(self, run: int) -> dict[int, float]:
        """The cost of each of a run's requests that has a price, by its key."""
        return {key: cost.usd for key, cost in self._each_request([run]) if cost.priced}

    def load_prices(self) -> None:
        """Spend the time of the import now, rather than under a lock or while someone waits for a run."""
        self._prices.tariff("", "", 0)

    def refresh(self) -> None:
        """Price what is new, or everything if the prices have changed."""
        store = self._store
        if store.meta("prices") != self._edition:
            with store.writing():
                self._adopt_edition()
        for runs in self._batches("SELECT run FROM unpriced"):
            self.load_prices()
            with store.writing():
                self._store_costs(runs)

    def _adopt_edition(self) -> None:
        if self._store.meta("prices") != self._edition:
            self._store.run("INSERT OR IGNORE INTO unpriced (run) SELECT DISTINCT run FROM costs")
            self._store.set_meta("prices", self._edition)

    def _store_costs(self, runs: list[int]) -> None:
        for table in ("costs", "unpriced"):
            self._store.run(f"DELETE FROM {table} WHERE run IN {LISTED}", json_ids(runs))
        self._store.run_many(_INSERT.format("costs"), self._compute(runs))

    def _tariff(self, model: str, tier: str, quarter: int) -> Tariff | None:
        return self._prices.tariff(model, tier, quarter)

    def table(self) -> str:
        """SQL for the up-to-date rows. What `refresh` could not store is priced into a temporary table."""
        store = self._store
        stale = "SELECT run FROM unpriced" if store.meta("prices") == self._edition else "SELECT id FROM runs"
        if not store.value(f"{stale} LIMIT 1"):
            return "costs"
        store.run("DROP TABLE IF EXISTS temp.fresh_costs")
        store.run(f"CREATE TEMP TABLE fresh_costs AS SELECT {_COLUMNS} FROM costs WHERE 0")
        for runs in self._batches(stale):
            store.run_many(_INSERT.format("fresh_costs"), self._compute(runs))
        stored = f"SELECT {_COLUMNS} FROM costs WHERE run NOT IN ({stale})"
        return f"({stored} UNION ALL SELECT {_COLUMNS} FROM fresh_costs)"

    def _batches(self, query: str) -> Iterator[list[int]]:
        runs = self._store.column(query)
        return (runs[start : start + _RUNS_A_BATCH] for start in range(0, len(runs), _RUNS_A_BATCH))

    def _compute(self, runs: list[int]) -> list[Cost]:
        groups: dict[tuple[int, str, int, bool], list[tuple[int, int, int, int, int, float]]] = {}
        for _, cost in self._each_request(runs):
            groups.setdefault(cost[:4], []).append(cost[4:])
        return [Cost._make((*key, *map(sum, zip(*spent, strict=True)))) for key, spent in groups.items()]

    def _each_request(self, runs: list[int]) -> Iterator[tuple[int, Cost]]:
        """A long-context tier follows the size of the request, not of the turn."""
        prices = self._prices
        for key, run, model, tier, quarter, *tokens, usd in self._store.rows(_REQUESTS, json_ids(runs)):
            fresh, read, written, written_1h, output, reasoning = tokens
            # An imported request keeps the price that it had at its source, unless the user has set one here.
            if (usd is None or prices.override(model, tier)) and (
                tariff := self._tariff(model, tier, quarter)
            ):
                usd = tariff.cost(fresh, read, written, written_1h, output)
            name = price_name(model, tier) if usd is None else model
            yield (
                key,
                Cost(
                    run, name, quarter, usd is not None, fresh, read, written, output, reasoning, usd or 0.0
                ),
            )


def refresh_costs(store: Store) -> None:
    Costs(store).refresh()
