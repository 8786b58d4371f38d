"""Which files have a word, define it, set it or derive from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from stringzilla import contains
from xxhash import xxh3_64_hexdigest

from pytest_prefixguard.lint.index.finder import Usage
from pytest_prefixguard.lint.index.ledger import Ledger
from pytest_prefixguard.lint.index.outline import Scope
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.index.vocabulary import Vocabulary

Role = Literal["functions", "attributes_set", "subclasses"]

MANY = 13  # files; no rule tells more of them apart

_DEF = Usage("def ")
_MOST_SCANS = 120  # by then, indexing every word would have been quicker


class Recalled(NamedTuple):
    """What an earlier run selected, and the files about which that says nothing."""

    selections: Mapping[str, Sequence[int]]
    unchanged: Sequence[SourceFile | None]  # by their number in that run
    changed: Sequence[SourceFile]


class Concordance:
    def __init__(self, files: Sequence[SourceFile], ledger: Ledger) -> None:
        self.selections: dict[str, list[SourceFile]] = {}
        self.recalled: Recalled | None = None
        self._files = files
        self._ledger = ledger
        self._scans = 0

    def select(
        self,
        key: str,
        test: Callable[[SourceFile], object],
        among: Iterable[SourceFile],
    ) -> list[SourceFile]:
        """The files that pass `test`, all of which are `among` those given."""
        found = self.selections.get(key)
        if found is None:
            if self.recalled and (numbers := self.recalled.selections.get(key)) is not None:
                _, unchanged, changed = self.recalled
                found = list(filter(None, map(unchanged.__getitem__, numbers)))
                if added := list(filter(test, changed)):
                    found = sorted(found + added, key=lambda file: file.name)
            else:
                found = list(filter(test, among))
            self.selections[key] = found
        return found

    def vocabulary(self, files: Sequence[SourceFile]) -> Vocabulary:
        return self.everything if files is self._files else Vocabulary(files)

    @cached_property
    def everything(self) -> Vocabulary:
        return Vocabulary(self._files)

    def _with(self, word: str) -> list[SourceFile]:
        key = f"word {word}"
        if (found := self.selections.get(key)) is not None:
            return found
        if self.recalled:
            self._scans += key not in self.recalled.selections
            if key in self.recalled.selections or self._scans <= _MOST_SCANS:
                spaced = f" {word} ".encode()
                return self.select(key, lambda f: contains(f.spaced_words, spaced), self._files)
        found = self.selections[key] = self.everything.having(word)
        return found

    def _listing(self, word: str, role: Role) -> list[SourceFile]:
        """The files whose attribute `role` has `word`."""
        key, encoded = f"{role} {word}", word.encode()
        return self.select(key, lambda file: encoded in getattr(file, role), self._with(word))

    def having(self, word: str) -> list[SourceFile]:
        self._ledger.note(self, "having", word)
        return self._with(word)

    def spread(self, word: str) -> int:
        """How many files have `word`, up to `MANY`."""
        self._ledger.note(self, "spread", word)
        return min(len(self._with(word)), MANY)

    def using(self, word: str, usage: Usage, beside: tuple[str, ...] = ()) -> list[SourceFile]:
        """The files that have `word` in that usage, and one of the words `beside`, if any."""
        self._ledger.note(self, "using", word, usage, beside)
        key = f"use {word} {xxh3_64_hexdigest(repr(list(usage)).encode())} {' '.join(beside)}"
        if key in self.selections:
            return self.selections[key]
        likely = set(self._with(word))
        if beside:
            likely &= set().union(*map(self._with, beside))
        return self.select(key, lambda f: f in likely and f.offsets(word, usage), self._with(word))

    def has(self, word: str) -> bool:
        self._ledger.note(self, "has", word)
        return bool(self._with(word))

    def setters(self, name: str) -> list[SourceFile]:
        """The files that may write an attribute `name` of something other than `self`."""
        self._ledger.note(self, "setters", name)
        return self._listing(name, "attributes_set")

    def naming_as_base(self, name: str) -> list[tuple[SourceFile, str]]:
        """The classes, by file and name, that have `name` among their bases."""
        self._ledger.note(self, "naming_as_base", name)
        files = self._listing(name, "subclasses")
        return [(file, cls) for file in files for cls in file.subclasses[name.encode()]]

    def defines(self, name: str) -> bool:
        """Whether some function, method or class may be called `name`."""
        if name[:1].isupper():
            return True
        self._ledger.note(self, "defines", name)
        return bool(self._listing(name, "functions"))

    def definers(self, name: str) -> int:
        """How many files define a function or method `name`, up to `MANY`."""
        self._ledger.note(self, "definers", name)
        return min(len(self._listing(name, "functions")), MANY)

    def definitions(self, name: str) -> list[Scope]:
        """Every function or method called `name`."""
        uses = (use for file in self.using(name, _DEF) for use in file.module.uses(name, _DEF))
        return [s for s, _ in uses if isinstance(s, Scope) and s.name == name]
