"""The counts of a response as providers and loggers spell them, and what decides their price."""

from pathlib import Path

import pytest

from pytest_prefixguard.logs.billing import billing_of
from pytest_prefixguard.providers import Usage
from pytest_prefixguard.providers.responses import usage_of

UNKNOWN = Usage(90, has_cache_counts=False)
HOUR = {"ephemeral_1h_input_tokens": 30, "ephemeral_5m_input_tokens": 10}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"input_tokens": 10.0, "cache_read_input_tokens": "80"}, Usage(90, 80)),
        ({"prompt_tokens": "90.0", "cached_tokens": 80}, Usage(90, 80)),
        ({"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": 0}}, Usage(90)),
        ({"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": None}}, UNKNOWN),
        ({"input_tokens": 90}, UNKNOWN),
        ({"inputTokens": 90}, UNKNOWN),
        ({"promptTokenCount": 90}, Usage(90)),
        ({"input_tokens": 90, "input_tokens_details": {"cached_tokens": 80}}, Usage(90, 80)),
        ({"input_tokens": 90, "input_token_details": HOUR}, Usage(90, 0, 40, 0, 30)),
        (
            {"input_tokens": 50, "cache_creation_input_tokens": 40, "cache_creation": HOUR},
            Usage(90, 0, 40, 0, 30),
        ),
        ({"prompt_tokens": "many"}, None),
    ],
)
def test_spellings(given, expected):
    assert usage_of([{"usage": given}]) == expected


def test_the_response_and_the_host_decide_the_price():
    response = {"model": "gpt-5.4", "service_tier": "flex"}
    url, asked = "https://shop.openai.azure.com/v1", {"service_tier": "priority"}
    found = billing_of("support", [response], asked, url, "openai")
    assert found == ("gpt-5.4", "azure", (("service_tier", "flex"),))
    assert billing_of("m", [{"service_tier": "default"}], asked, None, "bedrock") == ("", "aws", ())


def test_a_trace_of_version_1_opens_whole(report):
    trace = Path(__file__).with_name("data") / "trace_version_1.jsonl"
    found = report("analyze", trace)
    assert [(r["input_tokens"], r["cache_read_tokens"], r["cause"]) for r in found["requests"]] == [
        (2505, 0, "first-request"),
        (2505, 2500, None),
        (2505, 0, "system-changed"),
    ]
    assert found["summary"]["skipped"] == 0
    assert "look" in str(report("tools", trace))
