"""A request body, or a record that has one under `request` or `body`."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, ReadContext, decoded
from pytest_prefixguard.providers.base import Json, field_at

TIME = ("timestamp",)


def accepts(record: Json) -> bool:
    return True


def has_a_call(record: Json) -> bool:
    return not record.keys().isdisjoint(("request", "body", "messages", "contents", "model"))


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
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
    else:
        is_other = isinstance(body, dict) and not url  # its usage may stand beside the body
        reading.skip_if_a_request(record if is_other and "model" not in body else body, url)
