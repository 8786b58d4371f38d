"""An ordinary mock of the API, such as a project has before it uses prefixguard."""

import json

import anthropic
import httpx2
import pytest


def answer(request):
    body = json.loads(request.content)
    wants_status = "tools" in body and isinstance(body["messages"][-1]["content"], str)
    call = {"type": "tool_use", "id": "toolu_1", "name": "git_status", "input": {}}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [call if wants_status else {"type": "text", "text": "Fixed."}],
        "stop_reason": "tool_use" if wants_status else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    return httpx2.Response(200, json=message)


@pytest.fixture
def client():
    http_client = httpx2.Client(transport=httpx2.MockTransport(answer))
    with anthropic.Anthropic(api_key="not-needed", http_client=http_client) as client:
        yield client
