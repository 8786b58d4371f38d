"""Whatever a body holds, it gives a request that every check can use, or a `PromptError`."""

import json
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_prefixguard.cache import head
from pytest_prefixguard.cache.audit import Tolerance, audit
from pytest_prefixguard.cache.grouping import predecessors
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.capture.fake_provider import FakeProvider
from pytest_prefixguard.prefix import Prefix, first_difference
from pytest_prefixguard.providers import PromptError, read_request, to_request
from pytest_prefixguard.providers.contents import tools_of, without_text
from pytest_prefixguard.providers.tool_use import calls_in, definitions_in

MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
SCHEMA = {
    "$defs": {"n": {"type": "integer", "exclusiveMinimum": 0, "maximum": 9, "multipleOf": 2}},
    "properties": {
        "a": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/n"}},
        "s": {"anyOf": [{"type": "string", "format": "date", "minLength": 1, "maxLength": 9}]},
    },
    "required": ["a", "s"],
}
FUNCTION = {"name": "f", "parameters": SCHEMA}
CALL = {"name": "f", "arguments": '{"a":1}'}
BODIES = {
    "/v1/messages": {
        "model": "claude",
        "thread": {"previous_message_id": None},
        "system": [{"type": "text", "text": "S", **MARK}],
        "tools": [{"name": "f", "input_schema": SCHEMA}],
        "mcp_servers": [{"type": "url", "name": "m", "url": "u"}],
        "output_config": {"format": {"schema": SCHEMA}},
        "messages": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "name": "f", "input": {"a": 1}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "image"}]}]},
        ],
        **MARK,
    },
    "/chat/completions": {
        "model": "gpt",
        "stream": True,
        "tools": [{"function": FUNCTION}],
        "response_format": {"json_schema": {"schema": SCHEMA}},
        "messages": [
            {"role": "system", "content": "S"},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": CALL}]},
            {"role": "tool", "content": "R"},
        ],
    },
    "/responses": {
        "instructions": "S",
        "stream": True,
        "conversation": {"id": "c"},
        "previous_response_id": None,
        "tools": [FUNCTION],
        "input": [{"type": "function_call", **CALL}, {"role": "user", "content": "Q"}],
    },
    "/models/m:generateContent": {
        "systemInstruction": {"parts": [{"text": "S"}]},
        "tools": [{"functionDeclarations": [FUNCTION]}],
        "generationConfig": {"responseSchema": SCHEMA, "responseFormat": [{"text": {}}]},
        "contents": [
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"a": 1}}}]}
        ],
    },
    "/model/m/converse-stream": {
        "system": [{"text": "S"}, {"cachePoint": {"ttl": "1h"}}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "f", "inputSchema": {"json": SCHEMA}}}]},
        "additionalModelRequestFields": {"thinking": {"type": "enabled"}},
        "messages": [{"role": "assistant", "content": [{"toolUse": {"name": "f", "input": {}}}]}],
    },
}


def nested(depth, leaf=1):
    return reduce(lambda inner, _: {"content": [inner]}, range(depth // 2), leaf)


JUNK = [
    *(None, True, -1, 1.5, 10**30, 10**400, float("nan"), float("inf"), "", "{}", "\ud83d"),
    *([], [None], [[]], ["x", 1], {}, {"type": []}, {"\udc80": 1}, {"$ref": "#"}),
    *map(nested, (240, 300, 3000)),
]


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def replaced(value, place, junk):
    if not place:
        return junk
    copy = value.copy()
    copy[place[0]] = replaced(value[place[0]], place[1:], junk)
    return copy


def use(request, other, path):
    prompt = request.prompt
    sections = [block.section for block in prompt.blocks]
    assert sections == sorted(sections)
    assert Prefix.from_json(json.loads(json.dumps(prompt.blocks))) == prompt
    repr(prompt), head(request), prompt.masked(["S"]), prompt.find("absent")
    calls_in(request), definitions_in(request), list(map(without_text, prompt.blocks))
    requests = [other, request, other]
    predecessors(requests), audit(Run(requests, [None, 0, 1]), Tolerance(clear_at_least=1))
    provider = FakeProvider()
    provider.begin_turn([(name, None) for name in tools_of(request)])
    assert [provider.answer(request, path).status for _ in range(2)] == [200, 200]


PLACES = [(path, place) for path, body in BODIES.items() for place in places(body)]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(PLACES), st.integers(0, len(JUNK) - 1), st.booleans())
def test_junk_anywhere_in_a_body(where, junk, is_sent):
    path, place = where
    body = replaced(BODIES[path], place, JUNK[junk])
    try:
        request = read_request(body, path) if is_sent else to_request(body)
    except PromptError:
        return
    if request:
        use(request, read_request(BODIES[path], path), path)


def test_deep_schemas_can_be_compared():
    a, b = (to_request([{"name": "f", "parameters": nested(250, n)}]).prompt for n in (1, 2))
    assert first_difference(a, b).cause == "tools-changed"


def test_too_deep_a_body_is_a_clear_error():
    with pytest.raises(PromptError, match="nested too deeply"):
        read_request({"messages": [nested(300)]}, "/v1/messages")


@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_a_number_that_json_lacks_does_not_leak_into_later_requests(number):
    def prompt(tools):
        body = {"system": "S", "tools": tools, "messages": [{"role": "user", "content": "Q"}]}
        return read_request(body, "/v1/messages").prompt.text.split()

    assert [prompt(tools) for tools in (number, number, None)] == [["S", "Q"]] * 3
