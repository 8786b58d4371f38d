"""Copies a response's body while the application reads it, and leaves the response as it is.

Nothing is put on a response or in its place. The stacks patch the classes that bodies are read
through, and those patches look the tee up in a table here.
"""

import logging
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import wraps
from typing import Any

from pytest_prefixguard.capture.body_encoding import decoded
from pytest_prefixguard.capture.wire import Answer

_NO_RESPONSE = 599
_log = logging.getLogger("pytest_prefixguard")
# By `id`, since a source need not be hashable or allow weak references.
_tee_by_source: dict[int, "Tee"] = {}


class Tee:
    """A copy of one response's body.

    Its listeners are called once: when the body ends, or when the response is closed or dropped.
    """

    def __init__(self, listeners: list[Callable[[Answer], None]]) -> None:
        self._listeners = listeners
        self._pieces: list[bytes] = []
        self._status, self._content_type, self._content_encoding = 0, "", ""
        self._source_id = 0
        self._when_dropped: weakref.finalize[[], object] | None = None
        self.is_reading = False
        """Set during a read, so that the reads which it makes itself are not copied too."""

    def begin(self, status: int, headers: Any, *, is_decoded: bool = False) -> None:
        """Start copying a body.

        `is_decoded` says that the pieces to come have their `Content-Encoding` undone.
        """
        self._status, self._content_type = status, headers.get("content-type", "")
        self._content_encoding = "" if is_decoded else headers.get("content-encoding", "")

    def watch(self, source: object, owner: object = None) -> None:
        """Take what is read from `source`, for as long as it lives, or its `owner` does."""
        if earlier := tee_of(source):  # a redirect's response also answers the first request
            earlier._listeners += self._listeners
            return
        self._when_dropped = weakref.finalize(source if owner is None else owner, self.close)
        self._source_id = id(source)
        _tee_by_source[self._source_id] = self

    def feed(self, piece: bytes | bytearray | memoryview | str | None) -> None:
        if piece and self._listeners:
            self._pieces.append(piece.encode() if isinstance(piece, str) else bytes(piece))

    def close(self, last_piece: bytes | None = None) -> None:
        self.feed(last_piece)
        pieces, self._pieces = self._pieces, []
        body = decoded(b"".join(pieces), self._content_encoding)
        self.tell(Answer(self._status, self._content_type, body))

    def fail(self) -> None:
        self.tell(Answer(_NO_RESPONSE, "", b""))

    def tell(self, answer: Answer) -> None:
        """Give the listeners a whole answer, and forget the response."""
        listeners, self._listeners = self._listeners, []
        if self._when_dropped:
            self._when_dropped.detach()
        if _tee_by_source.get(self._source_id) is self:
            _tee_by_source.pop(self._source_id, None)
        for listener in listeners:
            try:
                listener(answer)
            except Exception:  # it would surface in the application's own read
                _log.exception("prefixguard could not keep a response")


def tee_of(source: object) -> Tee | None:
    return _tee_by_source.get(id(source))


def close_open_tees() -> None:
    """Tell the listeners what was read so far. For when the last capture has ended."""
    for tee in _tee_by_source.copy().values():
        tee.close()


def closes_tee(method: Any) -> Any:
    """Wrap a method after which a source gives no more."""

    @wraps(method)
    def close_tee_too(source: Any, *args: Any, **kwargs: Any) -> Any:
        if (tee := tee_of(source)) and not tee.is_reading:
            tee.close()
        return method(source, *args, **kwargs)

    return close_tee_too


def copies_reads(
    is_finished: Callable[[Any], bool], method: Any, *, into_buffer: bool = False
) -> Any:
    """Wrap a method that returns a piece of the body, or that fills a buffer with it."""

    @wraps(method)
    def read_and_copy(source: Any, *args: Any, **kwargs: Any) -> Any:
        tee = tee_of(source)
        if tee is None or tee.is_reading:
            return method(source, *args, **kwargs)
        tee.is_reading = True
        try:
            result = method(source, *args, **kwargs)
        except Exception as error:
            if isinstance(partial := getattr(error, "partial", None), bytes):  # IncompleteRead
                tee.feed(partial)
            raise
        else:
            if into_buffer:
                [buffer] = (*args, *kwargs.values())
                tee.feed(memoryview(buffer).cast("B")[:result])
            else:
                tee.feed(result)
            return result
        finally:
            tee.is_reading = False
            if is_finished(source):
                tee.close()

    return read_and_copy


def copies_pieces(method: Any) -> Any:
    """Wrap a method that returns a generator of the body's pieces."""

    @wraps(method)
    def iterate(source: Any, *args: Any, **kwargs: Any) -> Any:
        pieces = method(source, *args, **kwargs)
        return _copied(pieces, tee) if (tee := tee_of(source)) else pieces

    return iterate


def _copied(pieces: Any, tee: Tee) -> Iterator[Any]:
    with closing(pieces):
        for piece in pieces:
            tee.feed(piece)
            yield piece
    tee.close()
