"""Langfuse's observations, from its API and its exports, and the spans of its SDK."""

import re
from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, ReadContext, decoded
from pytest_prefixguard.logs.readers.traced import Span, body_of, entry_of, first
from pytest_prefixguard.providers import Usage
from pytest_prefixguard.providers.base import Json, dicts_in, field_at, listed
from pytest_prefixguard.providers.responses import as_count, usage_of

TIME = ("startTime", "start_time")
_PREFIX = "langfuse.observation."
_INPUT, _CACHED = re.compile("input|cache"), re.compile("cache|ephemeral")
_WRITTEN = re.compile("creation|write|ephemeral")
_MODEL = ("model", "providedModelName", "provided_model_name")


def accepts(record: Json) -> bool:
    is_observation = str(record.get("type")).isupper() and first(record, *TIME) is not None
    is_trace = "htmlPath" in record or record.keys() >= {"bookmarked", "timestamp"}
    return (is_observation or is_trace) and "request" not in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    if record.get("type") == "GENERATION" and "embed" not in str(first(record, *_MODEL)):
        span = Span(
            first(record, *TIME),
            first(record, "endTime", "end_time"),
            first(record, "traceId", "trace_id"),
            record.get("id"),
            first(record, "parentObservationId", "parent_observation_id"),
            record.get("level") == "ERROR",
        )
        yield _entry(span, record, reading)


def is_model_call(attributes: Json) -> bool:
    is_embedding = "embed" in str(attributes.get(f"{_PREFIX}model.name"))
    return attributes.get(f"{_PREFIX}type") == "generation" and not is_embedding


def from_span(span: Span, attributes: Json, reading: ReadContext) -> Entry:
    fields = {key.removeprefix(_PREFIX): value for key, value in attributes.items()}
    fields |= {
        "model": fields.get("model.name"),
        "model_parameters": fields.get("model.parameters"),
        "session_id": fields.get("session.id"),
    }
    return _entry(
        span._replace(failed=span.failed or fields.get("level") == "ERROR"), fields, reading
    )


def _entry(span: Span, fields: Json, reading: ReadContext) -> Entry:
    given = decoded(fields.get("input"))
    if isinstance(given, str) and given and not given.startswith(("[", "{", "<truncated")):
        given = [{"role": "user", "content": given}]
    body = body_of(given, first(fields, "modelParameters", "model_parameters"))
    if body and "messages" not in body and isinstance(body.get("input"), str | list):
        # The Responses API's input is a bare list, unless the call has tools.
        items = listed(body.pop("input"))
        body["messages"] = [{"role": "user", "content": i} if type(i) is str else i for i in items]
    details = decoded(first(fields, "usageDetails", "usage_details")) or fields.get("usage")
    return entry_of(
        span,
        reading,
        model=str(first(fields, *_MODEL) or field_at(body, "model") or ""),
        body=body and _with_tools_first(body),
        is_verbatim=isinstance(given, dict) and "model" in given,
        output=fields.get("output"),
        usage=_usage(details) if isinstance(details, dict) else None,
        session=first(fields, "sessionId", "session_id"),
    )


def _with_tools_first(body: Json) -> Json:
    """Move the tool definitions out of the messages.

    The handler for LangChain logs the tools' definitions as messages after the last.
    """
    messages = dicts_in(body.get("messages"))
    tools = [m["content"] for m in messages if _is_definition(m)]
    rest = [m for m in messages if not _is_definition(m)]
    return {**body, "tools": tools, "messages": rest} if tools else body


def _is_definition(message: Json) -> bool:
    content = message.get("content")
    is_tool = isinstance(content, dict) and ("function" in content or "name" in content)
    return is_tool and message.get("role") == "tool" and "tool_call_id" not in message


def _usage(details: Json) -> Usage | None:
    """Read the usage.

    Langfuse counts each token under one name, so `input` is only what no other name has.
    """
    if "input" not in details:
        return usage_of([{"usage": details}])
    counts = {name: as_count(count) or 0 for name, count in details.items()}
    inputs = {name: count for name, count in counts.items() if _INPUT.search(name)}
    cached = {name: count for name, count in inputs.items() if _CACHED.search(name)}
    writes = {name: count for name, count in cached.items() if _WRITTEN.search(name)}
    output = sum(n for name, n in counts.items() if "output" in name and "priority" not in name)
    # The counts of the priority tier are the exception: they are in `input` as well.
    total = sum(count for name, count in inputs.items() if "priority" not in name)
    in_cache = sum(cached.values())
    if counts.get("total") == counts["input"] + counts.get("output", 0) >= in_cache + output:
        total = counts["input"]  # older SDKs did not take the cached tokens out
    written, for_an_hour = sum(writes.values()), sum(n for k, n in writes.items() if "1h" in k)
    return (
        Usage(total, in_cache - written, written, output, for_an_hour, bool(cached))
        if total
        else None
    )
