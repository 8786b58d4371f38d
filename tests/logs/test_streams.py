"""A response's usage, from each form in which a stream is kept."""

import base64
import gzip
import json
import struct

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_prefixguard.providers.responses import events_of, id_of, usage_of

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def server_sent(events, end="\n"):
    rows = (f"event: e{end}data: {json.dumps(event, ensure_ascii=False)}{end}" for event in events)
    return f": ping{end}{end.join(rows)}{end}data: [DONE]{end}".encode()


def frames(events):
    headers = b"\x0b:event-type\x07\x00\x05chunk"
    bodies = [headers + json.dumps(event).encode() for event in events]
    return b"".join(
        struct.pack(">III", len(body) + 16, len(headers), 0) + body + bytes(4) for body in bodies
    )


def wrapped(events):
    return frames({"bytes": base64.b64encode(json.dumps(e).encode()).decode()} for e in events)


FORMS = {
    "events": server_sent,
    "events with CRLF": lambda events: server_sent(events, "\r\n"),
    "events as text": lambda events: server_sent(events).decode(),
    "gzip": lambda events: gzip.compress(server_sent(events)),
    "brotli": lambda events: brotli.compress(server_sent(events)),
    "an array": lambda events: json.dumps(events).encode(),
    "frames": frames,
    "wrapped frames": wrapped,
}
EVENTS = st.lists(
    st.fixed_dictionaries(
        {"text": st.text()},
        optional={"usage": st.fixed_dictionaries({"input_tokens": st.integers(0, 10**6)})},
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@seeded
@given(EVENTS, st.data())
def test_a_stream_gives_its_events_and_a_cut_one_gives_the_first(form, events, data):
    body = form(events)
    assert events_of(body) == events
    first = events_of(body[: data.draw(st.integers(0, len(body)))])
    assert first == events[: len(first)]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@seeded
@given(EVENTS, st.integers(0, 400), st.binary(max_size=12), st.integers(0, 12))
def test_a_damaged_stream_gives_events_or_none(form, events, at, noise, lost):
    body = form(events)
    body = body.encode() if isinstance(body, str) else body
    found = events_of(body[: at % len(body)] + noise + body[at % len(body) + lost :])
    assert all(isinstance(event, dict) for event in found)
    assert id_of(found) is None
    assert usage_of(found) is None or isinstance(usage_of(found).input_tokens, int)
