"""The block structure of a file, built only as far as it is asked for."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.lexer import Span
from pytest_prefixguard.lint.syntax.signature import Parameter, Signature, signature
from pytest_prefixguard.lint.syntax.source import SourceText

_HEADERS = "if elif else for while try except finally with def class"
_SIMPLE = "return raise continue break import from global nonlocal del assert pass"
_KEYWORD = re.compile(
    r"(?:async\s+|lazy\s+(?=(?:import|from)\b))?"
    rf"({'|'.join(f'{_HEADERS} {_SIMPLE} match case'.split())})\b|(@)"
)
_COMPOUND = frozenset(_HEADERS.split())
_DEFINED_NAME = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)\s*")
_LARGE = 120  # logical lines


class SourceFile(SourceText):
    """A file of the project: its text, and the outline of its module."""

    @cached_property
    def module(self) -> Scope:
        return Scope.module(self)


class Statement:
    """A simple statement, or the header of a compound one with its `body`.

    `elif`, `else`, `except`, `finally` and decorators are statements of their own.
    """

    __slots__ = (
        "_body",
        "_children",
        "_clauses",
        "_has_walrus",
        "_heads",
        "_lines",
        "_starts",
        "end",
        "file",
        "index",
        "keyword",
        "parent",
        "scope",
        "start",
        "stop",
    )
    is_open = False  # see `Scope`
    _heads: list[int]  # the logical line of each statement of its body, then where the body ends
    _children: list[Statement | None]  # those that have been read

    def __init__(self, parent: Statement, keyword: str, span: Span, stop: int) -> None:
        self.file: SourceFile = parent.file
        self.parent = parent
        self.scope: Scope = parent if isinstance(parent, Scope) else parent.scope
        self.keyword = keyword
        self.start, self.end = span
        self.stop = stop  # where the body ends
        self.index = 0
        self._lines = range(0)
        self._body: list[Statement] | None = None
        self._clauses: list[Statement] | None = None
        self._has_walrus: bool | None = None
        self._starts: list[int] | None = None

    @property
    def code(self) -> str:
        return self.file.masked[self.start : self.end]

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def has_walrus(self) -> bool:
        if self._has_walrus is None:
            self._has_walrus = ":=" in self.code
        return self._has_walrus

    @property
    def body(self) -> list[Statement]:
        if self._body is None:
            self._body = list(map(self._child, range(len(self._child_starts()))))
        return self._body

    def _child_starts(self) -> list[int]:
        """Where the statements of its body start. Most of them are never read."""
        if self._starts is None:
            lines, (starts, indents) = self._lines, self.file.lines
            if not lines:
                self._adopt([])
                return []
            is_head = map(indents[lines.start].__ge__, indents[lines.start : lines.stop])
            heads = list(compress(lines, is_head))
            self._starts, self._heads = list(map(starts.__getitem__, heads)), [*heads, lines.stop]
            self._children = [None] * len(heads)
            if self.file.masked.find(";", self.end, self.stop) >= 0:  # a line may hold several
                self._adopt([piece for row in range(len(heads)) for piece in self._read_row(row)])
        return self._starts

    def _child(self, index: int) -> Statement:
        child = self._children[index]
        if child is None:
            child = self._children[index] = self._read_row(index)[0]
            child.index = index
        return child

    def _adopt(self, body: list[Statement]) -> None:
        self._body, self._children = body, list(body)
        self._starts = [statement.start for statement in body]
        for index, statement in enumerate(body):
            statement.index = index

    def _read_row(self, row: int) -> list[Statement]:
        starts, head, following = self.file.lines[0], self._heads[row], self._heads[row + 1]
        return self._read_line(
            starts[head], starts[head + 1], starts[following], range(head + 1, following)
        )

    def _read_line(self, start: int, end: int, stop: int, lines: range) -> list[Statement]:
        masked = self.file.masked
        match = _KEYWORD.match(masked, start)
        keyword = (match[1] or match[2]) if match else ""
        code = masked[start:end].rstrip()
        end = start + len(code)
        compound = keyword in _COMPOUND
        if keyword in ("match", "case"):
            compound = code[-1] == ":" or self.keyword == "match"
            keyword = keyword if compound else ""
        if not compound and ";" in code:
            return self._read_pieces(start, end)
        colon = end - 1
        if compound and code[-1] != ":":
            colons = (at for at in lexer.separators(masked, start, end) if masked[at] == ":")
            colon = next(colons, colon)
        kind = Scope if keyword in ("def", "class") else Statement
        statement = kind(self, keyword, (start, colon + 1), stop)
        statement._lines = lines
        if colon + 1 < end:
            statement._adopt(statement._read_pieces(colon + 1, end))
        return [statement]

    def _read_pieces(self, start: int, end: int) -> list[Statement]:
        """The simple statements that share one line."""
        pieces = []
        for piece in re.finditer(r"[^;\s][^;]*", self.file.masked[start:end]):
            first, last = start + piece.start(), start + piece.end()
            pieces += self._read_line(first, last, last, range(0))
        return pieces

    @property
    def preceding(self) -> str:
        """The code of its scope, up to its own end."""
        return self.file.masked[self.scope.end : self.end]

    @property
    def following(self) -> str:
        return self.file.masked[self.end : self.scope.stop]

    def at(self, offset: int, *, nested: bool = True) -> Statement:
        """The innermost statement at `offset`; unless `nested`, a definition hides its body."""
        statement = self
        while offset >= statement.end and (
            starts := statement._starts or statement._child_starts()
        ):
            index = (bisect_right(starts, offset) or 1) - 1
            statement = statement._children[index] or statement._child(index)
            if not nested and isinstance(statement, Scope):
                break
        return statement

    def ancestors(self) -> Iterator[Statement]:
        """The compound statements around this one, innermost first, within its scope."""
        statement = self.parent
        while statement is not self.scope:
            yield statement
            statement = statement.parent

    def clauses(self) -> list[Statement]:
        """All clauses of the compound statement that this one is a clause of."""
        if self._clauses is None:
            self._clauses = self._read_clauses() if self.keyword in _COMPOUND else [self]
        return self._clauses

    def _read_clauses(self) -> list[Statement]:
        sibling, first, last = self.parent._child, self.index, self.index
        while first and sibling(first).keyword in _CONTINUATIONS:
            first -= 1
        while last + 1 < len(self.parent._children) and sibling(last + 1).keyword in _CONTINUATIONS:
            last += 1
        return list(map(sibling, range(first, last + 1)))

    def descendants(self) -> Iterator[Statement]:
        for statement in self.body:
            yield statement
            yield from statement.descendants()

    def holds_any(self, offsets: list[int]) -> bool:
        index = bisect_left(offsets, self.start)
        return index < len(offsets) and offsets[index] < self.stop


_CONTINUATIONS = frozenset({"elif", "else", "except", "finally"})


class Use(NamedTuple):
    statement: Statement
    offset: int


class Scope(Statement):
    """A function, a class or (with the keyword "module") a whole file.

    A module and the classes directly in it are open: their bodies hold definitions that others use.
    """

    __slots__ = ("_decorators", "_mentions", "_signature", "is_open", "name")

    def __init__(self, parent: Statement, keyword: str, span: Span, stop: int) -> None:
        super().__init__(parent, keyword, span, stop)
        match = _DEFINED_NAME.match(self.file.masked, self.start) if keyword != "module" else None
        self.name = match[1] if match else "<module>"
        self.is_open = keyword == "module" or (keyword == "class" and parent.is_open)
        self._decorators: list[Statement] | None = None
        self._mentions: dict[str, list[Statement]] = {}
        self._signature: Signature | None = None

    @classmethod
    def module(cls, file: SourceFile) -> Scope:
        module = cls.__new__(cls)
        module.file, module.is_open = file, True
        cls.__init__(module, module, "module", (0, 0), len(file.text))
        module._lines = range(len(file.lines[1]))
        return module

    @property
    def owner(self) -> Scope | None:
        """The class that this is a method of."""
        return self.scope if self.keyword == "def" and self.scope.keyword == "class" else None

    @property
    def size(self) -> int:
        """The number of its logical lines; for a module or class, up to `_LARGE`."""
        return min(len(self._lines), _LARGE) if self.is_open else len(self._lines)

    @property
    def header(self) -> str:
        return self.text

    @property
    def is_protocol(self) -> bool:
        return "Protocol" in self.code

    def beginnings(self, pattern: str) -> list[str]:
        """What the pattern's first group matches at the start of its simple statements."""
        matches = (re.match(pattern, each.code) for each in self.body if not each.keyword)
        return [match[1] for match in matches if match]

    def uses(self, word: str, usage: Usage) -> list[Use]:
        """The statements anywhere in its body that have `word` in that usage, also in a string."""
        offsets = self.file.offsets(word, usage)
        inside = offsets[bisect_left(offsets, self.end) : bisect_left(offsets, self.stop)]
        found = [Use(self.at(offset), offset) for offset in inside]
        return [use for use in found if use.statement.start <= use.offset < use.statement.end]

    @property
    def decorators(self) -> list[Statement]:
        if self._decorators is None:
            sibling, first = self.parent._child, self.index
            while first and sibling(first - 1).keyword == "@":
                first -= 1
            self._decorators = list(map(sibling, range(first, self.index)))
        return self._decorators

    def decorated(self, pattern: str) -> bool:
        decorators = self.decorators
        return bool(decorators) and any(_decorator(pattern).match(d.code) for d in decorators)

    def mentions(self, word: str) -> list[Statement]:
        """Return this scope's own statements that have `word` outside strings and comments.

        Of an open scope's definitions, only those that are called `word`.
        """
        found = self._mentions.get(word)
        if found is None:
            found = self._mentions[word] = []
            masked, skip = self.file.masked, 0
            for offset in self.file.finder.words(word, self.end, self.stop):
                if offset < skip or not masked.startswith(word, offset):
                    continue
                statement = self.at(offset, nested=False)
                if statement is self:
                    break
                if offset < statement.end and not (self.is_open and _is_beside(statement, word)):
                    found.append(statement)
                skip = statement.stop if isinstance(statement, Scope) else statement.end
        return found

    @property
    def parameters(self) -> dict[str, Parameter]:
        return (self._signature or self._read_signature()).parameters

    @property
    def returns(self) -> Span | None:
        """Where the return annotation stands."""
        return (self._signature or self._read_signature()).returns

    def _read_signature(self) -> Signature:
        masked = self.file.masked
        match = _DEFINED_NAME.match(masked, self.start) if self.keyword == "def" else None
        self._signature = signature(masked, match.end(), self.end) if match else Signature({}, None)
        return self._signature


def _is_beside(statement: Statement, word: str) -> bool:
    return statement.name != word if isinstance(statement, Scope) else statement.keyword == "@"


@cache
def _decorator(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"@\s*[\w.]*?\b(?:{pattern})\b")
