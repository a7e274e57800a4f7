from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.commands import json_lines
from tests.hosts import Claude, Codex
from tests.stores import configure, runs
from turnfeed.runs.prices import QUARTER_MS, PriceList

MODELS = ["claude-opus-5-6", "claude-opus-4-6", "claude-sonnet-4-5", "gpt-5", "gpt-6.2-sol", "gemini-2.5-pro"]
PRICES = PriceList({})
tokens = st.integers(0, 150_000) | st.sampled_from([0, 200_000, 200_001, 272_000, 272_001])


@settings(deadline=None, max_examples=300, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(MODELS), st.integers(1_950_000, 2_010_000), tokens, tokens, tokens, tokens, tokens)
def test_a_tariff_gives_what_genai_prices_does(model, quarter, fresh, read, short, long, output):
    usage = Usage(
        input_tokens=fresh + read + short + long,
        cache_read_tokens=read,
        cache_write_tokens=short + long,
        cache_write_5m_tokens=short,
        cache_write_1h_tokens=long,
        output_tokens=output,
    )
    moment = datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC)
    expected = float(calc_price(usage, model, genai_request_timestamp=moment).total_price)
    assert PRICES.tariff(model, "", quarter).cost(fresh, read, short + long, long, output) == pytest.approx(
        expected
    )


def total():
    return json_lines("usage", "--json")[0]["totals"]


def test_a_long_context_tier_follows_the_request_and_not_the_turn(project):
    claude = Claude(project)
    claude.ask("one")
    for size in (150_000, 150_000, 250_000):
        claude.answer("ok", usage={"input_tokens": size})
    assert total()["cost_usd"] == pytest.approx(0.3 * 3 + 0.25 * 6)


def test_a_speed_has_its_own_price_or_none(project):
    claude = Claude(project)
    for model in ("claude-opus-5-6", "claude-sonnet-4-5"):
        claude.turn("one", "1", model=model, usage={"input_tokens": 1000, "speed": "fast"})
    fast = calc_price(
        Usage(input_tokens=1000), "claude-opus-5-6", price_context={"speed": "fast"}
    ).total_price
    assert [run.cost_usd for run in runs()] == [pytest.approx(float(fast)), None]
    assert total()["unpriced_models"] == ["claude-sonnet-4-5 (fast)"]


@pytest.mark.parametrize(
    "model", ["claude-opus-5-6[1m]", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "openai/gpt-5"]
)
def test_a_decorated_name_is_priced(model):
    assert PRICES.tariff(model, "", 2_000_000).cost(1000, 0, 0, 0, 0) > 0


def test_a_change_of_price_reprices_old_runs(project):
    Codex(project).turn("one", "1")
    listed = total()["cost_usd"]
    configure('[prices."gpt-5"]\ninput = 1000\noutput = 2000\ncache_read = 100')
    assert runs()[0].cost_usd == total()["cost_usd"] == pytest.approx(0.06 + 0.004 + 0.014)
    configure("")
    assert total()["cost_usd"] == listed
