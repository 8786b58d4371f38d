"""A request body, or a record that has one under `request` or `body`."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.providers.base import Json, field_at


def accepts(record: Json) -> bool:
    return True


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    body = record.get("request") or record.get("body") or record
    if request := reading.request(body, record.get("url")):
        entry = reading.answered(
            request, record.get("response") or [record], record.get("timestamp")
        )
        entry.failed = entry.usage is None and bool(field_at(record, "response.error"))
        if record.get("conversation_id") is not None:
            entry.conversation = str(record["conversation_id"])
        yield entry
