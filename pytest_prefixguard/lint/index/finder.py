"""Words and lines in a text. A run scans each file many times, and `str.find` is too slow."""

import re
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from stringzilla import find

WORD_BYTES = bytes(b if b > 127 or chr(b).isalnum() or b == ord("_") else 32 for b in range(256))

_BLOCK = 4096  # characters
_LONGEST_LEAD = 90
_DEFINES = ("def ", "class ")


class Usage(NamedTuple):
    """What stands around a word. Where only `after` is given, its definition is no usage."""

    before: str = ""  # plain text
    after: str = ""  # a pattern
    lead: str = ""  # a pattern for the text before, where a group of `after` took part


ANYHOW = Usage()
CALLED = Usage(after=r"\(")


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

    def all(self, word: str, usage: Usage, start: int = 0, stop: int | None = None) -> list[int]:
        """Where `word` stands in that usage, also in strings and comments."""
        text, found = self._text, []
        stop = len(text) if stop is None else stop
        follows, leads = re.compile(usage.after).match, re.compile(usage.lead).search
        while (start := self.first(word, start, stop)) >= 0:
            if (
                (match := follows(text, start + len(word)))
                and text.endswith(usage.before, 0, start)
                and (usage.before or not usage.after or not text.endswith(_DEFINES, 0, start))
                and (not match.lastindex or leads(text, max(start - _LONGEST_LEAD, 0), start))
            ):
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
