"""Each API's body as blocks: order, equal spellings, and what is inside the cache key."""

import pytest

from pytest_prefixguard.prefix import first_difference
from pytest_prefixguard.prefix.difference import shared_blocks
from pytest_prefixguard.providers import PROVIDERS, read_request

MARK = {"cache_control": {"type": "ephemeral"}}
POINT = {"cachePoint": {"type": "default"}}
SCHEMA = {"type": "object", "properties": {"query": {}, "max_hits": {}}}
SWAPPED = {"type": "object", "properties": {"max_hits": {}, "query": {}}}
TOOL = {"name": "search", "description": "Find it.", "input_schema": SCHEMA}
FUNCTION = {"name": "search", "parameters": SCHEMA}
SPEC = {"toolSpec": {"name": "search", "inputSchema": {"json": SCHEMA}}}


def user(content):
    return {"role": "user", "content": content}


def text(words, kind="text", **extra):
    return {"type": kind, "text": words, **extra}


def result(content, **extra):
    return [user([{"type": "tool_result", "tool_use_id": "1", "content": content, **extra}])]


def called(arguments):
    return [{"role": "assistant", "content": [{"type": "tool_use", "input": arguments}]}]


def added(tool, **extra):
    addition = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
    return [user("Q"), {"role": "system", "content": [addition], **extra}]


def linked(url):
    return {"messages": [user([{"type": "document", "source": {"type": "url", "url": url}}])]}


def effort(level):
    return {"output_config": {"effort": level}}


OPUS = {"model": "claude-opus-5-5"}
BODIES = {
    "anthropic": {"model": "m", "messages": [user("Q")], "system": "S", "tools": [TOOL]},
    "openai-chat": {
        "model": "m",
        "messages": [{"role": "system", "content": "S"}, user("Q")],
        "tools": [{"type": "function", "function": FUNCTION}],
    },
    "openai-responses": {
        "model": "m",
        "input": "Q",
        "instructions": "S",
        "tools": [{"type": "function", **FUNCTION}],
    },
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": "Q"}]}],
        "systemInstruction": {"parts": [{"text": "S"}]},
        "tools": [{"functionDeclarations": [FUNCTION]}],
    },
    "bedrock": {
        "messages": [user([{"text": "Q"}])],
        "system": [{"text": "S"}],
        "toolConfig": {"tools": [SPEC]},
    },
}
PATHS = {
    "anthropic": "/v1/messages",
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "gemini": "/v1beta/models/m:generateContent",
    "bedrock": "/model/m/converse",
}


def read(api, **fields):
    return read_request(BODIES[api] | fields, PATHS[api])


@pytest.mark.parametrize("api", PROVIDERS)
def test_blocks_come_in_cache_order(api):
    blocks = read(api).prompt.blocks
    assert [block.label for block in blocks[:3]] == ["model", "tools[0] (search)", "system[0]"]
    assert [blocks[0].text, *(block.text for block in blocks[2:])] == ["m", "S", "Q"]
    assert read_request(BODIES[api]).api == read(api).api == api


@pytest.mark.parametrize(
    ("api", "path", "model", "stream"),
    [
        ("anthropic", "/proxy/v1/messages?beta=true", "m", False),
        ("anthropic", "/v1/p/publishers/anthropic/models/c@1:rawPredict", "c@1", False),
        ("anthropic", "/model/us.c-v1%3A0/invoke-with-response-stream", "us.c-v1:0", True),
        ("openai-chat", "/openai/deployments/prod/chat/completions", "prod", False),
        ("gemini", "/v1beta/models/g-3:streamGenerateContent?alt=sse&key=k", "g-3", True),
        ("bedrock", "/model/arn%3Aaws%2Fprofile/converse-stream", "arn:aws/profile", True),
    ],
)
def test_model_and_streaming_in_the_url(api, path, model, stream):
    request = read_request(BODIES[api], path)
    assert (request.api, request.model, request.stream) == (api, model, stream)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages/count_tokens", BODIES["anthropic"]),
        ("/publishers/anthropic/models/count-tokens:rawPredict", BODIES["anthropic"]),
        ("/v1/threads/t/messages", user("Q")),
        ("/v1/embeddings", {"model": "m", "input": "Q"}),
        ("/v1/traces/ingest", BODIES["openai-chat"]),
        ("/v1/messages", ["not an object"]),
        (None, {"event": "started"}),
    ],
)
def test_other_calls_are_no_model_requests(path, body):
    assert read_request(body, path) is None


@pytest.mark.parametrize(
    ("api", "a", "b"),
    [
        ("anthropic", {}, {"system": [text("S", **MARK, citations=None)]}),
        ("anthropic", {}, {"messages": [user([text("Q", citations=[])])]}),
        ("anthropic", {}, {"tools": [{**dict(reversed(TOOL.items())), "type": "custom", **MARK}]}),
        ("anthropic", {}, {"tools": [{**TOOL, "name": "x", "defer_loading": True}, TOOL]}),
        ("anthropic", {}, {"max_tokens": 1, "metadata": {"user_id": "u"}, "container": "c"}),
        ("anthropic", {}, {"tool_choice": {"type": "auto"}, "output_config": {"effort": "high"}}),
        ("anthropic", {"tools": []}, {"tools": None}),
        ("anthropic", OPUS, OPUS | {"thinking": {"type": "adaptive"}, **effort("medium")}),
        ("anthropic", {"messages": added(TOOL)}, {"messages": added(TOOL | MARK)}),
        ("anthropic", {"messages": added(TOOL)}, {"messages": added(TOOL, clear_at="never")}),
        ("openai-chat", OPUS, OPUS | {"thinking": {"type": "adaptive"}}),
        ("gemini", {}, {"toolConfig": {"functionCallingConfig": {"mode": "AUTO"}}}),
        ("bedrock", {}, {"outputConfig": {"effort": "high"}}),
        (
            "anthropic",
            {"messages": result("ok")},
            {"messages": result([text("ok", **MARK)], is_error=False)},
        ),
        ("openai-chat", {}, {"tool_choice": "none", "parallel_tool_calls": True, "seed": 1}),
        ("openai-chat", {"messages": [user("Q")]}, {"messages": [{**user("Q"), "name": None}]}),
        ("openai-responses", {}, {"input": [{"type": "message", **user("Q")}]}),
        (
            "openai-responses",
            {},
            {"input": [user([text("Q", "input_text", prompt_cache_breakpoint={})])]},
        ),
        ("gemini", {}, {"tools": [{"function_declarations": [FUNCTION]}], "contents": "Q"}),
        ("gemini", {}, {"generationConfig": {"temperature": 1}}),
        ("bedrock", {}, {"system": [{"text": "S"}, POINT], "toolConfig": {"tools": [SPEC, POINT]}}),
        ("bedrock", {}, {"inferenceConfig": {"maxTokens": 1}, "requestMetadata": {"id": "1"}}),
    ],
)
def test_equal_spellings(api, a, b):
    assert first_difference(read(api, **a).prompt, read(api, **b).prompt) is None


@pytest.mark.parametrize(
    ("api", "a", "b", "cause"),
    [
        ("anthropic", {}, {"model": "n"}, "model-changed"),
        ("anthropic", OPUS, OPUS | effort("high"), "params-changed"),
        ("anthropic", OPUS, OPUS | {"thinking": {"type": "disabled"}}, "params-changed"),
        (
            "anthropic",
            linked("https://h/a?sig=1"),
            linked("https://h/a?sig=2"),
            "history-rewritten",
        ),
        ("bedrock", {}, {"additionalModelRequestFields": {"tools": [TOOL]}}, "tools-changed"),
        (
            "openai-responses",
            {"input": [{"role": "assistant", "content": "A", "phase": "commentary"}]},
            {"input": [{"role": "assistant", "content": "A"}]},
            "history-rewritten",
        ),
        ("anthropic", {}, {"tools": [{**TOOL, "input_schema": SWAPPED}]}, "tools-changed"),
        ("anthropic", {}, {"tools": [{**TOOL, "input_schema": SCHEMA | MARK}]}, "tools-changed"),
        ("anthropic", {"system": "ab"}, {"system": [text("a"), text("b")]}, "system-changed"),
        ("anthropic", {"messages": called({})}, {"messages": called(MARK)}, "history-rewritten"),
        (
            "anthropic",
            {"messages": called({"a": 1, "b": None})},
            {"messages": called({"b": None, "a": 1})},
            "history-rewritten",
        ),
        (
            "anthropic",
            {},
            {"messages": [user("Q"), {"role": "system", "content": "Late."}]},
            "history-rewritten",
        ),
        (
            "openai-chat",
            {
                "messages": [
                    {"role": "assistant", "tool_calls": [{"function": {"arguments": "{}"}}]}
                ]
            },
            {
                "messages": [
                    {"role": "assistant", "tool_calls": [{"function": {"arguments": "{ }"}}]}
                ]
            },
            "history-rewritten",
        ),
        (
            "gemini",
            {"contents": [{"parts": [{"functionCall": {"args": {"max_hits": 1}}}]}]},
            {"contents": [{"parts": [{"functionCall": {"args": {"maxHits": 1}}}]}]},
            "history-rewritten",
        ),
        ("gemini", {"cachedContent": "a"}, {"cached_content": "b"}, "system-changed"),
        (
            "openai-responses",
            {"prompt": {"id": "p", "variables": {"now": "1"}}},
            {"prompt": {"id": "p", "variables": {"now": "2"}}},
            "system-changed",
        ),
    ],
)
def test_real_changes(api, a, b, cause):
    assert first_difference(read(api, **a).prompt, read(api, **b).prompt).cause == cause


@pytest.mark.parametrize(
    ("api", "fields", "blocks_lost"),
    [
        ("anthropic", {"tool_choice": {"type": "any"}}, 1),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 2000}}, 1),
        ("anthropic", {"messages": [user("Q"), *result([{"type": "image"}])]}, 1),
        ("anthropic", {"speed": "fast"}, 2),
        ("anthropic", {"output_config": {"task_budget": {"remaining": 9}}}, 1),
        ("openai-chat", {"chat_template_kwargs": {"enable_thinking": False}}, 3),
        ("openai-responses", {"reasoning": {"context": "all_turns"}}, 1),
        ("gemini", {"generationConfig": {"mediaResolution": "MEDIA_RESOLUTION_LOW"}}, 1),
        ("bedrock", {"additionalModelRequestFields": {"speed": "fast"}}, 2),
        ("bedrock", {"additionalModelRequestFields": {"reasoningConfig": {"type": "enabled"}}}, 1),
        ("anthropic", {"messages": [user([{"citations": {"enabled": True}}])]}, 2),
        ("openai-chat", {"prompt_cache_key": "k"}, 3),
        ("openai-chat", {"response_format": {"type": "json_object"}}, 2),
        ("openai-responses", {"reasoning": {"effort": "low"}}, 3),
        ("gemini", {"generation_config": {"thinking_config": {"thinking_budget": 1}}}, 1),
        ("bedrock", {"additionalModelRequestFields": {"thinking": {"type": "adaptive"}}}, 1),
    ],
)
def test_a_parameter_loses_its_level_and_later_ones(api, fields, blocks_lost):
    before = read(api).prompt
    after = read(api, **fields).prompt
    assert first_difference(before, after).cause == "params-changed"
    behind = before.blocks[shared_blocks(before, after) :]
    assert sum(bool(block.tokens) for block in behind) == blocks_lost


def test_cache_controls_become_breakpoints():
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    claude = read("anthropic", tools=[TOOL | hour], messages=result([text("ok", **MARK)]))
    converse = read("bedrock", system=[{"text": "S"}, POINT])
    assert [block.breakpoint for block in claude.prompt.blocks] == ["", "1h", "", "5m"]
    assert [block.breakpoint for block in converse.prompt.blocks] == ["", "", "5m", ""]


def test_history_on_the_server_keeps_new_developer_messages_out_of_system():
    notice = [{"role": "developer", "content": "Late."}]
    request = read("openai-responses", previous_response_id="resp_1", input=notice)
    assert (request.continues, request.prompt.blocks[-1].label) == ("resp_1", "messages[0]")


def test_mcp_credentials_are_not_kept():
    server = {"type": "mcp", "authorization": "secret", "headers": {"x-key": "secret"}}
    requests = [
        read("openai-responses", tools=[server]),
        read("anthropic", mcp_servers=[{"type": "url", "authorization_token": "secret"}]),
    ]
    assert "secret" not in str([request.prompt.blocks for request in requests])
