"""One snapshot for each API, and one for plain text."""

import pytest
from agent import SCHEMA, TOOLS

RULES = "You sell ferry tickets.\nBe brief."
USER = {"role": "user", "content": "Hello."}
FUNCTION = {"name": "search", "description": "Find a crossing.", "parameters": SCHEMA}
REQUESTS = {
    "text": RULES,
    "anthropic": {
        "model": "claude-sonnet-4-6",
        "max_tokens": 100,
        "tools": TOOLS,
        "system": [{"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}],
        "messages": [USER],
    },
    "chat": {
        "model": "gpt-5",
        "tools": [{"type": "function", "function": FUNCTION}],
        "messages": [{"role": "system", "content": RULES}, USER],
    },
    "responses": {
        "model": "gpt-5",
        "tools": [{"type": "function", **FUNCTION}],
        "instructions": RULES,
        "input": [USER],
    },
    "gemini": {
        "tools": [{"functionDeclarations": [FUNCTION]}],
        "systemInstruction": {"parts": [{"text": RULES}]},
        "contents": [{"role": "user", "parts": [{"text": "Hello."}]}],
    },
    "bedrock": {
        "modelId": "anthropic.claude-sonnet-4-6",
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "search", "inputSchema": {"json": SCHEMA}}}]
        },
        "system": [{"text": RULES}, {"cachePoint": {"type": "default"}}],
        "messages": [{"role": "user", "content": [{"text": "Hello."}]}],
    },
}


@pytest.mark.parametrize("api", REQUESTS)
def test_prefix(prefixguard, snapshot, api):
    assert prefixguard.assert_stable(lambda: REQUESTS[api], max_tokens=12_000) == snapshot
