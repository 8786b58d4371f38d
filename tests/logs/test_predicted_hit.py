"""A model's minimum is in the provider's tokens, and the replay has only estimates."""

import pytest

TOOL = {"name": "search", "input_schema": {"type": "object"}}


def claude(tokens, total=None, *, tools=(), question="Hello", read=0):
    system = [{"type": "text", "text": "word" * tokens, "cache_control": {"type": "ephemeral"}}]
    messages = [{"role": "user", "content": question}]
    request = {"model": "claude-sonnet-4-6", "tools": tools, "system": system, "messages": messages}
    if total is None:
        return {"request": request}
    usage = {"input_tokens": total - read, "cache_read_input_tokens": read}
    return {"request": request, "response": {"usage": usage}}


def chat(model, total, text="Hello there, " * 10):
    request = {"model": model, "messages": [{"role": "user", "content": text}]}
    usage = {"prompt_tokens": total, "prompt_tokens_details": {"cached_tokens": 0}}
    return {"request": request, "response": {"usage": usage}}


@pytest.fixture
def rows(report, log):
    return lambda *records: report("analyze", log(records))["requests"]


@pytest.mark.parametrize(
    ("record", "is_hit"),
    [
        pytest.param(claude(800, 1100), True, id="dense text"),
        pytest.param(claude(1200, 900), False, id="sparse text"),
        pytest.param(claude(600, 1700, tools=[TOOL], question="word" * 500), True, id="tools"),
        pytest.param(claude(600, 1700, question="word" * 500), False, id="a dense question"),
        pytest.param(claude(700, tools=[TOOL]), True, id="tools and no total"),
        pytest.param(claude(700), False, id="no tools and no total"),
        pytest.param(claude(800, 900, read=890), False, id="cache counts are not seen"),
        pytest.param(chat("gpt-oss:120b", 200), True, id="an open model"),
        pytest.param(chat("gpt-4o", 200), False, id="a hosted model"),
        pytest.param(chat("kimi-k3", 200), False, id="an unpublished minimum"),
    ],
)
def test_a_repeated_request_hits_if_the_provider_counts_it_as_long_enough(rows, record, is_hit):
    assert [row["predicted_hit"] for row in rows(record, record)] == [False, is_hit]


def test_a_request_under_the_minimum_reads_nothing_of_one_that_the_server_made_longer(rows):
    assert not rows(chat("gpt-4.1", 17000), chat("gpt-4.1", 500))[1]["predicted_hit"]


def test_grok_reads_its_own_preamble_on_a_first_request(rows):
    assert rows(chat("grok-4.3", 200))[0]["predicted_hit"]


def test_a_miss_under_an_unpublished_minimum_is_not_blamed_on_the_endpoint(rows):
    assert rows(*[chat("deepseek-chat", 60)] * 2)[1]["cause"] == "below-minimum"


def test_minimax_needs_no_breakpoint_behind_the_messages_api(rows):
    record = claude(2000)
    record["request"] |= {"model": "MiniMax-M3", "system": "word" * 2000}
    assert rows(record, record)[1]["predicted_hit"]
