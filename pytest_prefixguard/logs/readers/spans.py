"""Spans as OTLP, OpenTelemetry's SDK and Phoenix write them, whatever their attributes mean."""

from collections.abc import Iterator
from typing import Any

from pytest_prefixguard.logs.entry import Entry, ReadContext, decoded
from pytest_prefixguard.logs.readers import langfuse, openinference, opentelemetry
from pytest_prefixguard.logs.readers.traced import Span, first
from pytest_prefixguard.providers.base import Json, field_at

TIME = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_CONVENTIONS = (langfuse, openinference, opentelemetry)


def accepts(record: Json) -> bool:
    is_span = not record.keys().isdisjoint(("attributes", "spanId", "context.span_id", "span_kind"))
    return is_span and "request" not in record and "body" not in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    attributes, context = _attributes(record), record.get("context") or {}
    status = field_at(record, "status.code") or field_at(record, "status.status_code")
    status = status or first(record, "status_code", "statusCode")
    span = Span(
        first(record, *TIME),
        first(record, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"),
        first(record, "traceId", "trace_id", "context.trace_id") or context.get("trace_id"),
        first(record, "spanId", "span_id", "context.span_id") or context.get("span_id"),
        first(record, "parentSpanId", "parent_span_id", "parent_id", "parentId"),
        status == 2 or "ERROR" in str(status) or "error.type" in attributes,
    )
    if convention := next((c for c in _CONVENTIONS if c.is_model_call(attributes)), None):
        yield convention.from_span(span, attributes, reading)


def _attributes(record: Json) -> Json:
    """Return the attributes with dotted keys. Phoenix nests them, or gives each its own column."""
    given = decoded(record.get("attributes")) or {}
    given = given if isinstance(given, dict) else _value({"kvlistValue": {"values": given}})
    columns = {k.removeprefix("attributes."): v for k, v in record.items() if "attributes." in k}
    found: Json = {}
    for key, value in (given | columns).items():
        _flatten(key, value, found)
    if kind := first(record, "span_kind", "spanKind"):
        found.setdefault("openinference.span.kind", kind)
    return found


def _flatten(key: str, value: Any, into: Json) -> None:
    if value is not None:
        into[key] = value
    if isinstance(value, dict):
        for name, item in value.items():
            _flatten(f"{key}.{name}", item, into)
    elif isinstance(value, list) and key.startswith("llm."):
        for index, item in enumerate(value):
            _flatten(f"{key}.{index}", item, into)


def _value(typed: Json) -> Any:
    if "kvlistValue" in typed:
        pairs = typed["kvlistValue"].get("values", ())
        return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values", ())]
    return next(iter(typed.values()), None)
