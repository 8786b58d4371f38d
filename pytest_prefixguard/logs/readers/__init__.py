"""One module for each format, with `accepts(record)`, `TIME` and `read(record, reading)`.

`TIME` names the fields that may hold the time at which the call started.
"""

from collections.abc import Iterator
from types import ModuleType

from pytest_prefixguard.logs.entry import DAMAGED, Entry, ReadContext, seconds_or_none
from pytest_prefixguard.logs.readers import (
    agents_sdk,
    batch,
    bedrock,
    cassette,
    claude_code,
    cloudwatch,
    har,
    langfuse,
    langsmith,
    litellm,
    litellm_spend,
    plain,
    spans,
    trace,
)
from pytest_prefixguard.providers.base import Json, dicts_in
from pytest_prefixguard.providers.responses import MOST_TOKENS

WRAPPERS = (
    *("log", "entries"),  # HAR
    *("resourceSpans", "scopeSpans", "spans"),  # OTLP
    *("events", "logEvents", "results"),  # CloudWatch
    *("data", "runs", "observations"),  # the APIs of the tracing services
)
"""The fields in which a document holds its records."""
_READERS = (
    *(trace, cassette, har, batch, litellm_spend, litellm, bedrock, agents_sdk),
    *(langsmith, langfuse, claude_code, spans, plain),
)


def records_in(value: object) -> Iterator[object]:
    """The value itself, or the records that it wraps."""
    if isinstance(value, list):
        for item in value:
            yield from records_in(item)
    elif not isinstance(value, dict):
        yield value
    elif cloudwatch.is_event(value):
        yield from cloudwatch.messages_in(value)
    elif cassette.is_cassette(value):
        yield from cassette.interactions_in(value)
    elif wrapped := _wrapped(value):
        yield from records_in(wrapped)
    else:
        yield value
        yield from records_in(dicts_in(value.get("child_runs")))


def _wrapped(value: Json) -> list[object]:
    if dicts_in(value.get("observations")):
        return [value["observations"]]
    found = [value[key] for key in WRAPPERS if isinstance(value.get(key), list)]
    if isinstance(log := value.get("log"), dict) and "entries" in log:
        found.append(log)
    return found if found and _reader_of(value) is plain and not plain.has_a_call(value) else []


def _reader_of(record: Json) -> ModuleType:
    return next(reader for reader in _READERS if reader.accepts(record))


def time_of(record: object) -> float | None:
    if not isinstance(record, dict):
        return None
    times = (record.get(key) for key in _reader_of(record).TIME)
    return seconds_or_none(next((time for time in times if time is not None), None))


def entries_in(record: object, reading: ReadContext) -> Iterator[Entry]:
    if isinstance(record, dict):
        for entry in _reader_of(record).read(record, reading):
            if not all(0 <= count < MOST_TOKENS for count in entry.usage or ()):
                raise ValueError("a token count is out of range")
            yield entry
    elif isinstance(record, str) and (record.startswith("{") or '"model' in record):
        reading.skip(DAMAGED)
