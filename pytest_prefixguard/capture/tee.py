"""Copy a response's bytes as its reader takes them, so that a stream stays a stream."""

import inspect
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from pytest_prefixguard.capture.wire import Answer

_NO_RESPONSE = 599


class Tee:
    """Tells its listeners once: when the body ends, or when its reader gives up."""

    def __init__(self, listeners: list[Callable[[Answer], None]]) -> None:
        self._listeners = listeners
        self._pieces: list[bytes] = []
        self._status, self._content_type = 0, ""

    def open(self, status: int, content_type: str, response: object) -> None:
        self._status, self._content_type = status, content_type
        weakref.finalize(response, self.close)

    def fail(self) -> None:
        self._status = _NO_RESPONSE
        self.close()

    def feed(self, piece: object) -> None:
        piece = piece[0] if isinstance(piece, tuple) else piece  # aiohttp marks its chunks
        if self._listeners and isinstance(piece, bytes | str):
            self._pieces.append(piece.encode() if isinstance(piece, str) else piece)

    def close(self, body: bytes | None = None) -> None:
        listeners, self._listeners = self._listeners, []
        body = b"".join(self._pieces) if body is None else body
        for listener in listeners:
            listener(Answer(self._status, self._content_type, body))
        self._pieces.clear()

    def on_iterator(self, holder: Any, method: str) -> None:
        """Tee a method that yields the body."""
        original = getattr(holder, method)
        copy = self.copy_async if inspect.isasyncgenfunction(original) else self._copy
        setattr(holder, method, lambda *args, **kwargs: copy(original(*args, **kwargs)))

    def on_reader(self, raw: Any) -> None:
        """Tee urllib3's response, which gives a chunked body past `read`, and any other by it."""
        read = raw.read

        def read_and_copy(*args: Any, **kwargs: Any) -> Any:
            self.feed(piece := read(*args, **kwargs))
            if not piece or getattr(raw, "length_remaining", None) == 0:
                self.close()
            return piece

        raw.read = read_and_copy
        if hasattr(raw, "read_chunked"):
            self.on_iterator(raw, "read_chunked")

    def _copy(self, pieces: Iterator[Any]) -> Iterator[Any]:
        try:
            for piece in pieces:
                self.feed(piece)
                yield piece
        finally:
            self.close()

    async def copy_async(self, pieces: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for piece in pieces:
                self.feed(piece)
                yield piece
        finally:
            self.close()


class TeeReader:
    """Stands in for aiohttp's `StreamReader`."""

    def __init__(self, reader: Any, tee: Tee) -> None:
        self._reader, self._tee = reader, tee

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._tee.copy_async(aiter(self._reader))

    def __getattr__(self, name: str) -> Any:
        original = getattr(self._reader, name)

        async def read(*args: Any, **kwargs: Any) -> Any:
            self._tee.feed(piece := await original(*args, **kwargs))
            if self._reader.at_eof():
                self._tee.close()
            return piece

        if name.startswith("iter_"):
            return lambda *args: self._tee.copy_async(original(*args))
        return read if inspect.iscoroutinefunction(original) else original
