"""Every word of some files, and where each is found."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from pytest_prefixguard.lint.syntax.outline import SourceFile

Index = dict[bytes, list[int]]  # the numbers of the files that have each word


def index(files: Sequence[SourceFile], numbers: Iterable[int]) -> Index:
    having: Index = defaultdict(list)
    for number in numbers:
        for word in set(files[number].only_words().split()):
            having[word].append(number)
    return having


class Vocabulary:
    def __init__(self, files: Sequence[SourceFile], parts: Sequence[Index] = ()) -> None:
        """`parts` are indexes that together cover `files`, in any order. They may overlap."""
        self._files = files
        self._parts = parts or [index(files, range(len(files)))]
        self._lines = b"\n%b\n" % b"\n".join(map(b"\n".join, self._parts))

    def having(self, word: str) -> list[SourceFile]:
        encoded = word.encode()
        numbers = set[int]().union(*[part.get(encoded, ()) for part in self._parts])
        return [self._files[number] for number in sorted(numbers)]

    def containing(self, part: str) -> set[str]:
        """The words that have `part`, which is in lower case, in any case."""
        lines, found = self._lines, set()
        for match in re.finditer(re.escape(part.encode()), self._lowered):
            start = lines.rfind(b"\n", 0, match.start()) + 1
            found.add(lines[start : lines.find(b"\n", start)].decode(errors="replace"))
        return found

    @cached_property
    def _lowered(self) -> bytes:
        return self._lines.lower()

    def like(self, pattern: str) -> list[str]:
        """The words that match a name with `*` at its start, its end or both."""
        if "*" not in pattern:
            return [pattern]
        core, lines, found = max(pattern.split("*"), key=len).encode(), self._lines, set()
        for match in re.finditer(re.escape(core), lines) if core else ():
            start = lines.rfind(b"\n", 0, match.start()) + 1
            found.add(lines[start : lines.find(b"\n", start)].decode(errors="replace"))
        return sorted(word for word in found if fnmatchcase(word, pattern))
