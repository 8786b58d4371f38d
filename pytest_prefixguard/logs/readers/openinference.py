"""The attributes of OpenInference, which Arize Phoenix collects."""

from pytest_prefixguard.logs.entry import Entry, ReadContext, decoded
from pytest_prefixguard.logs.readers.traced import (
    Span,
    body_of,
    counted,
    entry_of,
    first,
    is_langchain,
    listed_under,
)
from pytest_prefixguard.providers.base import Json, field_at, text_at

_COUNTS = ("prompt", "prompt_details.cache_read", "prompt_details.cache_write", "completion")


def is_model_call(attributes: Json) -> bool:
    return str(attributes.get("openinference.span.kind")).upper() == "LLM"


def from_span(span: Span, attributes: Json, reading: ReadContext) -> Entry:
    given = decoded(attributes.get("input.value"))
    parameters = decoded(attributes.get("llm.invocation_parameters"))
    is_verbatim = isinstance(given, dict) and bool(text_at(given, "model", "modelId"))
    # The SDK keeps only 128 attributes, so the flattened messages of a long history are not whole.
    if not (is_verbatim or is_langchain(given)):
        given = list(map(_message, listed_under(attributes, "llm.input_messages")))
    body = body_of(given, None if is_verbatim else parameters)
    if body and not is_verbatim and not body.get("tools"):
        tools = listed_under(attributes, "llm.tools")
        body["tools"] = [decoded(tool.get("tool.json_schema")) for tool in tools]
    asked = text_at(body, "model", "modelId") or field_at(parameters, "model")
    return entry_of(
        span,
        reading,
        model=str(asked or attributes.get("llm.model_name") or ""),
        body=body,
        is_verbatim=is_verbatim,
        output=attributes.get("output.value"),
        usage=counted(*(attributes.get(f"llm.token_count.{name}") for name in _COUNTS)),
        session=attributes.get("session.id"),
        provider=first(attributes, "llm.provider", "llm.system"),
        url=f"https://{attributes.get('server.address')}/",
    )


def _message(fields: Json) -> Json:
    parts = [
        part.get("message_content.text") or part
        for part in listed_under(fields, "message.contents")
    ]
    message = {
        "role": fields.get("message.role"),
        "content": fields.get("message.content") or parts,
    }
    if calls := listed_under(fields, "message.tool_calls"):
        message["tool_calls"] = [
            {
                "id": call.get("tool_call.id"),
                "function": {k: call.get(f"tool_call.function.{k}") for k in ("name", "arguments")},
            }
            for call in calls
        ]
    if "message.tool_call_id" in fields:
        message["tool_call_id"] = fields["message.tool_call_id"]
    return message
