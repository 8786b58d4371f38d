"""Claude Code's transcripts, which have usage but no requests."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.providers.base import Json
from pytest_prefixguard.providers.responses import usage_of


def accepts(record: Json) -> bool:
    return "sessionId" in record and "type" in record


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    message = record.get("message")
    usage = (
        usage_of([message]) if record["type"] == "assistant" and isinstance(message, dict) else None
    )
    if message and usage and usage.input_tokens:
        # One response gives a row for each of its blocks, each with the usage so far.
        held = reading.held.setdefault("claude-code", {})
        thread = "/".join(filter(None, (record["sessionId"], record.get("agentId"))))
        thread += "/sidechain" * (bool(record.get("isSidechain")) and "agentId" not in record)
        first = Entry(
            None, usage, reading.seconds(record.get("timestamp")), thread, str(message.get("model"))
        )
        entry = held.setdefault(str(message.get("id") or len(held)), first)
        entry.usage = max(usage, entry.usage or usage)
    return iter(())
