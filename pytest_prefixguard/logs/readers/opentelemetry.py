"""The attributes of OpenTelemetry's GenAI conventions."""

import ast
from contextlib import suppress
from typing import Any

from pytest_prefixguard.logs.entry import NO_PROMPT_CACHE, Entry, ReadContext, decoded
from pytest_prefixguard.logs.readers.traced import Span, counted, entry_of, first, listed_under
from pytest_prefixguard.providers.base import Json, field_at, listed

_READS = ("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached")
_WRITES = ("cache_creation.input_tokens", "cache_write.input_tokens", "cache_creation_input_tokens")
_COUNTS = (
    ("input_tokens", "prompt_tokens"),
    _READS,
    _WRITES,
    ("output_tokens", "completion_tokens"),
)
_MODEL_CALLS = (None, "chat", "generate_content", "text_completion")


def is_model_call(attributes: Json) -> bool:
    model = first(attributes, "gen_ai.request.model", "gen_ai.response.model")
    is_other = NO_PROMPT_CACHE.search(f"{attributes.get('llm.request.type')}") or "embed" in str(
        model
    )
    return bool(model) and attributes.get("gen_ai.operation.name") in _MODEL_CALLS and not is_other


def from_span(span: Span, attributes: Json, reading: ReadContext) -> Entry:
    fields = {key.removeprefix("gen_ai."): value for key, value in attributes.items()}
    response = {
        "id": fields.get("response.id"),
        "model": fields.get("response.model"),
        "service_tier": fields.get("openai.response.service_tier"),
        "usage": _litellm_usage(fields.get("metadata.usage_object")),
    }
    return entry_of(
        span,
        reading,
        model=str(first(fields, "request.model", "response.model")),
        body=_body(fields),
        output=response,
        usage=counted(*(first(fields, *(f"usage.{n}" for n in names)) for names in _COUNTS)),
        session=fields.get("conversation.id"),
        provider=first(fields, "provider.name", "system"),
        url=f"https://{fields.get('server.address')}/",
    )


def _body(fields: Json) -> Json | None:
    if isinstance(given := decoded(fields.get("input.messages")), list):
        messages = [
            {"role": m.get("role"), "content": _parts(m.get("parts")) or m.get("content")}
            for m in given
        ]
    elif not (messages := listed_under(fields, "prompt")):  # as the conventions had it at first
        return None
    system = _parts(decoded(fields.get("system_instructions")))
    tools = decoded(fields.get("tool.definitions")) or listed_under(fields, "llm.request.functions")
    return {
        "tools": tools,
        "messages": [{"role": "system", "content": system}, *messages] if system else messages,
    }


def _parts(parts: Any) -> list[Any]:
    return [p.get("content") if field_at(p, "type") == "text" else p for p in listed(parts)]


def _litellm_usage(text: object) -> object:
    """LiteLLM has the cache's counts only here, as Python prints a dictionary."""
    if isinstance(usage := decoded(text), str):
        with suppress(ValueError, SyntaxError, MemoryError):
            return ast.literal_eval(usage)
    return usage
