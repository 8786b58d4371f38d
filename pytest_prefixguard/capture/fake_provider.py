"""Answers that come from this process, as bytes that any HTTP stack can hand back."""

from typing import NamedTuple

import orjson

from pytest_prefixguard.providers import PROVIDERS, Request
from pytest_prefixguard.providers.base import Event


class Answer(NamedTuple):
    status: int
    content_type: str
    body: bytes


def answer(request: Request, number: int, path: str) -> Answer:
    """The fake provider's `number`-th reply."""
    provider = PROVIDERS[request.api]
    if not request.stream:
        return Answer(200, "application/json", orjson.dumps(provider.reply(request, number)))
    # Bedrock frames its streams in binary, also where the body is Anthropic's.
    events = None if path.endswith("-stream") else provider.events(request, number)
    if events is None:
        return refusal("the fake provider cannot stream Bedrock replies; turn streaming off")
    return Answer(200, "text/event-stream", b"".join(map(_server_sent, events)))


def refusal(reason: str) -> Answer:
    """An error that SDKs show to the user and do not retry."""
    message = f"prefixguard: {reason}"
    error = {"type": "invalid_request_error", "code": 400, "message": message}
    body = {"type": "error", "error": error, "message": message}
    return Answer(400, "application/json", orjson.dumps(body))


def _server_sent(event: Event) -> bytes:
    name, data = event
    payload = data.encode() if isinstance(data, str) else orjson.dumps(data)
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + payload + b"\n\n"
