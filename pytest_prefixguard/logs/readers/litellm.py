"""LiteLLM's `StandardLoggingPayload`."""

import re
from collections.abc import Iterator

from pytest_prefixguard.logs.entry import NO_PROMPT_CACHE, Entry, ReadContext, decoded
from pytest_prefixguard.providers.base import Json, field_at
from pytest_prefixguard.providers.responses import usage_of

_OTHER_CALLS = re.compile(
    r"image|speech|transcri|file|batch|mcp|search|ocr|video|^a?(get|list|delete)"
)
_HIDDEN = ("redacted-by-litellm", "litellm_truncated")

TIME = ("startTime",)


def accepts(record: Json) -> bool:
    return "call_type" in record and "startTime" in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    if not was_sent_to_a_model(record):
        return
    field = "input" if "responses" in str(record["call_type"]) else "messages"
    body = {**(record.get("model_parameters") or {}), field: record.get("messages")}
    entry = entry_of(
        record, body, "/responses" if field == "input" else "/chat/completions", reading
    )
    entry.conversation = str(record.get("session_id") or "") or None
    yield entry


def was_sent_to_a_model(record: Json) -> bool:
    kind = str(record["call_type"])
    is_from_own_cache = str(record.get("cache_hit")).lower() == "true"
    return not (is_from_own_cache or NO_PROMPT_CACHE.search(kind) or _OTHER_CALLS.search(kind))


def entry_of(record: Json, body: Json, path: str | None, reading: ReadContext) -> Entry:
    reading.note("LiteLLM logs a call before it translates it, so the bytes sent may differ")
    model = str(record.get("model") or body.get("model") or "")
    request = reading.request({**body, "model": model}, path)
    if request and any(mark in block.text for block in request.prompt.blocks for mark in _HIDDEN):
        reading.note("LiteLLM has cut or redacted some prompts, so those are not compared")
        request = None
    entry = reading.answered(
        request,
        record.get("response"),
        record["startTime"],
        body=body,
        url=record.get("api_base"),
        provider=record.get("custom_llm_provider"),
    )
    given = field_at(decoded(record.get("metadata")), "usage_object")
    entry.usage = usage_of([{"usage": given}]) or entry.usage
    entry.model, entry.failed = model, record.get("status") == "failure"
    return entry
