"""A response as bytes that any HTTP stack can hand back."""

import struct
from base64 import b64encode
from typing import NamedTuple
from zlib import crc32

import orjson

from pytest_prefixguard.providers import PROVIDERS, Request
from pytest_prefixguard.providers.base import Event, Json

_STRING_HEADER = 7


class Answer(NamedTuple):
    status: int
    content_type: str
    body: bytes
    extra_headers: tuple[tuple[str, str], ...] = ()

    @property
    def headers(self) -> dict[str, str]:
        own = {"content-type": self.content_type, "content-length": str(len(self.body))}
        return dict(self.extra_headers) | own


def plain(response: Json, status: int = 200) -> Answer:
    return Answer(status, "application/json", orjson.dumps(response))


def encoded(response: Json, request: Request, path: str) -> Answer:
    if not request.stream:
        return plain(response)
    events = PROVIDERS[request.api].events(response)
    if not path.endswith("-stream"):
        return Answer(200, "text/event-stream", b"".join(map(_server_sent, events)))
    if not path.endswith("/converse-stream"):  # InvokeModel wraps the model's own events
        own = [{name: data} if request.api == "bedrock" else data for name, data in events]
        sent = [orjson.dumps(data) for data in own if isinstance(data, dict)]
        events = [("chunk", {"bytes": b64encode(data).decode()}) for data in sent]
    return Answer(200, "application/vnd.amazon.eventstream", b"".join(map(_frame, events)))


def error(request: Request, status: int, message: str, path: str) -> Answer:
    """Bedrock reports its own errors, whatever format the model takes."""
    provider = PROVIDERS["bedrock" if path.startswith("/model/") else request.api]
    body, headers = provider.error(status, message)
    return plain(body, status)._replace(extra_headers=tuple(headers.items()))


def refusal(reason: str) -> Answer:
    """An error that SDKs show to the user and do not retry."""
    message = f"prefixguard: {reason}"
    details = {"type": "invalid_request_error", "code": 400, "message": message}
    return plain({"type": "error", "error": details, "message": message}, 400)


def _server_sent(event: Event) -> bytes:
    name, data = event
    payload = data.encode() if isinstance(data, str) else orjson.dumps(data)
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + payload + b"\n\n"


def _frame(event: Event) -> bytes:
    """One message of AWS's binary event stream."""
    name, data = event
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(
            f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), _STRING_HEADER, len(v), v.encode()
        )
        for k, v in fields.items()
        if v
    )
    payload = orjson.dumps(data)
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return message + struct.pack(">I", crc32(message))
