"""Each run's tokens and cost, by model and quarter of an hour. Every time zone's day is whole quarters.

They are kept in the `costs` table, so that a warm report need not load the prices.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..receipts.store import Store
from .prices import QUARTER_MS, PriceList, edition, price_name

_REQUESTS = f"""SELECT run, model, tier, at / {QUARTER_MS}, input, cache_read, cache_write, cache_write_1h,
    output, reasoning FROM requests WHERE run IN (SELECT value FROM json_each(?))"""
_RUNS_A_BATCH = 1000
_INSERT = "INSERT INTO {} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

# run, model, quarter, priced, input, cache_read, cache_write, output, reasoning, usd
CostRow = tuple[Any, ...]


class Costs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._prices = PriceList(store.config.prices)
        self._edition = edition(store.config.prices)

    def of(self, run: int) -> list[CostRow]:
        store = self._store
        if store.meta("prices") != self._edition or store.value("SELECT 1 FROM unpriced WHERE run = ?", run):
            return self._compute([run])
        return [tuple(row) for row in store.rows("SELECT * FROM costs WHERE run = ?", run)]

    def load_prices(self) -> None:
        """Spend the time of the import now, rather than under a lock or while someone waits for a run."""
        self._prices.tariff("", "", 0)

    def refresh(self) -> None:
        """Price what is new, or everything if the prices have changed."""
        store = self._store
        if store.meta("prices") != self._edition:
            with store.writing():
                store.run("INSERT OR IGNORE INTO unpriced SELECT DISTINCT run FROM costs")
                store.run("UPDATE meta SET value = ? WHERE key = 'prices'", self._edition)
        for runs in self._batches("SELECT run FROM unpriced"):
            self.load_prices()
            with store.writing():
                for table in ("costs", "unpriced"):
                    store.run(f"DELETE FROM {table} WHERE run IN (SELECT value FROM json_each(?))", str(runs))
                store.run_many(_INSERT.format("costs"), self._compute(runs))

    def table(self) -> str:
        """SQL for the up-to-date rows. What `refresh` could not store is priced into a temporary table."""
        store = self._store
        stale = "SELECT run FROM unpriced" if store.meta("prices") == self._edition else "SELECT id FROM runs"
        if not store.value(f"{stale} LIMIT 1"):
            return "costs"
        store.run("DROP TABLE IF EXISTS temp.fresh_costs")
        store.run("CREATE TEMP TABLE fresh_costs AS SELECT * FROM costs WHERE 0")
        for runs in self._batches(stale):
            store.run_many(_INSERT.format("fresh_costs"), self._compute(runs))
        return f"(SELECT * FROM costs WHERE run NOT IN ({stale}) UNION ALL SELECT * FROM fresh_costs)"

    def _batches(self, query: str) -> Iterator[list[int]]:
        runs = [row[0] for row in self._store.rows(query)]
        return (runs[start : start + _RUNS_A_BATCH] for start in range(0, len(runs), _RUNS_A_BATCH))

    def _compute(self, runs: list[int]) -> list[CostRow]:
        sums: dict[tuple[int, str, int, bool], list[float]] = {}
        requests = self._store.rows(_REQUESTS, str(runs))
        for run, model, tier, quarter, fresh, read, written, written_1h, output, reasoning in requests:
            # Request by request: a long-context tier follows the size of the request, not of the turn.
            tariff = self._prices.tariff(model, tier, quarter)
            key = (run, model if tariff else price_name(model, tier), quarter, tariff is not None)
            total = sums.setdefault(key, [0, 0, 0, 0, 0, 0.0])
            total[0] += fresh
            total[1] += read
            total[2] += written
            total[3] += output
            total[4] += reasoning
            total[5] += tariff.cost(fresh, read, written, written_1h, output) if tariff else 0
        return [(*key, *total) for key, total in sums.items()]


def refresh_costs(store: Store) -> None:
    Costs(store).refresh()
