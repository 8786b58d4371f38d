"""Claude Code's transcripts, which have usage but no requests."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, ReadContext, SpanIds
from pytest_prefixguard.providers.base import Json

TIME = ("timestamp",)
_LONGEST_RESPONSE = 3600


def accepts(record: Json) -> bool:
    return "sessionId" in record and "type" in record


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    message = record.get("message")
    if record["type"] != "assistant" or not isinstance(message, dict):
        return
    entry = reading.answered(None, message, record.get("timestamp"))
    if entry.usage and entry.usage.input_tokens:
        thread = "/".join(filter(None, (record["sessionId"], record.get("agentId"))))
        thread += "/sidechain" * (bool(record.get("isSidechain")) and "agentId" not in record)
        entry.conversation, entry.model = thread, str(message.get("model"))
        entry.billing, entry.events = entry.billing._replace(model=""), []
        # One response gives a row for each of its blocks, each with the usage so far.
        entry.span = SpanIds(end=entry.time and entry.time + _LONGEST_RESPONSE)
        yield entry
