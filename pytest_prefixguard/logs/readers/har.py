"""HTTP archives, from browsers, mitmproxy and Polly.js."""

from base64 import b64decode
from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, ReadContext, may_be_a_post
from pytest_prefixguard.providers.base import Json, field_at

TIME = ("startedDateTime",)


def accepts(record: Json) -> bool:
    """An item of the archive's `log.entries`."""
    return "startedDateTime" in record or field_at(record, "request.postData") is not None


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    if not may_be_a_post(field_at(record, "request.method")):
        return
    text = field_at(record, "response.content.text") or ""
    if field_at(record, "response.content.encoding") == "base64" and not text.startswith("["):
        text = b64decode(text)
    url, body = field_at(record, "request.url"), field_at(record, "request.postData.text")
    status = field_at(record, "response.status")
    yield from reading.exchange(url, body, status, text, record.get("startedDateTime"))
