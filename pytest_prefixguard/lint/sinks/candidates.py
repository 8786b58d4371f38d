"""Which statements may hold a sink, judged from the text so that the rest is never parsed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pytest_prefixguard.lint.sinks import shapes
from pytest_prefixguard.lint.sinks.arguments import UNORDERED
from pytest_prefixguard.lint.sinks.sink import Found, Sink, Trigger
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint.solver import Solver

_LONGEST_GAP = 60  # characters between a trigger and what stands before it


class Candidates:
    def __init__(
        self, solver: Solver, kinds: frozenset[str], only_in: Mapping[str, set[SourceFile]]
    ) -> None:
        """`only_in` has the files to search, for the kinds that are not sought everywhere."""
        self.solver = solver
        if not solver.project.words.has("ChatPromptTemplate"):
            kinds -= {"fills"}
        self.kinds = kinds
        self._only_in = only_in
        self._triggers: dict[SourceFile, list[list[Trigger]]] = {}  # a list for each of its words
        self._listing: set[SourceFile] = set()

    def learn_names(self, vocabulary: Vocabulary) -> None:
        """Call this first, with the words of all the files that will be searched."""
        by_word: dict[str, list[Trigger]] = {}
        for shape in shapes.shapes(self.solver):
            for trigger in shape.triggers(vocabulary):
                if trigger.kind in self.kinds:
                    by_word.setdefault(trigger.word, []).append(trigger)
        for word, triggers in by_word.items():
            for file in vocabulary.having(word):
                self._triggers.setdefault(file, []).append(triggers)
        self._listing.update(*map(vocabulary.having, UNORDERED))

    def sinks_in(self, file: SourceFile, asked: frozenset[str]) -> Iterator[Sink]:
        if file not in self._triggers:
            return
        kinds = self.kinds & asked
        kinds -= {kind for kind, files in self._only_in.items() if file not in files}
        if file not in self._listing:
            kinds -= {"listed"}
        found: set[Statement] = set()
        for same_word in self._triggers[file]:
            if triggers := [t for t in same_word if t.kind in kinds]:
                found.update(_located(file, triggers))
        for statement in sorted(found, key=lambda statement: statement.start):
            yield from (s for s in shapes.sinks_in(self.solver, statement) if s.kind in kinds)


def _located(file: SourceFile, triggers: list[Trigger]) -> Iterator[Statement]:
    text, word = file.text, triggers[0].word
    for start in file.finder.all(word, ANYHOW):
        for trigger in triggers:
            match = trigger.after.match(text, start + len(word))
            ahead = text[max(start - _LONGEST_GAP, 0) : start] if match else ""
            is_met = match and ahead.rstrip(" \t").endswith(trigger.before)
            if match and is_met and (not trigger.file_has or file.has_match(trigger.file_has)):
                yield from trigger.locate(Found(file, word, start, match.end()))
