"""Words and lines in a text. A run scans each file many times, and `str.find` is too slow."""

from functools import cached_property
from itertools import accumulate

from stringzilla import find

WORD_BYTES = bytes(b if b > 127 or chr(b).isalnum() or b == ord("_") else 32 for b in range(256))

_BLOCK = 4096  # characters


class Finder:
    def __init__(self, text: str) -> None:
        self._text = text
        # One byte a character, so that offsets agree, with a space for all that is no word.
        self._spaced = b" %b " % text.encode("ascii", "replace").translate(WORD_BYTES)

    def first(self, word: str, start: int, stop: int) -> int:
        """Where `word` stands as a whole word, or -1."""
        text = self._text
        if word.isascii() and word.isidentifier():
            needle = b" %b " % word.encode()
            while (start := find(self._spaced, needle, start, stop + 2)) >= 0:
                if text.isascii() or _is_whole(text, start, start + len(word)):
                    break
                start += 1
        else:
            while (start := text.find(word, start, stop)) >= 0:
                if _is_whole(text, start, start + len(word)):
                    break
                start += 1
        return start

    def all(
        self, word: str, spelling: str = "{}", start: int = 0, stop: int | None = None
    ) -> list[int]:
        """Where `word` stands within `spelling`."""
        text, spelt, shift = self._text, spelling.format(word), spelling.index("{")
        stop, found = len(text) if stop is None else stop, []
        while (start := self.first(word, start, stop)) >= 0:
            if start >= shift and text.startswith(spelt, start - shift):
                found.append(start)
            start += 1
        return found

    def line(self, offset: int) -> int:
        """From 1."""
        block = offset // _BLOCK
        return self._lines[block] + self._text.count("\n", block * _BLOCK, offset)

    @cached_property
    def _lines(self) -> list[int]:
        text = self._text
        counts = (text.count("\n", at, at + _BLOCK) for at in range(0, len(text), _BLOCK))
        return list(accumulate(counts, initial=1))


def _is_whole(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    return not (before.isalnum() or before == "_" or after.isalnum() or after == "_")
