import json
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from pytest_prefixguard.cost.prices import Billing, Prices
from pytest_prefixguard.providers import Usage

WHEN = datetime(2026, 11, 3, 12, tzinfo=UTC)


def listed(usage, model, provider=None, when=WHEN, context=()):
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.read,
        cache_write_tokens=usage.written,
        cache_write_1h_tokens=usage.written_1h,
    )
    return float(
        genai_prices.calc_price(
            tokens,
            model,
            provider_id=provider,
            genai_request_timestamp=when,
            price_context=dict(context),
        ).input_price
    )


def ours(usage, model, billing, when=WHEN, flags=()):
    return Prices(flags).of_request(model, usage, when.timestamp(), billing).of_input(usage)


@pytest.mark.parametrize("size", [10_000, 200_000, 200_001, 300_000])
@pytest.mark.parametrize(
    ("model", "provider", "context"),
    [
        ("claude-sonnet-4-5", None, ()),
        ("claude-sonnet-4-5", None, (("processing", "batch"),)),
        ("claude-opus-5-6", None, (("speed", "fast"),)),
        ("gpt-5.4", None, (("service_tier", "priority"),)),
        ("gpt-5.4", "azure", ()),
        ("gemini-2.5-pro", None, ()),
        ("us.anthropic.claude-sonnet-4-6", "aws", ()),
        ("anthropic/claude-sonnet-4.6", "openrouter", ()),
    ],
)
def test_a_request_costs_what_genai_prices_says(model, provider, context, size):
    usage = Usage(size, read=1000, written=5000, written_1h=2000)
    expected = listed(usage, model, provider, context=context)
    assert ours(usage, model, Billing("", provider, context)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "times"),
    [
        ("claude-sonnet-4-6", [WHEN.replace(month=2), WHEN]),
        ("deepseek-chat", [datetime(2025, 6, 2, 16, minute, tzinfo=UTC) for minute in (29, 30)]),
    ],
)
def test_the_date_and_the_hour_count(model, times):
    usage = Usage(300_000)
    first, second = (ours(usage, model, Billing(), when) for when in times)
    assert [first, second] == pytest.approx([listed(usage, model, when=when) for when in times])
    assert first > second


@pytest.mark.parametrize(
    ("asked", "billing", "model", "provider"),
    [
        ("gpt-4", Billing("gpt-5.4-2026-03-05", "azure"), "gpt-5.4", "azure"),
        ("eu.anthropic.claude-sonnet-4-6", Billing("claude-sonnet-4-6"), None, "aws"),
        ("bedrock/us.anthropic.claude-sonnet-4-6", Billing(), None, "aws"),
        ("anthropic/claude-sonnet-4.6", Billing(), "claude-sonnet-4-6", None),
        ("claude-sonnet-4-6", Billing(provider="our-gateway"), None, None),
    ],
)
def test_a_model_is_found_under_other_names(asked, billing, model, provider):
    expected = listed(Usage(1000), model or asked.rpartition("/")[2], provider)
    assert ours(Usage(1000), asked, billing) == pytest.approx(expected)


def test_no_listed_model_raises():
    prices = Prices()
    found = [
        prices.of_request(model.id, Usage(1000), None, Billing(provider=provider.id))
        for provider in providers
        for model in provider.models
    ]
    assert sum(price is not None for price in found) > len(found) / 2


@pytest.mark.parametrize(("rates", "usd"), [("3,15", 3), ("3,15,1,4", 6), ("3,15,1,4,5", 5)])
def test_the_users_own_price_comes_first(rates, usd):
    usage, billing = Usage(10**6, written=10**6, written_1h=10**6), Billing("gpt-5.4")
    for name in ("shop", "gpt-5.4"):
        assert ours(usage, "shop", billing, flags=[f"{name}={rates}"]) == usd


def test_diff_and_analyze_price_a_lost_hour_alike(run, report, log, body):
    bodies = [body(n, n, cache_control={"type": "ephemeral", "ttl": "1h"}) for n in range(2)]
    files = [log([each], f"{n}.json") for n, each in enumerate(bodies)]
    pair = json.loads(run("diff", *files, "--output-format=json").stdout)
    assert pair["wasted_usd"] == pytest.approx(pair["tokens_lost"] * (6 - 0.3) / 1e6, abs=1e-6)
    assert report("analyze", log(bodies))["summary"]["wasted_usd"] == pair["wasted_usd"]
