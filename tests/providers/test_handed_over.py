import dataclasses
import json
import re
from collections import namedtuple
from datetime import datetime

import anthropic
import openai
import pydantic
import pytest

from pytest_prefixguard.cache import stable_prefix
from pytest_prefixguard.providers import PromptError, to_request

TOOL = {"name": "search", "input_schema": {"type": "object"}}
QUESTION = {"role": "user", "content": "Q"}
BODY = {"model": "m", "system": "S", "messages": [QUESTION]}


@dataclasses.dataclass
class Parts:
    system: str
    tools: tuple


class Model(pydantic.BaseModel):
    system: str = "S"
    tools: list | None = None


class ChainMessage(pydantic.BaseModel):
    content: str
    type: str = "system"
    id: str = "not sent"


def labels(value):
    return [block.label for block in to_request(value).prompt.blocks]


@pytest.mark.parametrize(
    "value",
    [
        "S",
        b"S",
        ["S"],
        ("S", None),
        {"S"},
        {"type": "text", "text": "S"},
        [{"text": "S"}, {"cachePoint": {"type": "default"}}],
        [anthropic.types.TextBlock(type="text", text="S")],
        {"system": "S", "tools": anthropic.NOT_GIVEN, "thinking": anthropic.omit},
        {"instructions": "S", "tools": openai.omit, "timeout": object(), "api_key": "k"},
        {"system": "T", "extra_body": {"system": "S"}},
        {"system_instruction": "S"},
        {"system": "S", "user_prompt": "Q"},
        [{"role": "system", "content": "S"}],
        [("system", "S")],
        [ChainMessage(content="S")],
        Parts("S", ()),
        Model(),
    ],
)
def test_ways_to_hand_over_a_system_prompt(value):
    request = to_request(value)
    assert (request.prompt.text, labels(value), request.partial) == ("S", ["system[0]"], True)


@pytest.mark.parametrize(
    "value",
    [
        ("S", [TOOL]),
        ([TOOL], ["S"]),
        {"system": "S", "tools": [TOOL]},
        {"system": "S", "tools": {"search": {"description": "Find it."}}},
        namedtuple("Pair", "system tools")("S", [TOOL]),
        Parts("S", (TOOL,)),
        ["S", {"type": "function", "function": {"name": "search"}}],
    ],
)
def test_tools_come_before_system(value):
    assert labels(value) == ["tools[0] (search)", "system[0]"]


def test_generators_are_read():
    assert to_request(line for line in "ab").prompt.text == "a\nb"


@pytest.mark.parametrize("value", [BODY, json.dumps(BODY), json.dumps(BODY).encode()])
def test_a_whole_request(value):
    assert labels(value) == ["model", "system[0]", "messages[0]"]
    assert not to_request(value).partial


def test_keyword_arguments_of_googles_sdk():
    value = {"model": "models/g", "contents": "Q", "config": {"system_instruction": "S"}}
    assert [block.text for block in to_request(value).prompt.blocks] == ["g", "S", "Q"]


@pytest.mark.parametrize(
    ("message", "api"),
    [
        ({"role": "model", "parts": [{"text": "A"}]}, "gemini"),
        ({"type": "function_call", "name": "search", "arguments": "{}"}, "openai-responses"),
    ],
)
def test_loose_messages_of_other_apis(message, api):
    request = to_request([message])
    assert (request.api, request.prompt.blocks[0].role) == (api, "assistant")


@pytest.mark.parametrize(
    "value",
    [
        {"system_prompt": "volatile", "tools": [TOOL]},
        {"system": "S", "context": {"now": "volatile"}},
        {"model": "m", "system_prompt": "volatile", "messages": [QUESTION]},
        {"model": "m", "instructions": "volatile", "messages": [QUESTION]},
        {"persona": "volatile"},
        '{"messages": "volatile"}',
        "{not JSON, but volatile",
    ],
)
def test_text_under_the_users_own_names_is_not_dropped(value):
    assert "volatile" in to_request(value).prompt.text


def test_unknown_fields_of_a_whole_request_are_outside_the_key():
    assert to_request({**BODY, "trace_id": "1"}) == to_request(BODY)


@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: {"system": d}, lambda d: {"tools": d}])
def test_order_of_the_users_own_keys_counts(wrap):
    assert to_request(wrap({"a": 1, "b": 2})) != to_request(wrap({"b": 2, "a": 1}))


def test_a_set_keeps_the_order_that_it_would_be_sent_in():
    numbers = {8, 1}
    assert list(numbers) != sorted(numbers)
    text = to_request([{"name": "n", "input_schema": {"enum": numbers}}]).prompt.text
    assert json.loads(text)["input_schema"]["enum"] == list(numbers)


def test_values_that_json_lacks():
    schema = {"at": datetime(2024, 3, 5), "max": 2**70, 1: b"hi"}
    text = to_request([{"name": "n", "input_schema": schema}]).prompt.text
    expected = {"at": "2024-03-05T00:00:00", "max": 2**70, "1": "aGk="}
    assert json.loads(text)["input_schema"] == expected


def containing_itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "is a `return` missing"),
        (anthropic.NOT_GIVEN, "NOT_GIVEN"),
        ("", "empty"),
        ([], "empty"),
        ({}, "empty"),
        ({"model": "m", "system": "", "tools": [], "messages": []}, "empty"),
        (True, "the bool True"),
        (object(), "of type object"),
        ({"tools": [len]}, "the prompt['tools'][0] is of type builtin_function"),
        (b"\xff", "UTF-8"),
        ([{"name": "\udc80"}], "UTF-8"),
        (containing_itself(), "contains itself"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_errors_name_the_cause(value, words):
    with pytest.raises(PromptError, match=re.escape(words)):
        to_request(value)


def test_a_coroutine_was_not_awaited():
    async def render():
        return "S"

    coroutine = render()
    with pytest.raises(PromptError, match="never awaited"):
        to_request(coroutine)
    coroutine.close()


@pytest.mark.parametrize("wrap", [dict, lambda **config: {"model": "m", "config": config}])
def test_the_options_of_googles_client_are_no_prompt(wrap):
    options = {"headers": {"x-key": "secret"}, "httpx_client": object()}
    value = wrap(system_instruction="Rules.", labels={"run": "7"}, http_options=options)
    assert to_request(value).prompt.text == "Rules."


def test_loose_items_without_a_role_are_history():
    approval = {"type": "mcp_approval_request", "name": "erase", "arguments": "{}"}
    request = to_request([{"role": "user", "content": "Q"}, approval, {"type": "compaction"}])
    assert [block.label for block in request.prompt.blocks] == [f"messages[{i}]" for i in range(3)]


@pytest.mark.parametrize("spell", [str, str.encode])
def test_the_arguments_of_invoke_model(spell):
    body = '{"system": "Rules.", "messages": [{"role": "user", "content": "Q"}]}'
    request = to_request({"modelId": "anthropic.claude-x", "body": spell(body)})
    assert (request.model, stable_prefix(request).text) == ("anthropic.claude-x", "Rules.")
