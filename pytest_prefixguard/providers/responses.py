"""A response, in whatever form it was kept: its events, and the usage that they report."""

import json
import struct
import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from pytest_prefixguard.providers.base import Json, Usage, field_at

_MOST_BYTES = 128 << 20  # of one body, once it is uncompressed
_USAGE_AT = ("usage", "message.usage", "response.usage", "usageMetadata", "usage_metadata")
# The total or the uncached count, whether it is the total, then reads, writes and output.
_SPELLINGS = (
    (
        "prompt_tokens",
        True,
        "prompt_tokens_details.cached_tokens prompt_cache_hit_tokens cache_read_input_tokens",
        "prompt_tokens_details.cache_write_tokens cache_creation_input_tokens",
        "completion_tokens",
    ),
    ("promptTokenCount", True, "cachedContentTokenCount", "", "candidatesTokenCount"),
    ("prompt_token_count", True, "cached_content_token_count", "", "candidates_token_count"),
    (
        "inputTokens",
        False,
        "cacheReadInputTokens cacheReadInputTokenCount",
        "cacheWriteInputTokens cacheWriteInputTokenCount",
        "outputTokens",
    ),
    (
        "input_tokens",
        False,
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "output_tokens",
    ),
)
_RESPONSES_API = (
    "input_tokens",
    True,
    "input_tokens_details.cached_tokens",
    "input_tokens_details.cache_write_tokens",
    "output_tokens",
)


def events_of(body: object) -> list[Json]:
    """The JSON objects of a plain or streamed response. What cannot be read gives none."""
    if isinstance(body, dict):
        return [body]
    if isinstance(body, list):
        if body and all(isinstance(chunk, str) for chunk in body):  # Polly.js keeps base64 chunks
            with suppress(ValueError):
                return events_of(b"".join(map(b64decode, body)))
        return [event for event in body if isinstance(event, dict)]
    data = uncompressed(body)
    if data[:1] == b"\0":
        return list(_frames(data))
    if data.lstrip()[:1] in (b"{", b"["):
        return events_of(_parsed(data))
    lines = (line[5:] for line in data.splitlines() if line.startswith(b"data:"))
    return [event for event in map(_parsed, lines) if isinstance(event, dict)]


def uncompressed(body: object) -> bytes:
    """`Content-Encoding` may stay on a body that was stored decoded, so the bytes decide."""
    if isinstance(body, str):
        return body.encode(errors="xmlcharrefreplace")
    data = body if isinstance(body, bytes) else b""
    if data.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(data, _MOST_BYTES)
    if data and not data.lstrip().startswith((b"\0", b"{", b"[", b"data:", b"event:", b":")):
        import brotli

        with suppress(brotli.error):
            return brotli.Decompressor().process(data, output_buffer_limit=_MOST_BYTES) or data
    return data


def read_json(data: bytes | str) -> Any:
    """Also the NaN and half emoji that loggers write, and orjson refuses."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as refusal:
        try:
            text = json.dumps(json.loads(data, parse_constant=lambda _: None), ensure_ascii=False)
            return orjson.loads(text.encode(errors="xmlcharrefreplace"))
        except (ValueError, RecursionError):
            raise refusal from None


def _parsed(data: bytes) -> Any:
    with suppress(orjson.JSONDecodeError):
        return read_json(data)


def _frames(data: bytes) -> Iterator[Json]:
    """AWS's binary event stream."""
    offset = 0
    while offset + 16 <= len(data):
        size, headers = struct.unpack_from(">II", data, offset)
        event = _parsed(data[offset + 12 + headers : offset + size - 4])
        if isinstance(field_at(event, "bytes"), str):  # InvokeModel wraps the model's own
            with suppress(ValueError):
                event = _parsed(b64decode(event["bytes"]))
        if isinstance(event, dict):
            yield event
        offset += max(size, 16)


def usage_of(events: list[Json]) -> Usage | None:
    """In a stream the last value of each field holds. Missing usage is unknown, not zero."""
    fields: Json = {}
    for event in events:
        for path in _USAGE_AT:
            if isinstance(found := field_at(event, path), dict):
                fields |= {key: value for key, value in found.items() if value is not None}
    spellings = [_RESPONSES_API] if "input_tokens_details" in fields else _SPELLINGS
    for base, is_total, *others in spellings:
        if type(count := fields.get(base)) is int:
            read, written, output = (_first_count(fields, paths) for paths in others)
            return Usage(count if is_total else count + read + written, read, written, output)
    return None


def _first_count(fields: Json, paths: str) -> int:
    counts = (field_at(fields, path) for path in paths.split())
    return next((count for count in counts if type(count) is int and count), 0)


def id_of(events: list[Json]) -> str | None:
    ids = (
        field_at(event, path) for event in events for path in ("response.id", "message.id", "id")
    )
    return next((found for found in ids if isinstance(found, str)), None)
