"""A response, in whatever form it was kept: its events, and the usage that they report."""

import json
import struct
import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from pytest_prefixguard.providers.base import Json, Usage, dicts_in, field_at, text_at
from pytest_prefixguard.providers.brotli_bodies import can_limit_brotli, from_brotli

MOST_TOKENS = 1 << 40
_MOST_BYTES = 128 << 20  # of one body, once it is uncompressed
_PLAIN_STARTS = (b"\0", b"{", b"[", b"data:", b"event:", b":")
_USAGE_AT = (
    *("usage", "message.usage", "response.usage", "metadata.usage"),
    *("usageMetadata", "usage_metadata"),
)
_USUAL_TIERS = ("", "auto", "default", "standard", "standard_only", "on_demand")


class _Spelling(NamedTuple):
    """One way to report usage. Each field lists the paths at which a count may stand."""

    input: str
    read: str
    written: str
    output: str
    includes_cache: bool = True
    omits_zero: bool = False


_WRITTEN_1H = (
    "cache_creation.ephemeral_1h_input_tokens input_token_details.ephemeral_1h_input_tokens "
    "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens"
)
_CHAT = _Spelling(
    "prompt_tokens",
    "prompt_tokens_details.cached_tokens prompt_cache_hit_tokens cache_read_input_tokens "
    "cached_tokens num_cached_tokens prompt_token_details.cached_tokens cached_prompt_tokens",
    "prompt_tokens_details.cache_write_tokens cache_creation_input_tokens "
    "prompt_tokens_details.cache_creation_tokens prompt_tokens_details.cache_creation_input_tokens",
    "completion_tokens",
)
_RESPONSES = _Spelling(
    "input_tokens",
    "input_tokens_details.cached_tokens cached_input_tokens cached_tokens",
    "input_tokens_details.cache_write_tokens cache_write_input_tokens",
    "output_tokens",
)
_LANGCHAIN = _Spelling(
    "input_tokens",
    "input_token_details.cache_read input_token_details.priority_cache_read "
    "input_token_details.flex_cache_read",
    "input_token_details.cache_creation input_token_details.ephemeral_5m_input_tokens",
    "output_tokens",
)
_ANTHROPIC = _Spelling(
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
    includes_cache=False,
)
_CONVERSE = _Spelling(
    "inputTokens",
    "cacheReadInputTokens cacheReadInputTokenCount",
    "cacheWriteInputTokens cacheWriteInputTokenCount",
    "outputTokens",
    includes_cache=False,
)
_GEMINI = _Spelling(
    "promptTokenCount prompt_token_count",
    "cachedContentTokenCount cached_content_token_count",
    "",
    "candidatesTokenCount candidates_token_count",
    omits_zero=True,
)
_SPELLINGS = (_CHAT, _ANTHROPIC, _RESPONSES, _LANGCHAIN, _CONVERSE, _GEMINI)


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
    """Decompress a body if it is compressed.

    `Content-Encoding` may stay on a body that was stored decoded, so the bytes decide.
    """
    if isinstance(body, str):
        return body.encode(errors="xmlcharrefreplace")
    data = body if isinstance(body, bytes) else b""
    if data.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(data, _MOST_BYTES)
    if data and not data.lstrip().startswith(_PLAIN_STARTS) and can_limit_brotli():
        return from_brotli(data, _MOST_BYTES)
    return data


def needs_brotli(body: object) -> bool:
    """Whether a body that gave no events is binary, and no library is there to try brotli on it."""
    if isinstance(body, list):
        with suppress(TypeError, ValueError):
            body = b"".join(map(b64decode, body))
    if not isinstance(body, bytes) or body.startswith((b"\x1f\x8b", *_PLAIN_STARTS)):
        return False
    return not can_limit_brotli() and "\ufffd" in body.decode(errors="replace")


def read_json(data: bytes | str) -> Any:
    """Parse JSON, even with the NaN and half emoji that loggers write and orjson refuses."""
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
    """Return the usage that a response reports.

    Missing usage is unknown, not zero, and so is a missing count of cached tokens.
    """
    fields, without_cache = _usage_fields(events), None
    for spelling in _SPELLINGS:
        if (count := count_at(fields, spelling.input)) is None:
            continue
        read, written = count_at(fields, spelling.read), count_at(fields, spelling.written)
        output, for_an_hour = count_at(fields, spelling.output) or 0, _written_1h(fields)
        if spelling is _LANGCHAIN and for_an_hour:  # it may give only the count for each lifetime
            brief = count_at(fields, "input_token_details.ephemeral_5m_input_tokens") or 0
            written = max(written or 0, brief + for_an_hour)
        if read is None and written is None and not spelling.omits_zero:
            without_cache = Usage(count, output_tokens=output, has_cache_counts=False)
            continue
        read, written = read or 0, written or 0
        total = count if spelling.includes_cache else count + read + written
        return Usage(total, read, written, output, min(for_an_hour, written))
    return without_cache


def _usage_fields(events: list[Json]) -> Json:
    """Merge the usage fields of the events. In a stream, the last value of each field wins."""
    fields: Json = {}
    for event in events:
        for path in _USAGE_AT:
            if isinstance(found := field_at(event, path), dict):
                fields |= {key: value for key, value in found.items() if value is not None}
    return fields


def _written_1h(fields: Json) -> int:
    details = (each for each in dicts_in(fields.get("cacheDetails")) if each.get("ttl") == "1h")
    return count_at(fields, _WRITTEN_1H) or sum(
        as_count(d.get("inputTokens")) or 0 for d in details
    )


def count_at(fields: Json, paths: str) -> int | None:
    """The first count above zero at these dotted paths; else zero, or None if there is none."""
    found = None
    for path in paths.split():
        value = field_at(fields, path) if "." in path else fields.get(path)
        if value is not None and (count := as_count(value)) is not None:
            if count:
                return count
            found = 0
    return found


def as_count(value: object) -> int | None:
    """Read a token count. Databases and data frames turn whole numbers into floats and strings."""
    if isinstance(value, float | str):
        with suppress(ValueError, OverflowError):
            value = round(float(value))
    return value if type(value) is int and 0 <= value < MOST_TOKENS else None


def model_of(events: list[Json]) -> str:
    """The model that answered, which the request may have called by an alias."""
    names = (text_at(e, "model", "message.model", "response.model", "modelVersion") for e in events)
    return next(filter(None, names), "")


def tiers_of(events: list[Json], body: object = None) -> tuple[tuple[str, str], ...]:
    """Return the service tier and speed, unless they are the usual ones. The response wins."""
    holders = [
        _usage_fields(events),
        *events[-1:],
        field_at(events and events[-1], "response"),
        body,
    ]
    found = []
    for key in ("service_tier", "speed"):
        given = (holder.get(key) for holder in holders if isinstance(holder, dict))
        tier = next((each for each in given if each and isinstance(each, str)), "")
        if tier not in _USUAL_TIERS:
            found.append((key, tier))
    return tuple(found)


def id_of(events: list[Json]) -> str | None:
    ids = (
        field_at(event, path) for event in events for path in ("response.id", "message.id", "id")
    )
    return next((found for found in ids if isinstance(found, str)), None)
