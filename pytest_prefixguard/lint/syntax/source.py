"""The text of one file. Its bytes are read at once, and all else is computed on demand."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from functools import cached_property
from importlib.util import decode_source
from itertools import accumulate
from pathlib import Path
from typing import Any

from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax.finder import ANYHOW, WORD_BYTES, Finder, Usage
from pytest_prefixguard.lint.syntax.place import Place

DEFINITION = re.compile(rb"def +([^\s(\[]+)")

_MOST_MEGABYTES = 16
_CLASS = re.compile(rb"class +([^\s(\[:]+) *(?:\[[^(\n]*\] *)?\(([^)]*)")
_COMMENT = re.compile(rb"#.*")
_BASE = re.compile(rb"(?:^|,)\s*(?:\w+\.)*([^\s,\[]+)")
_SET_FROM_OUTSIDE = re.compile(rb"\.(?<!self\.)(\w++)(?: *+\+?=(?!=)|\.(?:append|extend) *\()")


class SourceText:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.data = data
        self.faults: dict[int, str] = {}  # by offset: what was needed and could not be read
        self.undecodable_line = 0
        self._has: dict[str | re.Pattern[bytes], bool] = {}
        self._offsets: dict[tuple[str, Usage], list[int]] = {}

    @cached_property
    def path(self) -> Path:
        return Path(self.name)

    def refuse(self, offset: int, reason: str) -> None:
        self.faults.setdefault(offset, reason)

    def only_words(self) -> bytes:
        # Without its NULs, UTF-16 shows its words too, so that it is refused where it is needed.
        return self.data.removeprefix(BOM_UTF8).translate(WORD_BYTES, b"\0\xfe\xff")

    @cached_property
    def functions(self) -> set[bytes]:
        return set(DEFINITION.findall(self.data))

    @cached_property
    def attributes_set(self) -> set[bytes]:
        """The attribute names that the file assigns on objects other than `self`."""
        return set(_SET_FROM_OUTSIDE.findall(self.data))

    @cached_property
    def subclasses(self) -> dict[bytes, list[str]]:
        """The names of its classes, by the name of each base."""
        found: dict[bytes, list[str]] = {}
        for name, bases in _CLASS.findall(self.data):
            for base in dict.fromkeys(_BASE.findall(_COMMENT.sub(b"", bases))):
                found.setdefault(base, []).append(name.decode(errors="replace"))
        return found

    @cached_property
    def text(self) -> str:
        if len(self.data) > _MOST_MEGABYTES << 20:
            self.refuse(0, f"the file is over {_MOST_MEGABYTES} MB; exclude it if it is only data")
            return ""
        try:
            return decode_source(self.data)
        except (SyntaxError, ValueError, LookupError) as error:
            self.undecodable_line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            self.refuse(0, "it is neither UTF-8 nor in an encoding that a coding line declares")
            return ""

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.text)

    @cached_property
    def masked(self) -> str:
        return lexer.mask(self.text)

    @cached_property
    def lines(self) -> tuple[list[int], list[int]]:
        """Each logical line's start (then the file's end), and its indentation."""
        try:
            starts, indents = lexer.logical_lines(self.masked)
        except lexer.UnbalancedError as error:
            self.refuse(error.offset, str(error))
            starts, indents = [], []
        return [*starts, len(self.text)], indents

    def has(self, text: str) -> bool:
        if text not in self._has:
            self._has[text] = text.encode() in self.data
        return self._has[text]

    def has_match(self, pattern: re.Pattern[bytes]) -> bool:
        if pattern not in self._has:
            self._has[pattern] = bool(pattern.search(self.data))
        return self._has[pattern]

    def has_word(self, word: str) -> bool:
        return self.has_uses(word, ANYHOW, 1)

    def matches(self, pattern: str) -> list[Any]:
        """`re.findall`, also in strings and comments."""
        return re.findall(pattern, self.text)

    def offsets(self, word: str, usage: Usage) -> list[int]:
        found = self._offsets.get((word, usage))
        if found is None:
            found = self._offsets[word, usage] = self.finder.all(word, usage)
        return found

    def has_uses(self, word: str, usage: Usage, least: int) -> bool:
        return len(self.offsets(word, usage)) >= least

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(row) + 1 for row in self.text.split("\n")), initial=0))

    def offset_of(self, place: Place) -> int:
        return self._line_starts[place.line - 1] + place.column - 1

    def position(self, offset: int) -> tuple[int, int]:
        """Its line and column, from 1."""
        return self.finder.line(offset), offset - self.text.rfind("\n", 0, offset)

    def place(self, offset: int, width: int = 0, note: str = "") -> Place:
        text, (line, column) = self.text, self.position(offset)
        end = text.find("\n", offset)
        rest = len(text[offset : end if end >= 0 else None].rstrip())
        return Place(
            self.name, self.undecodable_line or line, column, min(width or rest, rest), note
        )
