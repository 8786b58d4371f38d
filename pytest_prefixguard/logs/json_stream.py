"""Cut a stream of JSON into values of moderate size, without holding the whole of it."""

import json
import re
from collections.abc import Callable, Collection, Iterator

from pytest_prefixguard.config import ConfigError

LARGE = 2 << 20
MOST_BYTES = 512 << 20
TOO_LARGE = "a single record or YAML file is over 512 MB"
_SPACE = re.compile(r"[ \t\r\n]*")
_decode = json.JSONDecoder().raw_decode


class JsonStream:
    """Arrays are cut into their items. An object is opened only if it has a large wrapper field.

    The bytes are decoded as Latin-1, so that a position in the text is a position in the file.
    """

    def __init__(
        self, head: bytes, read: Callable[[int], bytes], line: int, wrappers: Collection[str]
    ) -> None:
        self._text, self._read, self._wrappers = head.decode("latin-1"), read, wrappers
        self._line = line  # of the start of the text
        self._start = self._position = 0
        self._keep_from: int | None = None
        self._has_ended = False

    def values(self) -> Iterator[tuple[int, bytes]]:
        """Each value, after its offset from the start of `head`."""
        try:
            while self._peek():
                yield from self._value()
        except RecursionError:
            raise self._error("it is nested too deeply") from None

    def _value(self) -> Iterator[tuple[int, bytes]]:
        opening, start = self._peek(), self._position
        if opening == "[":
            for _ in self._items("]"):
                yield from self._value()
        elif self._skip_if_small():
            yield start, self._since(start)
        else:
            self._keep_from = start
            if opening == "{":
                yield from self._large_object()
            else:
                self._skip()
            if self._keep_from is not None:
                self._keep_from = None
                yield start, self._since(start)

    def _large_object(self) -> Iterator[tuple[int, bytes]]:
        for _ in self._items("}"):
            self._peek()
            start = self._position
            if not self._skip_if_small():
                raise self._error("a key is too long")
            key = self._since(start).decode("latin-1").strip('"')
            self._expect(":")
            if key not in self._wrappers or self._peek() not in "[{":
                self._skip()
            elif not self._skip_if_small():
                self._keep_from = None
                yield from self._value()

    def _items(self, closing: str) -> Iterator[None]:
        """Stop at each item of the array or object that starts here."""
        self._position += 1
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._position += 1
                yield
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._error(f"expected {mark!r}")
        self._position += 1

    def _peek(self) -> str:
        """The next character that is not white space, with much of what follows it read."""
        while True:
            space = _SPACE.match(self._text, self._position - self._start)
            assert space
            self._position = self._start + space.end()
            if self._has_ended or len(self._text) - space.end() >= LARGE:
                return self._text[space.end() : space.end() + 1]
            self._read_more(2 * LARGE)

    def _skip(self) -> None:
        self._peek()
        while not self._skip_if_small():
            if len(self._text) > MOST_BYTES:
                raise ConfigError(TOO_LARGE)
            self._read_more(len(self._text))

    def _skip_if_small(self) -> bool:
        """Pass over the next value if it ends within the text that was read."""
        try:
            self._position = self._start + _decode(self._text, self._position - self._start)[1]
        except json.JSONDecodeError as error:
            is_at_end = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
            if is_at_end and not self._has_ended:
                return False
            self._position = self._start + error.pos
            raise self._error(error.msg.removesuffix(" at")) from None
        except ValueError:
            raise self._error("a number is too long") from None
        return True

    def _read_more(self, size: int) -> None:
        used = (self._position if self._keep_from is None else self._keep_from) - self._start
        more = self._read(size)
        self._line += self._text.count("\n", 0, used)
        self._text = self._text[used:] + more.decode("latin-1")
        self._start, self._has_ended = self._start + used, not more

    def _since(self, start: int) -> bytes:
        return self._text[start - self._start : self._position - self._start].encode("latin-1")

    def _error(self, reason: str) -> ConfigError:
        line = self._line + self._text.count("\n", 0, self._position - self._start)
        return ConfigError(f"not valid JSON: {reason}, line {line}")
