"""LangSmith's runs, of its wrappers for the providers' SDKs and of LangChain's chat models."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, ReadContext, decoded
from pytest_prefixguard.logs.readers.traced import Span, body_of, entry_of, first
from pytest_prefixguard.providers.base import Json, dicts_in, field_at, listed, text_at
from pytest_prefixguard.providers.responses import usage_of

TIME = ("start_time",)


def accepts(record: Json) -> bool:
    return "run_type" in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    if record["run_type"] != "llm":
        return
    extra, inputs, outputs = (decoded(record.get(key)) for key in ("extra", "inputs", "outputs"))
    metadata = field_at(extra, "metadata") or record.get("metadata") or {}
    body = body_of(inputs, field_at(extra, "invocation_params"))
    totals = {
        "input_tokens": record.get("prompt_tokens") or None,
        "output_tokens": record.get("completion_tokens"),
        "input_token_details": record.get("prompt_token_details"),
    }
    span = Span(
        record.get("start_time"),
        record.get("end_time"),
        record.get("trace_id"),
        record.get("id"),
        record.get("parent_run_id"),
        bool(record.get("error")),
    )
    entry = entry_of(
        span,
        reading,
        model=text_at(body, "model", "model_name") or text_at(metadata, "ls_model_name"),
        body=body,
        is_verbatim=bool(field_at(inputs, "model")),
        output=_response(outputs),
        usage=usage_of([{"usage": totals}, metadata]),
        session=first(metadata, "thread_id", "session_id", "conversation_id"),
        provider=metadata.get("ls_provider"),
    )
    if entry.usage and field_at(inputs, "model") and metadata.get("ls_provider") == "anthropic":
        # Anthropic always reports the counts, and `wrap_anthropic` drops those that are zero.
        entry.usage = entry.usage._replace(has_cache_counts=True)
    yield entry


def _response(outputs: object) -> object:
    generations = (g for batch in listed(field_at(outputs, "generations")) for g in dicts_in(batch))
    if not (message := field_at(next(generations, None), "message")):
        return field_at(outputs, "output") if field_at(outputs, "output.usage") else outputs
    message = message.get("kwargs") or message
    about = message.get("response_metadata") or {}
    return {
        "id": about.get("id"),
        "model": text_at(about, "model_name", "model"),
        "service_tier": about.get("service_tier"),
        "usage": about.get("usage") or about.get("token_usage") or message.get("usage_metadata"),
    }
