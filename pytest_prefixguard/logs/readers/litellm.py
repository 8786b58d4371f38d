"""LiteLLM's `StandardLoggingPayload`."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.providers.base import Json, field_at
from pytest_prefixguard.providers.responses import usage_of

_HIDDEN = ("redacted-by-litellm", "litellm_truncated")


def accepts(record: Json) -> bool:
    return "call_type" in record and "startTime" in record


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    kind = str(record["call_type"])
    is_chat = any(word in kind for word in ("completion", "messages", "responses"))
    if not is_chat or record.get("cache_hit") is True:  # LiteLLM's own cache sends nothing
        return
    reading.note("LiteLLM logs a call before it translates it, so the bytes sent may differ")
    field = "input" if "responses" in kind else "messages"
    body = {**(record.get("model_parameters") or {}), "model": record.get("model")}
    path = "/responses" if field == "input" else "/chat/completions"
    request = reading.request({**body, field: record.get("messages")}, path)
    if request and any(mark in request.prompt.text for mark in _HIDDEN):
        request = None
    entry = reading.answered(request, record.get("response"), record["startTime"])
    entry.usage = usage_of([{"usage": field_at(record, "metadata.usage_object")}]) or entry.usage
    entry.model, entry.failed = str(record.get("model") or ""), record.get("status") == "failure"
    entry.conversation = str(record.get("session_id") or "") or None
    yield entry
