"""The events in which CloudWatch Logs wraps each record, such as those of Bedrock's log."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import decoded
from pytest_prefixguard.providers.base import Json

_OF_AN_EVENT = {"message", "timestamp", "ingestionTime", "eventId", "logStreamName", "id"}
_OF_A_CELL = {"field", "value"}  # Logs Insights gives each row as a list of these


def is_event(record: Json) -> bool:
    keys = record.keys()
    is_plain = "timestamp" in keys and "message" in keys and keys <= _OF_AN_EVENT
    return is_plain or "@message" in keys or keys == _OF_A_CELL


def messages_in(event: Json) -> Iterator[object]:
    if "field" not in event:
        yield decoded(event.get("@message") or event.get("message"))
    elif event["field"] == "@message":
        yield decoded(event["value"])
