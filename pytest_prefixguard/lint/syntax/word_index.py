"""Which files have a word, define it, set it or derive from it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Literal

from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary

Role = Literal["functions", "attributes_set", "subclasses"]

MANY = 13  # files; no rule tells more of them apart

_DEF = Usage("def ")


class WordIndex:
    def __init__(self, files: Sequence[SourceFile]) -> None:
        self._files = files
        self.having = cache(self._having)
        self.using = cache(self._using)
        self._listing = cache(self._list)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._files)

    def _having(self, word: str) -> list[SourceFile]:
        return self.vocabulary.having(word)

    def _list(self, word: str, role: Role) -> list[SourceFile]:
        """The files whose attribute `role` has `word`."""
        encoded = word.encode()
        return [file for file in self.having(word) if encoded in getattr(file, role)]

    def spread(self, word: str) -> int:
        """How many files have `word`, up to `MANY`."""
        return min(len(self.having(word)), MANY)

    def _using(self, word: str, usage: Usage, beside: tuple[str, ...] = ()) -> list[SourceFile]:
        """The files that have `word` in that usage, and one of the words `beside`, if any."""
        likely = self.having(word)
        if beside:
            near = set().union(*map(self.having, beside))
            likely = [file for file in likely if file in near]
        return [file for file in likely if file.offsets(word, usage)]

    def has(self, word: str) -> bool:
        return bool(self.having(word))

    def setters(self, name: str) -> list[SourceFile]:
        """The files that may write an attribute `name` of something other than `self`."""
        return self._listing(name, "attributes_set")

    def naming_as_base(self, name: str) -> list[tuple[SourceFile, str]]:
        """The classes, by file and name, that have `name` among their bases."""
        files = self._listing(name, "subclasses")
        return [(file, cls) for file in files for cls in file.subclasses[name.encode()]]

    def defines(self, name: str) -> bool:
        """Whether some function, method or class may be called `name`."""
        if name[:1].isupper():
            return True
        return bool(self._listing(name, "functions"))

    def definers(self, name: str) -> int:
        """How many files define a function or method `name`, up to `MANY`."""
        return min(len(self._listing(name, "functions")), MANY)

    def definitions(self, name: str) -> list[Scope]:
        """Every function or method called `name`."""
        uses = (use for file in self.using(name, _DEF) for use in file.module.uses(name, _DEF))
        return [s for s, _ in uses if isinstance(s, Scope) and s.name == name]
