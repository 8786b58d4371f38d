"""A request body, or a record that has one under `request` or `body`."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, Reading, decoded
from pytest_prefixguard.providers.base import Json, field_at


def accepts(record: Json) -> bool:
    return True


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    body, url = decoded(record.get("request") or record.get("body") or record), record.get("url")
    if request := reading.request(body, url):
        entry = reading.answered(
            request,
            record.get("response") or [record],
            record.get("timestamp"),
            body=body,
            url=url,
            provider=record.get("provider"),
        )
        error = record.get("error") or field_at(record, "response.error")
        entry.failed = entry.usage is None and bool(error)
        if record.get("conversation_id") is not None:
            entry.conversation = str(record["conversation_id"])
        yield entry
