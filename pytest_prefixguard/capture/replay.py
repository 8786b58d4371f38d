"""Keep the responses that one run got, and give them to the matching requests of another run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from zlib import crc32

from pytest_prefixguard.capture.calls import Call, ParsedCall
from pytest_prefixguard.capture.wire import Answer

MOST_BYTES = 64 * 2**20
_BYTES_PER_ENTRY, _BYTES_PER_WORD = 500, 64
_WORD = re.compile(rb"[\w\x80-\xff]+")
_ID = re.compile(r"[0-9a-f-]*\d[0-9a-f-]*")


@dataclass
class RecordedResponse:
    """A response, with the origin and hashes of its request.

    The URL and the body are left out, since they may hold a key.
    """

    origin: str
    is_for_model: bool
    endpoint: bytes = field(repr=False)
    """Equal for two requests if the response to one could make sense for the other."""
    digest: bytes = field(repr=False)
    words: frozenset[int] = field(repr=False)
    answer: Answer | None = field(default=None, repr=False)
    """None until the response ends, and for one that was too large to keep."""


def _described(call: Call, parsed: ParsedCall) -> RecordedResponse:
    streams = bool(parsed.request and parsed.request.stream)
    # A server of the test's own has another port in each run, and a path may hold a new id.
    endpoint = ascii((call.method, call.host, _ID.sub("0", call.path), streams))
    whole = ascii((call.path, call.query)).encode() + (call.body or b"")
    return RecordedResponse(
        call.origin,
        parsed.is_for_model,
        sha256(endpoint.encode()).digest(),
        sha256(whole).digest(),
        frozenset(map(crc32, set(_WORD.findall(whole)))),
    )


class ResponseLog:
    """Responses in the order of their requests, until they take up `MOST_BYTES`."""

    def __init__(self) -> None:
        self.responses: list[RecordedResponse] = []
        self._room = MOST_BYTES

    def expect(self, call: Call, parsed: ParsedCall) -> Callable[[Answer], None]:
        entry = _described(call, parsed)
        is_kept = self._reserve(_BYTES_PER_ENTRY + _BYTES_PER_WORD * len(entry.words))
        if is_kept:
            self.responses.append(entry)

        def keep(answer: Answer) -> None:
            # A stub that answers above HTTP gives no status.
            if is_kept and answer.status and self._reserve(len(answer.body)):
                entry.answer = answer

        return keep

    def _reserve(self, size: int) -> bool:
        fits = size <= self._room
        self._room -= size * fits
        return fits


class Replay:
    """Gives out each recorded response once."""

    def __init__(self, responses: Sequence[RecordedResponse]) -> None:
        self._unused = list(responses)
        self._latest_first: list[RecordedResponse] = []

    def take(self, call: Call, parsed: ParsedCall) -> Answer | None:
        """Use up the best match, even if a mock then answers: it did so in the recorded run too."""
        best = _best_match(call, parsed, self._unused)
        if best is None:
            return None
        self._unused = [each for each in self._unused if each is not best]
        self._latest_first.insert(0, best)
        return best.answer

    def repeat(self, call: Call, parsed: ParsedCall) -> Answer | None:
        """The response just taken for a request that one client has handed on to another."""
        best = _best_match(call, parsed, self._latest_first)
        return best.answer if best else None


def _best_match(
    call: Call, parsed: ParsedCall, responses: list[RecordedResponse]
) -> RecordedResponse | None:
    """The same request, or else the one with most words in common. The first wins a tie."""
    if not responses:
        return None
    wanted = _described(call, parsed)

    def likeness(other: RecordedResponse) -> float:
        shared = len(wanted.words & other.words)
        return shared / (len(wanted.words) + len(other.words) - shared or 1)

    candidates = [each for each in responses if each.endpoint == wanted.endpoint]
    same = next((each for each in candidates if each.digest == wanted.digest), None)
    return same or max(candidates, key=likeness, default=None)
