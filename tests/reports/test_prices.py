import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.commands import json_lines
from tests.hosts import Claude, Codex
from tests.stores import configure, runs
from turnfeed.runs.prices import QUARTER_MS, PriceList, edition, price_name

MODELS = ["claude-opus-5-6", "claude-opus-4-6", "claude-sonnet-4-5", "gpt-5", "gpt-6.2-sol", "gemini-2.5-pro"]
PRICES = PriceList({})
# In January 2027.
QUARTER = 2_000_000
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


def cost(model, tier="", prices=PRICES):
    """Of 1,000 tokens of each kind."""
    tariff = prices.tariff(model, tier, QUARTER)
    return tariff and pytest.approx(tariff.cost(1000, 1000, 1000, 0, 1000))


def listed(model, provider, **context):
    usage = Usage(input_tokens=3000, cache_read_tokens=1000, cache_write_tokens=1000, output_tokens=1000)
    moment = datetime.fromtimestamp(QUARTER * QUARTER_MS / 1000, UTC)
    price = calc_price(
        usage, model, provider_id=provider, genai_request_timestamp=moment, price_context=context
    )
    return float(price.total_price)


BEDROCK_SONNET = "anthropic.claude-sonnet-4-5-20250929-v1:0"
ARN = "arn:aws:bedrock:us-east-1:123456789012"


@pytest.mark.parametrize(
    ("reported", "provider", "model"),
    [
        ("claude-opus-5-6[1m]", "anthropic", "claude-opus-5-6"),
        (f"us.{BEDROCK_SONNET}", "aws", f"us.{BEDROCK_SONNET}"),
        (f"global.{BEDROCK_SONNET}[1m]", "aws", f"global.{BEDROCK_SONNET}"),
        (f"ca.{BEDROCK_SONNET}", "aws", BEDROCK_SONNET),
        (f"{ARN}:inference-profile/us.anthropic.claude-opus-5-6", "aws", "us.anthropic.claude-opus-5-6"),
        (f"{ARN}:foundation-model/{BEDROCK_SONNET}", "aws", BEDROCK_SONNET),
        ("bedrock/converse/eu.anthropic.claude-opus-5-6", "aws", "eu.anthropic.claude-opus-5-6"),
        ("openai.gpt-5.5", "aws", "openai.gpt-5.5"),
        ("us.openai.gpt-5.5", "aws", "openai.gpt-5.5"),
        ("qwen.qwen3-coder-480b-a35b-v1:0", "aws", "qwen.qwen3-coder-480b-a35b-v1:0"),
        ("moonshotai.kimi-k2.5", "moonshotai", "kimi-k2.5"),
        ("deepseek.v3.2", "deepseek", "deepseek-v3.2"),
        ("claude-sonnet-4-5@20250929", "google", "claude-sonnet-4-5"),
        ("claude-3-5-sonnet-v2@20241022", "google", "claude-3-5-sonnet"),
        ("vertex_ai/claude-opus-4-6", "google", "claude-opus-4-6"),
        ("projects/p/locations/global/publishers/google/models/gemini-2.5-pro", "google", "gemini-2.5-pro"),
        ("zai-org/glm-5.2-maas", "google", "zai-org/glm-5.2-maas"),
        ("anthropic/claude-sonnet-4-5-20250929", "anthropic", "claude-sonnet-4-5"),
        ("azure/gpt-5", "azure", "gpt-5"),
        ("gemini/gemini-2.5-pro", "google", "gemini-2.5-pro"),
        ("zai/glm-4.7", "zai", "glm-4.7"),
        ("groq/openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"),
        ("litellm_proxy/our-team/gpt-5.5", "openai", "gpt-5.5"),
        ("openai/gpt-5", "openrouter", "openai/gpt-5"),
        ("openrouter/z-ai/glm-4.7", "openrouter", "z-ai/glm-4.7"),
        ("moonshotai/kimi-k2.5:nitro", "openrouter", "moonshotai/kimi-k2.5"),
        ("qwen/qwen3-coder:free", "openrouter", "qwen/qwen3-coder:free"),
        ("deepseek-chat", "deepseek", "deepseek-chat"),
        ("deepseek-ai/DeepSeek-V3.2", "deepseek", "deepseek-v3.2"),
        ("kimi-k2-0905", "openrouter", "moonshotai/kimi-k2-0905"),
        ("MiniMax-M2.7", "minimax", "MiniMax-M2.7"),
        ("GLM-4.6", "zai", "glm-4.6"),
        ("qwen3-coder-plus", "openrouter", "qwen/qwen3-coder-plus"),
        ("dashscope/qwen3-max", "openrouter", "qwen/qwen3-max"),
    ],
)
def test_a_name_finds_its_sellers_price(reported, provider, model):
    assert cost(reported) == listed(model, provider)


@pytest.mark.parametrize(
    "model",
    [
        "",
        "/",
        "auto",
        "codex-auto-review",
        f"{ARN}:application-inference-profile/a1b2c3",
        "ollama/qwen3-coder",
        "hosted_vllm/openai/gpt-oss-120b",
        "qwen3-coder:30b",
        "deepseek-r1:7b",
        "deepseek-r1:1.5b-qwen-distill-q4_K_M",
        "mistral-small:latest",
        "anthropic/claude-sonnet-4.5:free",
        pytest.param("a/" * 5000, id="long"),
    ],
)
def test_no_price_is_made_up(model):
    assert cost(model) is None


def test_a_reseller_does_not_get_the_makers_price_for_a_tier():
    assert cost("gpt-5.5", "flex") == listed("gpt-5.5", "openai", service_tier="flex")
    assert cost("azure/gpt-5.5", "flex") is None


def test_inference_in_the_us_costs_a_tenth_more():
    # Claude Code's own figure for this request.
    tariff = PRICES.tariff("claude-opus-4-6", "us", QUARTER)
    assert tariff.cost(101, 2000, 300, 0, 41) == pytest.approx(0.0048455)
    assert cost("claude-opus-5-6", "fast us") == 1.1 * listed("claude-opus-5-6", "anthropic", speed="fast")
    assert cost("claude-opus-4-6", "eu") == listed("claude-opus-4-6", "anthropic")
    assert cost("claude-sonnet-4-5", "fast us") is None


def test_an_own_price_holds_wherever_the_request_ran():
    rates = {"house": 1, "house (fast)": 2, "claude-opus-4-6": 3, "claude-opus-4-6 (us)": 4}
    own = PriceList({name: {"input": rate, "output": rate} for name, rate in rates.items()})
    assert [cost("house", tier, own) for tier in ("us", "eu", "fast us")] == [0.004, 0.004, 0.008]
    assert [cost("claude-opus-4-6", tier, own) for tier in ("", "us")] == [0.012, 0.016]
    assert [price_name("house", tier) for tier in ("us", "fast us")] == ["house", "house (fast)"]


def test_a_month_of_requests_asks_genai_prices_no_more_than_one_does(monkeypatch):
    calls, calculate = [], ModelPrice.calc_price
    monkeypatch.setattr(ModelPrice, "calc_price", lambda *args: calls.append(args) or calculate(*args))
    prices = PriceList({})
    prices.tariff("claude-opus-5-6", "fast us", QUARTER)
    for_one = len(calls)
    assert all(prices.tariff("claude-opus-5-6", "fast us", QUARTER + later) for later in range(3000))
    assert len(calls) == for_one > 0


def test_the_edition_follows_the_installed_release(home, monkeypatch):
    before = edition({})
    (home / "site/genai_prices-99.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(home / "site")
    assert edition({}) != before


def test_the_edition_imports_nothing_slow():
    code = "import sys; from turnfeed.runs.prices import edition; edition({}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert {"turnfeed.runs.prices", "genai_prices", "importlib.metadata"} & set(done.stdout.split()) == {
        "turnfeed.runs.prices"
    }


def test_a_change_of_price_reprices_old_runs(project):
    Codex(project).turn("one", "1")
    before = total()["cost_usd"]
    configure('[prices."gpt-5"]\ninput = 1000\noutput = 2000\ncache_read = 100')
    assert runs()[0].cost_usd == total()["cost_usd"] == pytest.approx(0.06 + 0.004 + 0.014)
    configure("")
    assert total()["cost_usd"] == before
