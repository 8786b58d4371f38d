"""Amazon Bedrock's invocation log."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import NO_PROMPT_CACHE, Entry, ReadContext
from pytest_prefixguard.providers.base import Json, field_at
from pytest_prefixguard.providers.responses import usage_of

TIME = ("timestamp",)


def accepts(record: Json) -> bool:
    return "modelId" in record and "operation" in record and "input" in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    given, model = record["input"], str(record["modelId"])
    if NO_PROMPT_CACHE.search(f"{model} {record['operation']}"):
        return
    is_converse = str(record["operation"]).startswith("Converse")
    path = f"/model/{model}/converse" if is_converse else None
    request = reading.request(given.get("inputBodyJson"), path, model)
    if given.get("inputBodyS3Path"):
        reading.note("Bedrock moves bodies over 100 KB to S3, so the longest prompts are missing")
    entry = reading.answered(
        request, field_at(record, "output.outputBodyJson"), record.get("timestamp"), provider="aws"
    )
    has_cache_counts = "cacheReadInputTokenCount" in given or "cacheWriteInputTokenCount" in given
    if has_cache_counts or entry.usage is None:
        counts = {**given, "inputTokens": given.get("inputTokenCount")}
        counts["outputTokens"] = field_at(record, "output.outputTokenCount")
        if usage := usage_of([{"usage": counts}]):
            entry.usage = usage._replace(written_1h=entry.usage.written_1h if entry.usage else 0)
    entry.model, entry.failed = model, bool(record.get("errorCode"))
    yield entry
