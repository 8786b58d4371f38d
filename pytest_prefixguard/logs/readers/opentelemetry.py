"""OpenTelemetry's GenAI spans, as OTLP JSON or one span to a record."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.providers import Usage
from pytest_prefixguard.providers.base import Json, dicts_in, field_at, listed
from pytest_prefixguard.providers.responses import read_json

_READS = ("cache_read.input_tokens", "cache_read_input_tokens")
_WRITES = ("cache_creation.input_tokens", "cache_write.input_tokens", "cache_creation_input_tokens")
_MODEL_CALLS = (None, "chat", "generate_content", "text_completion")


def accepts(record: Json) -> bool:
    return "resourceSpans" in record or "attributes" in record


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    scopes = [
        s for r in dicts_in(record.get("resourceSpans")) for s in dicts_in(r.get("scopeSpans"))
    ]
    spans = [span for scope in scopes for span in dicts_in(scope.get("spans"))] or [record]
    entries = filter(None, (_entry(span, reading) for span in spans))
    yield from sorted(entries, key=lambda entry: entry.time or 0)


def _entry(span: Json, reading: Reading) -> Entry | None:
    given = span.get("attributes") or {}
    given = given if isinstance(given, dict) else _value({"kvlistValue": {"values": given}})
    fields = {key.removeprefix("gen_ai."): value for key, value in given.items()}
    if "request.model" not in fields or fields.get("operation.name") not in _MODEL_CALLS:
        return None
    reading.note("spans hold content normalised, perhaps cut short, and without breakpoints")
    model, request = str(fields["request.model"]), None
    if isinstance(messages := _json(fields.get("input.messages")), list):
        body = {
            "model": model,
            "cache_control": {"type": "ephemeral"},  # markers are lost, so assume the best
            "tools": _json(fields.get("tool.definitions")),
            "system": _parts(_json(fields.get("system_instructions"))),
            "messages": [
                {"role": m.get("role"), "content": _parts(m.get("parts"))} for m in messages
            ],
        }
        request = reading.request(body, "/chat/completions")
    conversation = (
        fields.get("conversation.id") or span.get("traceId") or field_at(span, "context.trace_id")
    )
    time = reading.seconds(span.get("startTimeUnixNano") or span.get("start_time"))
    known = fields.get("conversation.id") if request else conversation  # a trace may be one turn
    return Entry(
        request, _usage(fields), time, str(known) if known else None, model, shows_breakpoints=False
    )


def _usage(fields: Json) -> Usage | None:
    if "usage.input_tokens" not in fields:
        return None
    count = int(fields["usage.input_tokens"])
    read, written = (
        max(int(fields.get(f"usage.{n}", 0)) for n in names) for names in (_READS, _WRITES)
    )
    # Emitters differ on whether the count includes the cache; one that is too small does not.
    total = count if count >= read + written else count + read + written
    is_known = any(f"usage.{name}" in fields for name in _READS + _WRITES)
    return Usage(total, read, written, int(fields.get("usage.output_tokens", 0)), 0, is_known)


def _parts(parts: Any) -> list[Any]:
    return [p["content"] if field_at(p, "type") == "text" else p for p in listed(parts)]


def _json(value: Any) -> Any:
    with suppress(orjson.JSONDecodeError):
        return read_json(value) if isinstance(value, str) else value
    return value


def _value(typed: Json) -> Any:
    if "kvlistValue" in typed:
        return {
            pair["key"]: _value(pair["value"]) for pair in typed["kvlistValue"].get("values", ())
        }
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values", ())]
    return next(iter(typed.values()), None)
