"""Tool calls, reasoning and usage, as the real SDKs read them, plain and streamed."""

import anthropic
import openai
import pytest

from pytest_prefixguard import Reply
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import FakeProvider
from pytest_prefixguard.providers.tool_use import calls_in

REPLY = Reply("Looking.", [("wind", {"port": "Dover"}), ("rain", {})], reasoning="Hm.")
ASK = [{"role": "user", "content": "Hi"}]
LONG = "Be brief. " * 1000
SCHEMA = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}


@pytest.fixture(autouse=True)
def capture():
    with Capture(Mode.FAKE, provider=FakeProvider([REPLY, REPLY])) as capture:
        yield capture


def test_anthropic():
    fields = {"model": "claude-sonnet-4-6", "max_tokens": 9, "system": LONG, "messages": ASK}
    messages = anthropic.Anthropic().messages
    plain = messages.create(**fields, cache_control={"type": "ephemeral"})
    with messages.stream(**fields, cache_control={"type": "ephemeral"}) as stream:
        streamed = stream.get_final_message()
    for message in (plain, streamed):
        thought, text, wind, rain = message.content
        assert (thought.thinking, text.text) == ("Hm.", "Looking.")
        assert [(wind.name, wind.input), (rain.name, rain.input)] == REPLY.calls
        assert thought.signature
    assert plain.usage.cache_creation_input_tokens == streamed.usage.cache_read_input_tokens > 2000
    assert messages.create(**fields).usage.cache_read_input_tokens == 0
    assert messages.count_tokens(model="claude", system=LONG, messages=ASK).input_tokens > 2000


def test_chat():
    completions = openai.OpenAI().chat.completions
    fields = {"model": "gpt-5", "messages": [{"role": "system", "content": LONG}, *ASK]}
    plain = completions.create(**fields)
    with completions.stream(**fields) as stream:
        streamed = stream.get_final_completion()
    for completion in (plain, streamed):
        calls = completion.choices[0].message.tool_calls
        assert [call.function.arguments for call in calls] == ['{"port":"Dover"}', "{}"]
    assert plain.usage.prompt_tokens_details.cached_tokens == 0
    assert streamed.usage.prompt_tokens_details.cached_tokens > 2000


def test_responses():
    responses = openai.OpenAI().responses
    plain = responses.create(model="gpt-5", instructions=LONG, input="Hi")
    later = {"instructions": LONG, "previous_response_id": plain.id}
    with responses.stream(model="gpt-5", input="More", **later) as stream:
        streamed = stream.get_final_response()
    for response in (plain, streamed):
        kinds = [item.type for item in response.output]
        assert kinds == ["reasoning", "message", "function_call", "function_call"]
    assert streamed.usage.input_tokens_details.cached_tokens == plain.usage.input_tokens


def test_only_named_tools_are_called(capture):
    provider = capture.provider = FakeProvider()
    tools = [{"name": n, "input_schema": SCHEMA} for n in ("wind", "erase_all", "final_answer")]
    fields = {"model": "claude", "max_tokens": 9, "tools": tools, "messages": ASK}
    create = anthropic.Anthropic().messages.create
    assert create(**fields, tool_choice={"type": "any"}).stop_reason == "end_turn"
    provider.begin_turn([("wind", None)])
    assert create(**fields, tool_choice={"type": "none"}).stop_reason == "end_turn"
    fork = {**fields, "messages": [{"role": "user", "content": "Sum this up. Call no tool."}]}
    assert create(**fork).stop_reason == "end_turn"
    assert [(call.name, call.input) for call in create(**fields).content] == [("wind", {"days": 1})]
    assert create(**fields).stop_reason == "end_turn"


def test_a_custom_tool_is_called_with_text(capture):
    capture.provider = FakeProvider([Reply(calls=[("patch", {"input": "+ x"})])] * 2)
    client = openai.OpenAI(_strict_response_validation=True)
    tools = [{"type": "custom", "name": "patch"}]
    with client.responses.stream(model="gpt-5", input=ASK, tools=tools) as stream:
        (item,) = stream.get_final_response().output
    tools = [{"type": "custom", "custom": {"name": "patch"}}]
    completion = client.chat.completions.create(model="gpt-5", messages=ASK, tools=tools)
    message = completion.choices[0].message
    assert item.input == message.tool_calls[0].custom.input == "+ x"
    client.responses.create(model="gpt-5", input=[*ASK, item])
    client.chat.completions.create(model="gpt-5", messages=[*ASK, message])
    assert [call.name for sent in capture.requests for call in calls_in(sent)] == ["patch"] * 2
