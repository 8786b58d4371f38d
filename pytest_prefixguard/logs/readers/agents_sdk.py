"""The traces and spans of the OpenAI Agents SDK, as their `export()` gives them."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, ReadContext
from pytest_prefixguard.logs.readers.traced import Span, body_of, entry_of
from pytest_prefixguard.providers.base import Json, field_at, text_at
from pytest_prefixguard.providers.responses import usage_of

TIME = ("started_at",)


def accepts(record: Json) -> bool:
    return record.get("object") in ("trace", "trace.span")


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    if record.get("group_id"):
        reading.sessions[record["id"]] = str(record["group_id"])
    data = record.get("span_data") or {}
    if data.get("type") not in ("generation", "response"):  # other spans repeat their usage
        return
    response = data.get("response") or {"id": data.get("response_id")}
    if data["type"] == "generation":
        reading.note(
            "the Agents SDK logs no tools, so a change of them looks like the endpoint's miss"
        )
        body = body_of(data.get("input"))
    else:  # a processor of one's own may add the input and the response
        head = {key: response.get(key) for key in ("instructions", "tools", "previous_response_id")}
        body = (
            {**head, "input": data["input"]} if data.get("input") and "model" in response else None
        )
    span = Span(
        record.get("started_at"),
        record.get("ended_at"),
        record.get("trace_id"),
        record.get("id"),
        record.get("parent_id"),
        bool(record.get("error")),
    )
    usage = data.get("usage") or {}
    yield entry_of(
        span,
        reading,
        model=text_at(data, "model", "response.model"),
        body=body,
        output=response,
        usage=usage_of([{"usage": {**usage, **(usage.get("details") or {})}}]),
        session=reading.sessions.get(str(span.trace)),
        url=field_at(data, "model_config.base_url"),
    )
