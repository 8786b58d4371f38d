"""The functions and other statements directly in a module or class, known again after an edit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache

from xxhash import xxh3_64_hexdigest

from pytest_prefixguard.lint.index.lexer import Span
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.source import SourceFile

MODULE = "module"


def digest(text: str) -> str:
    return xxh3_64_hexdigest(text.encode(errors="backslashreplace"))


class Pieces:
    """A definition keeps its name when its body changes, and a class when its bases do."""

    def __init__(self) -> None:
        self._names: dict[Statement, str] = {}
        self.whole = cache(lambda piece: digest(_whole(piece)))
        self.all_in = cache(self._all_in)
        self.lines: dict[str, dict[str, int]] = {}  # where each named one starts, by file

    def name(self, piece: Statement) -> str:
        if piece.keyword == "module":
            return MODULE
        if piece not in self._names:
            first, last = _parts(piece)
            file = piece.file
            line, column = file.position(first.start)
            if not isinstance(last, Scope):
                text = _whole(piece)
            elif last.keyword == "class":
                text = f"{file.text[first.start : last.start]}class {last.name}"
            else:
                text = file.text[first.start : last.end]
            name = self._names[piece] = digest(f"{self.name(piece.scope)} {column} {text}")
            self.lines.setdefault(file.name, {})[name] = line
        return self._names[piece]

    def _all_in(self, file: SourceFile) -> dict[str, Statement]:
        """Pieces that cannot be told apart are left out."""
        found = [(self.name(piece), piece) for piece in _below(file.module)]
        counts = Counter(name for name, _ in found)
        return {MODULE: file.module} | {name: piece for name, piece in found if counts[name] == 1}


def head(piece: Statement) -> Statement:
    """The one of its decorators or clauses that stands for it."""
    return _parts(piece)[1]


def _whole(piece: Statement) -> str:
    """Its text, without the comments and blank lines after it."""
    start, stop = _span(piece)
    return piece.file.text[start : start + len(piece.file.masked[start:stop].rstrip())]


def _span(piece: Statement) -> Span:
    first, last = _parts(piece)
    return first.start, last.stop


def _parts(piece: Statement) -> tuple[Statement, Statement]:
    """Decorators belong to their definition, and clauses to one another."""
    if piece.keyword == "module":
        return piece, piece
    siblings = piece.parent.body
    while piece.keyword == "@" and piece.index + 1 < len(siblings):
        piece = siblings[piece.index + 1]
    parts = [*piece.decorators, piece] if isinstance(piece, Scope) else piece.clauses()
    return parts[0], parts[-1]


def _below(scope: Statement) -> Iterator[Statement]:
    for statement in scope.body:
        if head(statement) is statement:
            yield statement
        if statement.is_open:
            yield from _below(statement)
