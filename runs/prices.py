"""What a request cost, by genai-prices or the user's own prices.

genai-prices takes 0.1 ms a call, which is ten seconds for a large history. Within one context tier a
price is linear in the tokens, so it is asked once for each tariff's rates, and requests are multiplied out.
"""

from __future__ import annotations

import json
import os
from bisect import bisect_left
from datetime import UTC, datetime
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, NamedTuple

from ..model.text import digest
from ..model.version import VERSION

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

QUARTER_MS = 15 * 60 * 1000
_MILLION = 1_000_000

Overrides = dict[str, dict[str, float]]


class Rates(NamedTuple):
    """Dollars per million tokens, and per request."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    request: float = 0


class Tariff(NamedTuple):
    """`rates[n]` applies once the request's whole input exceeds `n` of the thresholds."""

    thresholds: list[int]
    rates: list[Rates]

    def cost(self, fresh: int, read: int, written: int, written_1h: int, output: int) -> float:
        rates = self.rates[bisect_left(self.thresholds, fresh + read + written)]
        cached = read * rates.cache_read + (written - written_1h) * rates.cache_write
        cached += written_1h * rates.cache_write_1h
        return (fresh * rates.input + cached + output * rates.output) / _MILLION + rates.request


def price_name(model: str, tier: str) -> str:
    """How the config, and the list of what could not be priced, name a model at a tier."""
    return f"{model} ({tier})" if tier else model


def edition(overrides: Overrides) -> str:
    """Changes whenever a price may have. It does without importing genai-prices, which is slow."""
    spec = PathFinder.find_spec("genai_prices")
    data = os.stat(os.path.join(os.path.dirname(spec.origin), "data.py")) if spec and spec.origin else None
    return digest(json.dumps([VERSION, data and (data.st_size, data.st_mtime_ns), overrides]))


class PriceList:
    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._models: dict[str, ModelInfo | None] = {}
        self._in_force: dict[tuple[str, str, int], Tariff | None] = {}
        self._known: dict[str, list[tuple[ModelPrice, Tariff]]] = {}

    def tariff(self, model: str, tier: str, quarter: int) -> Tariff | None:
        """The tariff in force in this quarter of an hour since the epoch, if there is one."""
        key = (model, tier, quarter)
        if key not in self._in_force:
            own = self._overrides.get(price_name(model, tier))
            self._in_force[key] = _own_tariff(own) if own else self._listed(*key)
        return self._in_force[key]

    def _listed(self, model: str, tier: str, quarter: int) -> Tariff | None:
        if model not in self._models:
            self._models[model] = _find(model)
        info = self._models[model]
        if info is None:
            return None
        offered = [variant.when for variant in info.price_variants or () if tier in variant.when.values()]
        if tier and not offered:
            return None
        moment = datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC)
        price = info.get_prices(moment, offered[0] if tier else None)
        known = self._known.setdefault(model, [])
        for other, tariff in known:
            if other is price or other == price:
                return tariff
        known.append((price, _tariff(price)))
        return known[-1][1]


def _own_tariff(price: dict[str, float]) -> Tariff:
    written = price.get("cache_write", price["input"])
    read, written_1h = price.get("cache_read", price["input"]), price.get("cache_write_1h", written)
    return Tariff([], [Rates(price["input"], read, written, written_1h, price["output"])])


def _find(model: str) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    # Hosts append options, as in claude-opus-5-5[1m]. Gateways name the vendor in front.
    name = model.partition("[")[0]
    provider = "aws" if "anthropic." in name else "openrouter" if "/" in name else None
    try:
        return get_snapshot().find_provider_model(name, None, provider, None)[1]
    except LookupError:
        return None


def _tariff(price: ModelPrice) -> Tariff:
    from genai_prices.types import ModelPrice, TieredPrices, calc_unit_price

    units = {name: unit for name, unit in vars(price).items() if unit is not None and name[0] != "_"}
    tiered = [unit for unit in units.values() if isinstance(unit, TieredPrices)]
    thresholds = sorted({tier.start for unit in tiered for tier in unit.tiers})
    flat = [
        ModelPrice(**{name: calc_unit_price(unit, 1, size, 1) for name, unit in units.items()})
        for size in (0, *(threshold + 1 for threshold in thresholds))
    ]
    return Tariff(thresholds, [_rates(price) for price in flat])


def _rates(price: ModelPrice) -> Rates:
    from genai_prices import Usage

    def cost(*kinds: str) -> float:
        counts = {"input_tokens": 0, "output_tokens": 0} | {f"{kind}_tokens": _MILLION for kind in kinds}
        return float(price.calc_price(Usage(**counts))["total_price"])

    request = cost()
    # genai-prices counts cached tokens as a part of the input.
    kinds = (
        ("input",),
        ("input", "cache_read"),
        ("input", "cache_write", "cache_write_5m"),
        ("input", "cache_write", "cache_write_1h"),
        ("output",),
    )
    return Rates._make([*(cost(*kind) - request for kind in kinds), request])
