"""What a request cost, by genai-prices or the user's own prices.

genai-prices takes 0.1 ms a call, which is ten seconds for a large history. Within one context tier a
price is linear in the tokens, so it is asked once for each tariff's rates, and requests are multiplied out.
"""

import json
import os
import sys
from bisect import bisect_left
from datetime import UTC, datetime
from typing import NamedTuple
lazy from decimal import Decimal
lazy from importlib.metadata import version

lazy from genai_prices import Usage, calc_price
lazy from genai_prices.types import ModelInfo, ModelPrice, PriceVariant, TieredPrices

from ..model.text import digest
from ..model.version import VERSION
from .price_names import listings

QUARTER_MS = 15 * 60 * 1000
_MILLION = 1_000_000
# Anthropic's surcharge on every kind of token, by `inference_geo`. genai-prices does not have it.
_GEO_FACTORS = {"us": 1.1}

type Overrides = dict[str, dict[str, float]]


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


class _Model:
    """`variants` price its speeds and service tiers. A NamedTuple would import its fields' types."""

    def __init__(self, info: ModelInfo, variants: list[PriceVariant]) -> None:
        self.info, self.variants = info, variants


def price_name(model: str, tier: str) -> str:
    """How the config, and the list of what could not be priced, name a model at a tier."""
    service, _ = _service_and_geo(tier)
    return f"{model} ({service})" if service else model


def edition(overrides: Overrides) -> str:
    """Changes whenever a price may have. It does without importing genai-prices, which is slow."""
    return digest(json.dumps([VERSION, _installed_release(), overrides]))


def _installed_release() -> str:
    # The name of the .dist-info folder has the version. importlib.metadata takes 20 ms to import.
    for folder in filter(os.path.isdir, sys.path):
        try:
            names = sorted(name for name in os.listdir(folder) if name.startswith("genai_prices-"))
        except OSError:
            continue
        if names:
            return " ".join(names)
    return version("genai-prices")


class PriceList:
    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._models: dict[str, _Model | None] = {}
        self._in_force: dict[tuple[str, str, int], Tariff | None] = {}
        self._known: dict[tuple[str, str], list[tuple[ModelPrice, Tariff]]] = {}

    def tariff(self, model: str, tier: str, quarter: int) -> Tariff | None:
        """The tariff in force in this quarter of an hour since the epoch, if there is one.

        `tier` has a speed or service tier, a geography, both or neither: "fast", "us", "fast us".
        """
        key = (model, tier, quarter)
        if key not in self._in_force:
            own = self.override(model, tier)
            self._in_force[key] = _own_tariff(own) if own else self._listed(*key)
        return self._in_force[key]

    def override(self, model: str, tier: str) -> dict[str, float] | None:
        return self._overrides.get(f"{model} ({tier})") or self._overrides.get(price_name(model, tier))

    def _listed(self, model: str, tier: str, quarter: int) -> Tariff | None:
        if model not in self._models:
            self._models[model] = _find(model)
        service, geo = _service_and_geo(tier)
        found = self._models[model]
        price = _price_at(found, service, quarter) if found else None
        if price is None:
            return None
        known = self._known.setdefault((model, geo), [])
        for other, tariff in known:
            if other is price or other == price:
                return tariff
        known.append((price, _tariff(price, _GEO_FACTORS.get(geo, 1))))
        return known[-1][1]


def _service_and_geo(tier: str) -> tuple[str, str]:
    """A geography is the last word, and is a code of two letters."""
    service, _, last = tier.rpartition(" ")
    return (service, last) if service or len(last) == 2 else (tier, "")


def _own_tariff(price: dict[str, float]) -> Tariff:
    written = price.get("cache_write", price["input"])
    read, written_1h = price.get("cache_read", price["input"]), price.get("cache_write_1h", written)
    return Tariff([], [Rates(price["input"], read, written, written_1h, price["output"])])


def _find(model: str) -> _Model | None:
    for listing in listings(model):
        try:
            found = calc_price(Usage(), listing.model, provider_id=listing.provider)
        except LookupError:
            continue
        # A reseller without its own entry borrows the maker's standard price, but not its tiers.
        is_own = any(found.model is info for info in found.provider.models)
        return _Model(found.model, (found.model.price_variants or []) if is_own else [])
    return None


def _price_at(model: _Model, service: str, quarter: int) -> ModelPrice | None:
    moment = datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC)
    if not service:
        return model.info.get_prices(moment)
    # For a tier that it does not know, genai-prices would give the standard price.
    contexts = [variant.when for variant in model.variants if service in variant.when.values()]
    return model.info.get_prices(moment, contexts[0]) if contexts else None


def _tariff(price: ModelPrice, factor: float) -> Tariff:
    kinds = ("input", "cache_read", "cache_write", "cache_write_5m", "cache_write_1h", "output")
    units = [getattr(price, f"{kind}_mtok", None) for kind in kinds]
    thresholds = sorted(
        {tier.start for unit in units if isinstance(unit, TieredPrices) for tier in unit.tiers}
    )
    smallest_inputs = [0, *(threshold + 1 for threshold in thresholds)]
    return Tariff(thresholds, [_rates(price, size, factor) for size in smallest_inputs])


def _rates(price: ModelPrice, size: int, factor: float) -> Rates:
    """Each rate is what one more token adds to a request with `size` tokens of input."""

    def rate(*kinds: str) -> float:
        return float((_cost(price, size, kinds) - _cost(price, size)) * _MILLION) * factor

    # genai-prices counts cached tokens as a part of the input.
    return Rates(
        input=rate("input"),
        cache_read=rate("input", "cache_read"),
        cache_write=rate("input", "cache_write", "cache_write_5m"),
        cache_write_1h=rate("input", "cache_write", "cache_write_1h"),
        output=rate("output"),
        request=float(_cost(price, 0)),
    )


def _cost(price: ModelPrice, size: int, one_more_of: tuple[str, ...] = ()) -> Decimal:
    counts = {"input_tokens": size, "output_tokens": 0}
    for kind in one_more_of:
        counts[f"{kind}_tokens"] = counts.get(f"{kind}_tokens", 0) + 1
    return price.calc_price(Usage(**counts))["total_price"]
