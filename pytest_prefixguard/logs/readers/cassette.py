"""Cassettes of VCR.py and its dialects, Ruby's VCR and httpmock."""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from pytest_prefixguard.logs.entry import SORTED_KEYS, Entry, ReadContext, may_be_a_post
from pytest_prefixguard.providers.base import Json, field_at, listed

TIME = ("recorded_at",)


def is_cassette(record: Json) -> bool:
    keys = record.keys()
    return bool(keys & {"interactions", "http_interactions"}) or any(
        keys >= pair for pair in ({"requests", "responses"}, {"when", "then"})
    )


def interactions_in(cassette: Json) -> Iterator[Json]:
    """The records that `read` takes, in one form for all dialects."""
    for request, response, time in _interactions(cassette):
        yield {
            "interaction": (request, response),
            "recorded_at": time or _date(response),
            "sorts_keys": "parsed_body" in request or "when" in cassette,
        }


def accepts(record: Json) -> bool:
    return isinstance(record.get("interaction"), tuple)


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    request, response = record["interaction"]
    if may_be_a_post(request.get("method")):
        if record["sorts_keys"]:
            reading.note(SORTED_KEYS)
        status = response.get("status_code") or response.get("status")
        status = status.get("code") if isinstance(status, dict) else status
        url = request.get("uri") or request.get("path")
        yield from reading.exchange(
            url, _body(request), status, _body(response), record["recorded_at"]
        )


def _interactions(record: Json) -> Iterator[tuple[Json, Json, object]]:
    if "when" in record:
        yield record["when"], record["then"], None
    for request, response in zip(
        record.get("requests", ()), record.get("responses", ()), strict=False
    ):
        yield request, response, None
    for each in record.get("interactions") or record.get("http_interactions") or ():
        yield each["request"], each.get("response") or {}, each.get("recorded_at")


def _body(message: Json) -> Any:
    if encoded := field_at(message, "body.base64_string") or message.get("body_base64"):
        return b64decode(encoded)
    body = message.get("parsed_body") or message.get("content") or message.get("body")
    return body["string"] if isinstance(body, dict) and "string" in body else body


def _date(response: Json) -> object:
    headers = response.get("headers")
    dates = (
        [v for k, v in headers.items() if k.lower() == "date"] if isinstance(headers, dict) else []
    )
    date = next((date for values in dates for date in listed(values)), None)
    return date if str(date).endswith("GMT") else None  # it may be redacted
