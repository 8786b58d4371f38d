"""One module for each format, with `accepts(record)` and `read(record, reading)`."""

from collections.abc import Iterator

from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.logs.readers import (
    batch,
    bedrock,
    cassette,
    claude_code,
    har,
    litellm,
    opentelemetry,
    plain,
    trace,
)

_MOST_TOKENS = 1 << 40
_READERS = (trace, cassette, har, batch, litellm, bedrock, claude_code, opentelemetry, plain)


def entries_in(record: object, reading: Reading) -> Iterator[Entry]:
    if isinstance(record, list):
        for item in record:
            yield from entries_in(item, reading)
    elif isinstance(record, dict):
        reader = next(reader for reader in _READERS if reader.accepts(record))
        for entry in reader.read(record, reading):
            if not all(0 <= count < _MOST_TOKENS for count in entry.usage or ()):
                raise ValueError("a token count is out of range")
            yield entry
