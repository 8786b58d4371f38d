"""Cut a log file into pieces that can each be parsed alone: lines, items or documents."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.logs.json_stream import LARGE, MOST_BYTES, TOO_LARGE, JsonStream
from pytest_prefixguard.logs.readers import WRAPPERS
from pytest_prefixguard.logs.yaml_documents import yaml_documents

# CloudWatch's export to S3 puts a time in front of each line.
_LINE_PREFIX = re.compile(rb"(?:%s)?(?:\d{4}-\d\d-\d\dT[\d:.]+Z (?=\{))?" % BOM_UTF8)


class EmptyFileError(ConfigError):
    pass


class Piece(NamedTuple):
    data: bytes | list[object]
    """JSON that is not parsed yet, or the documents of a YAML file."""
    offset: int = 0
    line: int = 0
    """0 unless the file is JSON Lines."""
    is_whole_line: bool = False


def pieces_of(stream: IO[bytes], on_damage: Callable[[int, str], None]) -> Iterator[Piece]:
    """Yield the pieces of a file.

    A damaged line is reported and passed over. A damaged document is an error.
    """
    lines = _Lines(stream)
    if not (first := lines.next()):
        raise EmptyFileError("the file is empty")
    if first.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ConfigError("the file is UTF-16; save it as UTF-8")
    opening = first.strip()
    if b"}\r{" in opening:
        raise ConfigError("its lines end in a bare CR; save it with LF or CRLF")
    goes_on = lines.has_ended and (opening == b"{" or opening.endswith((b",", b"[", b"{")))
    if opening.startswith(b"{") and not goes_on:
        yield from _json_lines(first, lines, on_damage)
    elif opening.startswith((b"{", b"[")):
        values = JsonStream(first, stream.read, lines.number, WRAPPERS).values()
        yield from (Piece(data, lines.offset + offset) for offset, data in values)
    elif first.partition(b":")[0].isdigit():
        raise ConfigError("a mitmproxy flow file? Export it with --set hardump=FILE")
    elif opening != b"---" and hasattr(stream, "peek") and stream.peek(2).startswith(b'{"'):
        yield from _json_lines(first, lines, on_damage)  # the start of the log was cut away
    elif len(data := first + stream.read(MOST_BYTES)) > MOST_BYTES:
        raise ConfigError(TOO_LARGE)
    else:
        yield Piece(yaml_documents(data))


class _Lines:
    """The lines that are not blank. Of a long one, only the start is read at first."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._position = stream, 0
        self.number = self.offset = 0
        self.has_ended = True

    def next(self) -> bytes:
        while not self.has_ended:
            self.rest(LARGE)
        while line := self._read(LARGE):
            self.number += 1
            prefix = _LINE_PREFIX.match(line)
            line = line[prefix.end() if prefix else 0 :]
            if line and not line.isspace():
                self.offset = self._position - len(line)
                return line
        return b""

    def rest(self, size: int) -> bytes:
        return b"" if self.has_ended else self._read(size)

    def _read(self, size: int) -> bytes:
        data = self._stream.readline(size)
        self._position += len(data)
        self.has_ended = len(data) < size or data.endswith(b"\n")
        return data


def _json_lines(
    line: bytes, lines: _Lines, on_damage: Callable[[int, str], None]
) -> Iterator[Piece]:
    while line:
        if lines.has_ended:
            yield Piece(line, lines.offset, lines.number, is_whole_line=True)
        else:
            try:
                for offset, data in JsonStream(line, lines.rest, lines.number, WRAPPERS).values():
                    yield Piece(data, lines.offset + offset, lines.number, not offset)
            except ConfigError as error:
                on_damage(lines.number, str(error))
        line = lines.next()
