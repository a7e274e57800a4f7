"""The cost of a few threads, quickly. Loading the prices would take longer than all the rest of `status`."""

import json

from ..model.clock import now
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import UNLISTED
from .costs import Costs
from .prices import QUARTER_MS, Rates, Tariff

_QUARTERS_A_DAY = 24 * 60 * 60 * 1000 // QUARTER_MS


class ThreadCosts(Costs):
    """Whenever it must load the prices, it stores the tariffs of the day ahead."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._looked_up: set[tuple[str, str]] = set()
        self._recalled: dict[tuple[str, str, str, int], Tariff | None] = {}

    def of_threads(self, threads: list[int]) -> tuple[float | None, float | None]:
        """As an AgentRun's `cost_usd` and `priced_usd`."""
        store = self._store
        runs = store.column(
            f"SELECT id FROM runs WHERE thread IN {LISTED} AND status NOT IN {UNLISTED}", json_ids(threads)
        )
        stale = runs
        if store.meta("prices") == self._edition:
            stale = store.column(f"SELECT run FROM unpriced WHERE run IN {LISTED}", json_ids(runs))
        spent = store.rows(
            f"SELECT priced, sum(usd) FROM costs WHERE run IN {LISTED} GROUP BY priced",
            json_ids(set(runs) - set(stale)),
        )
        if stale:
            spent += [(cost.priced, cost.usd) for cost in self._compute(stale)]
            self._keep(stale)
        if not any(is_priced for is_priced, _ in spent):
            return None, None
        usd = round(sum(usd for _, usd in spent), 10)
        return usd if all(is_priced for is_priced, _ in spent) else None, usd

    def _tariff(self, model: str, tier: str, quarter: int) -> Tariff | None:
        key = (self._edition, model, tier, quarter)
        if key not in self._recalled:
            query = "SELECT tariff FROM tariffs WHERE edition = ? AND model = ? AND tier = ? AND quarter = ?"
            if (stored := self._store.value(query, *key)) is None:
                self._looked_up.add((model, tier))
                return super()._tariff(model, tier, quarter)
            self._recalled[key] = _decoded(stored)
        return self._recalled[key]

    def _keep(self, runs: list[int]) -> None:
        store, current = self._store, now() // QUARTER_MS
        tariffs = [
            (self._edition, model, tier, quarter, json.dumps(self._prices.tariff(model, tier, quarter)))
            for model, tier in self._looked_up
            for quarter in range(current - _QUARTERS_A_DAY // 4, current + _QUARTERS_A_DAY)
        ]

        def save() -> None:
            self._adopt_edition()
            self._store_costs(runs)
            if tariffs:
                old = "DELETE FROM tariffs WHERE edition != ? OR quarter < ?"
                store.run(old, self._edition, current - _QUARTERS_A_DAY)
            insert = """INSERT OR IGNORE INTO tariffs (edition, model, tier, quarter, tariff)
                VALUES (?, ?, ?, ?, ?)"""
            store.run_many(insert, tariffs)

        store.write_if_free(save)
        self._looked_up.clear()


def _decoded(text: str) -> Tariff | None:
    tariff = json.loads(text)
    return tariff and Tariff(tariff[0], [Rates(*rates) for rates in tariff[1]])
