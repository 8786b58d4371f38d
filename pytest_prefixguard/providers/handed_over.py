"""Reads whatever a `render()` returns, or `observe()` is given, as a request."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

import orjson

from pytest_prefixguard.prefix import Block, Prefix, Section
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.base import Json, PromptError, Provider, Request
from pytest_prefixguard.providers.openai_responses import is_item
from pytest_prefixguard.providers.plain import fields_of, is_omitted, to_plain
from pytest_prefixguard.providers.registry import (
    PROVIDERS,
    is_whole,
    provider_of,
    read_as,
    read_request,
    unsendable,
)

_WHERE = "the prompt"
# Arguments of an SDK call that configure the client; they may hold keys, or any object at all.
_HTTP_OPTIONS = ("http_options", "httpOptions")
_CLIENT_OPTIONS = frozenset(
    {
        *("timeout", "extra_headers", "extra_query", "headers", "api_key", "api_base", "base_url"),
        *_HTTP_OPTIONS,
    }
)
_OUTSIDE_THE_KEY = frozenset(
    {
        *("model", "stream", "stream_options", "metadata", "store", "user", "seed", "n", "betas"),
        *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "logit_bias"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls"),
        *("stop", "stop_sequences", "container", "diagnostics", "safety_identifier", "include"),
        *("tool_choice", "function_call", "service_tier", "requestMetadata", "cache_control"),
        *("prompt_cache_options", "prompt_cache_retention", "context_management", "truncation"),
        *("user_profile_id", "workspace_id", "billing_policy", "inference_geo", "resumption"),
        *("fallback_credit_token", "background_options", "storage_routing", "guardrailConfig"),
    }
)
_NEWEST_TURN = frozenset({"input", "query", "question", "user_message", "user_prompt"})
_NAMES_PROMPT_TEXT = re.compile(r"system|instruction|preamble|tools|prompt$", re.IGNORECASE)
_SCHEMA_KEYS = ("input_schema", "inputSchema", "parameters", "description")
_TOOL_KEYS = ("function", "toolSpec", "functionDeclarations", "function_declarations")
# LangChain names the speaker in `type`, or first in a pair.
_ROLE_OF = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    "human": "user",
    "ai": "assistant",
}


def to_request(value: object) -> Request:
    """Read the value as a request. Raise `PromptError`, with the reason, if it has no prompt."""
    if isinstance(value, Request):
        return value
    try:
        request = _read(value)
    except (RecursionError, UnicodeDecodeError, orjson.JSONEncodeError) as error:
        raise unsendable(error) from None
    if request.prompt.is_empty:
        raise PromptError(
            f"the prompt is empty: this {type(value).__name__} has no text, tools or messages"
        )
    return request


def _read(value: object) -> Request:
    if value is None or is_omitted(value):
        raise PromptError(f"the prompt is {value!r}; is a `return` missing?")
    if isinstance(value, bytes | bytearray | memoryview):
        value = bytes(value).decode()
    if isinstance(value, dict) and (request := _invoked(value)):
        return request
    plain = to_plain(_without_client_options(value), _WHERE)
    return replace(_read_plain(plain, value), body=plain)


def _read_plain(plain: object, value: object) -> Request:
    if isinstance(plain, str):
        return _serialised_request(plain) or _read_pieces([plain])
    if isinstance(plain, list):
        return _read_pieces(plain)
    if not isinstance(plain, dict):
        raise PromptError(
            f"the prompt is the {type(value).__name__} {value!r}, "
            "not text, blocks, messages, tools or a request"
        )
    if isinstance(plain.get("extra_body"), dict):
        plain |= plain.pop("extra_body")
    provider = (
        None if _field_for(plain) in ("messages", "contents", "input") else provider_of(plain)
    )
    return _read_body(provider, plain) if provider else _read_pieces([plain])


def _without_client_options(value: object) -> object:
    if (fields := fields_of(value)) is None:
        return value
    kept = {key: item for key, item in fields.items() if key not in _CLIENT_OPTIONS}
    if (config := fields_of(kept.get("config"))) is not None:  # google-genai's are in there
        kept["config"] = {key: item for key, item in config.items() if key not in _HTTP_OPTIONS}
    return kept


def _invoked(arguments: Json) -> Request | None:
    """The arguments of boto3's `invoke_model`, whose body is JSON text."""
    if "modelId" in arguments and isinstance(body := arguments.get("body"), str | bytes):
        with suppress(orjson.JSONDecodeError):
            return read_request(orjson.loads(body), f"/model/{arguments['modelId']}/invoke")
    return None


def _serialised_request(text: str) -> Request | None:
    if not text.startswith("{"):
        return None
    try:
        body = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    # A prompt may be JSON too, so only a body that names its model is taken for a request.
    return _read(body) if "model" in body and read_request(body) else None


def _read_body(provider: Provider, body: Json) -> Request:
    """Read a request body that was handed over.

    A field that the API does not know may be prompt text under the user's own name for it.
    """
    request = read_as(provider, body)
    whole = is_whole(provider, body)
    known = {
        *provider.prompt_fields,
        *provider.conversation_fields,
        *_OUTSIDE_THE_KEY,
        *_NEWEST_TURN,
    }
    unknown = [
        _as_block(field, item)
        for field, item in sorted(body.items())
        if field not in known and item not in (None, "", [], {})
        if not whole or _NAMES_PROMPT_TEXT.search(field)
    ]
    blocks = sorted([*request.prompt.blocks, *unknown], key=attrgetter("section"))
    return replace(request, prompt=Prefix(tuple(blocks)), partial=not whole)


def _as_block(label: str, value: Any) -> Block:
    section = Section.TOOLS if "tool" in label.lower() else Section.SYSTEM
    is_json = not isinstance(value, str)
    return Block(section, label, dump(value) if is_json else value, is_json)


def _read_pieces(pieces: list[Any]) -> Request:
    """Sort loose strings, blocks, tools and messages into the body that they would be sent in."""
    body: dict[str, list[Any]] = {"tools": [], "system": [], "messages": []}
    api = "openai-chat"
    for piece in _flatten(pieces):
        field = _field_for(piece)
        if field == "data":
            # Written out here, because key order counts in data and not in a block's envelope.
            field, piece = "system", dump(piece)
        elif field in ("contents", "input"):
            field, api = "messages", "gemini" if field == "contents" else "openai-responses"
        body[field].append(piece)
    if api == "gemini":
        body |= {"contents": body["messages"], "systemInstruction": body["system"]}
    elif api == "openai-responses":
        body |= {"input": body["messages"], "instructions": body["system"]}
    return replace(read_as(PROVIDERS[api], body), partial=True)


def _flatten(pieces: list[Any]) -> Iterator[Any]:
    for piece in pieces:
        if isinstance(piece, list):
            if len(piece) == 2 and isinstance(piece[0], str) and piece[0] in _ROLE_OF:
                yield {"role": _ROLE_OF[piece[0]], "content": piece[1]}
            else:
                yield from _flatten(piece)
        elif isinstance(piece, dict) and "content" in piece and str(piece.get("type")) in _ROLE_OF:
            sent = {key: piece.get(key) for key in ("content", "name", "tool_calls")}
            yield {"role": _ROLE_OF[piece["type"]], **sent}
        elif piece is not None and piece != {}:
            yield piece


def _field_for(piece: Any) -> str:
    """The field of a request that a loose piece belongs in, or `data` if it is the user's own."""
    if not isinstance(piece, dict):
        return "system" if isinstance(piece, str) else "data"
    if "parts" in piece and piece.keys() <= {"role", "parts"}:
        return "contents"
    if "role" in piece and ("content" in piece or "tool_calls" in piece):
        return "messages"
    if is_item(piece):
        return "input"
    if any(key in piece for key in _TOOL_KEYS):
        return "tools"
    if "name" in piece and (len(piece) == 1 or any(k in piece for k in ("type", *_SCHEMA_KEYS))):
        return "tools"
    is_block = "cachePoint" in piece or "text" in piece or "cache_control" in piece
    return "system" if is_block else "data"
