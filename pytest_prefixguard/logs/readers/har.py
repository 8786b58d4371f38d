"""HTTP archives, from browsers, mitmproxy and Polly.js."""

from base64 import b64decode
from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.providers.base import Json, dicts_in, field_at


def accepts(record: Json) -> bool:
    return isinstance(field_at(record, "log.entries"), list)


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    for each in dicts_in(record["log"]["entries"]):
        text = field_at(each, "response.content.text") or ""
        if field_at(each, "response.content.encoding") == "base64" and not text.startswith("["):
            text = b64decode(text)
        url, body = field_at(each, "request.url"), field_at(each, "request.postData.text")
        status = field_at(each, "response.status")
        yield from reading.exchange(url, body, status, text, each.get("startedDateTime"))
