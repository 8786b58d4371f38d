"""One file of the project: its bytes at once, all else on demand."""

from __future__ import annotations

from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import cached_property
from importlib.util import decode_source
from itertools import accumulate
from pathlib import Path

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.index import lexer
from pytest_prefixguard.lint.index.outline import Scope, is_whole

_MOST_MEGABYTES = 16
_WORD_BYTES = bytes(b if b > 127 or chr(b).isalnum() or b == ord("_") else 32 for b in range(256))


class SourceFile:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.data = data
        self.faults: dict[int, str] = {}  # by offset: what was needed and could not be read
        self.undecodable_line = 0
        self._has: dict[str, bool] = {}

    @cached_property
    def path(self) -> Path:
        return Path(self.name)

    @cached_property
    def words(self) -> set[bytes]:
        # Without its NULs, UTF-16 shows its words too, so that it is refused where it is needed.
        return set(self.data.removeprefix(BOM_UTF8).translate(_WORD_BYTES, b"\0\xfe\xff").split())

    @cached_property
    def text(self) -> str:
        if len(self.data) > _MOST_MEGABYTES << 20:
            self.faults[0] = f"the file is over {_MOST_MEGABYTES} MB; exclude it if it is only data"
            return ""
        try:
            return decode_source(self.data)
        except (SyntaxError, ValueError, LookupError) as error:
            self.undecodable_line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            self.faults[0] = "it is neither UTF-8 nor in an encoding that a coding line declares"
            return ""

    @cached_property
    def masked(self) -> str:
        return lexer.mask(self.text)

    @cached_property
    def lines(self) -> tuple[list[int], list[int]]:
        """Each logical line's start (then the file's end), and its indentation."""
        try:
            starts, indents = lexer.logical_lines(self.masked)
        except lexer.UnbalancedError as error:
            self.faults[error.offset] = str(error)
            starts, indents = [], []
        return [*starts, len(self.text)], indents

    @cached_property
    def module(self) -> Scope:
        return Scope.module(self)

    def has(self, text: str) -> bool:
        if text not in self._has:
            self._has[text] = text.encode() in self.data
        return self._has[text]

    def occurrences(self, word: str, spelling: str = "{}") -> Iterator[int]:
        """Offsets of `word` within `spelling`, also in strings and comments."""
        text, needle, shift = self.text, spelling.format(word), spelling.index("{")
        offset = -1
        while (offset := text.find(needle, offset + 1)) >= 0:
            if is_whole(text, offset + shift, offset + shift + len(word)):
                yield offset + shift

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(len(row) + 1 for row in self.text.split("\n")))

    def offset_of(self, place: Place) -> int:
        return (self._line_ends[place.line - 2] if place.line > 1 else 0) + place.column - 1

    def place(self, offset: int, width: int = 0, note: str = "") -> Place:
        text = self.text
        start = text.rfind("\n", 0, offset) + 1
        end = text.find("\n", offset)
        line = text[start : end if end >= 0 else None]
        width = min(width or len(line), len(line.rstrip()) - (offset - start))
        number = self.undecodable_line or bisect_right(self._line_ends, offset) + 1
        return Place(self.name, number, offset - start + 1, width, note)
