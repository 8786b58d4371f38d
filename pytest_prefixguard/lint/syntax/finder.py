"""Words and lines in a text. A run scans each file many times, and `str.find` is too slow."""

import codecs
import re
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from stringzilla import find

WORD_BYTES = bytes(b if b > 127 or chr(b).isalnum() or b == ord("_") else 32 for b in range(256))

_BLOCK = 4096  # characters
_LONGEST_LEAD = 90
_STARTS, _ENDS = re.compile(r"(?<!\w)").match, re.compile(r"(?!\w)").match
_compiled = cache(re.compile)
_DEFINES = ("def ", "class ")


class Usage(NamedTuple):
    """What stands around a word. Where `after` is given, its definition is no usage."""

    before: str = ""  # plain text
    after: str = ""  # a pattern
    lead: str = ""  # a pattern for the text before, where a group of `after` took part


ANYHOW = Usage()
CALLED = Usage(after=r"[ \t]*\(")


def _stands_after(text: str, befores: tuple[str, ...], at: int) -> bool:
    """Whether one of `befores` ends at `at`. A space at its end matches any number of spaces."""
    while text.endswith("  ", 0, at):
        at -= 1
    return text.endswith(befores, 0, at)


def _as_word_or_space(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    run = error.object[error.start : error.end]
    return "".join(["?" if not c.isalnum() else "\x7f" for c in run]), error.end


codecs.register_error("prefixguard.words", _as_word_or_space)
_SPACED = WORD_BYTES[:127] + b"\x80" + WORD_BYTES[128:]  # DEL stands for a letter beyond ASCII


class Finder:
    def __init__(self, text: str) -> None:
        self._text = text
        # One byte a character, so that offsets agree, with a space for all that is no word.
        self._spaced = b" %b " % text.encode("ascii", "prefixguard.words").translate(_SPACED)

    def words(self, word: str, start: int, stop: int) -> list[int]:
        """Where `word` stands as a whole word."""
        text, found = self._text, []
        if word.isascii() and word.isidentifier():
            spaced, needle, stop = self._spaced, b" %b " % word.encode(), stop + 2
            while (start := find(spaced, needle, start, stop)) >= 0:
                found.append(start)
                start += 1
            return found
        found = [m.start() for m in re.compile(re.escape(word)).finditer(text, start, stop)]
        return [at for at in found if _STARTS(text, at) and _ENDS(text, at + len(word))]

    def all(self, word: str, usage: Usage, start: int = 0, stop: int | None = None) -> list[int]:
        """Where `word` stands in that usage, also in strings and comments."""
        text, (before, after, lead) = self._text, usage
        found = self.words(word, start, len(text) if stop is None else stop)
        if before:
            found = [at for at in found if _stands_after(text, (before,), at)]
        if not (found and after):
            return found
        follows, leads = _compiled(after), _compiled(lead)
        return [
            at
            for at in found
            if (match := follows.match(text, at + len(word)))
            and not _stands_after(text, _DEFINES, at)
            and (not match.lastindex or leads.search(text, max(at - _LONGEST_LEAD, 0), at))
        ]

    def line(self, offset: int) -> int:
        """From 1."""
        block = offset // _BLOCK
        return self._lines[block] + self._text.count("\n", block * _BLOCK, offset)

    @cached_property
    def _lines(self) -> list[int]:
        text = self._text
        counts = (text.count("\n", at, at + _BLOCK) for at in range(0, len(text), _BLOCK))
        return list(accumulate(counts, initial=1))
