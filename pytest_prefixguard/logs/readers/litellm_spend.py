"""The spend logs of LiteLLM's proxy, from its database or from `/spend/logs`."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import SORTED_KEYS, Entry, ReadContext, decoded
from pytest_prefixguard.logs.readers import litellm
from pytest_prefixguard.providers.base import Json, field_at
from pytest_prefixguard.providers.responses import usage_of

TIME = litellm.TIME


def accepts(record: Json) -> bool:
    is_a_row = "request_id" in record or "proxy_server_request" in record
    return is_a_row and litellm.accepts(record) and "model_parameters" not in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    if not litellm.was_sent_to_a_model(record):
        return
    body = decoded(record.get("proxy_server_request"))
    body = field_at(body, "body") or body
    if not (body and isinstance(body, dict)):
        messages = decoded(record.get("messages"))
        body = {"messages": messages} if messages and isinstance(messages, list) else {}
    path = "/messages" if "messages" in str(record["call_type"]) else "/chat/completions"
    entry = litellm.entry_of(record, body, path if "messages" in body else None, reading)
    reading.note(SORTED_KEYS)
    if entry.usage is None:
        more = field_at(decoded(record.get("metadata")), "additional_usage_values") or {}
        counts = {key: record.get(key) for key in ("prompt_tokens", "completion_tokens")}
        entry.usage = usage_of([{"usage": {**more, **counts}}])
    if entry.request is None:  # LiteLLM makes up a session for each call that names none
        entry.conversation = str(record.get("session_id") or record.get("request_id"))
    yield entry
