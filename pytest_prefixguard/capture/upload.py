"""Copies a request body that can be read only once, such as a generator.

If the request may have to be blocked, the body is read before it is sent. Otherwise it is copied
while the client sends it, so that the application's generator runs just when it would without us.
"""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from itertools import chain
from typing import Any

from pytest_prefixguard.capture.network_block import bytes_of
from pytest_prefixguard.capture.routing import Mode, active

_MOST_BYTES = 100 << 20  # no provider takes a larger request
_JSON_OR_GZIP = (b"{", b"\x1f")


def may_block() -> bool:
    return any(recording.mode is not Mode.OBSERVE for recording in tuple(active))


class Upload:
    def __init__(self) -> None:
        self._copy = bytearray()
        self.is_complete = False
        """Set when the body has ended, or has shown that it is no model request."""

    def body(self) -> bytes:
        return bytes(self._copy)

    def keep(self, piece: object) -> None:
        if not self.is_complete:
            self._copy += bytes_of(piece)
            self.is_complete = len(self._copy) > _MOST_BYTES or not self.may_be_for_a_model()

    def may_be_for_a_model(self) -> bool:
        start = self._copy[:64].lstrip()
        return not start or start.startswith(_JSON_OR_GZIP)

    def copy(self, pieces: Iterable[Any]) -> Iterator[Any]:
        """Return what is to be sent in place of `pieces`."""

        def copying() -> Iterator[Any]:
            for piece in pieces:
                self.keep(piece)
                yield piece
            self.is_complete = True

        rest = copying()
        read_ahead: list[Any] = []
        while may_block() and not self.is_complete:
            read_ahead.append(next(rest, b""))
        return chain(filter(None, read_ahead), rest)

    async def copy_async(self, pieces: AsyncIterable[Any]) -> AsyncIterator[Any]:
        async def copying() -> AsyncIterator[Any]:
            async for piece in pieces:
                self.keep(piece)
                yield piece
            self.is_complete = True

        async def chained() -> AsyncIterator[Any]:
            for piece in filter(None, read_ahead):
                yield piece
            async for piece in rest:
                yield piece

        rest = copying()
        read_ahead: list[Any] = []
        while may_block() and not self.is_complete:
            read_ahead.append(await anext(rest, b""))
        return chained() if read_ahead else rest
