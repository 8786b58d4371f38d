"""The trees of single statements: only what a flow passes through is ever parsed."""

from __future__ import annotations

import re
import symtable
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from pytest_prefixguard.lint.syntax import from_ast
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.lexer import Span
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.place import Place

# What makes a header or a decorator a statement by itself, without moving its text.
_WRAPPERS = {
    "if": ("", " pass"),
    "while": ("", " pass"),
    "for": ("", " pass"),
    "with": ("", " pass"),
    "def": ("", " pass"),
    "class": ("", " pass"),
    "elif": ("", " pass"),
    "except": ("try: pass\n", " pass"),
    "match": ("", "\n case _: pass"),
    "case": ("match 0:\n ", " pass"),
    "@": ("", "\ndef _(): pass"),
}
_BARE = frozenset({"else", "try", "finally", "module"})
_CHECKED_WHOLE = 40  # logical lines
_MOST_LINKS = 500
_CHAIN = re.compile(r"(?:\)\s*\.\w+\([^()]*)+")


class Fragment(NamedTuple):
    """A parsed stretch of a file."""

    tree: cst.CSTNode
    shift: int  # the file offset that the first character of `source` would have
    source: str


class Syntax:
    """Parses on demand, and finds its nodes again in the file."""

    def __init__(self) -> None:
        self._trees: dict[tuple[Statement, Span | None], cst.CSTNode | None] = {}
        self._fragments: dict[Statement, list[Fragment]] = {}
        self._checked: set[Scope] = set()
        self._annotations: dict[str, cst.BaseExpression | None] = {}
        # Equal statements share a tree, so a node is known only together with its statement.
        self._parse_source = cache(_parse_source)

    def tree(self, statement: Statement) -> cst.CSTNode | None:
        key = (statement, None)
        if key not in self._trees and statement.keyword not in _BARE:
            before, after = _WRAPPERS.get(statement.keyword, ("", ""))
            start = statement.start + (len("el") if statement.keyword == "elif" else 0)
            self._trees[key] = self._parse(statement, (start, statement.end), before, after)
        return self._trees.get(key)

    def expression(self, statement: Statement, span: Span) -> cst.BaseExpression | None:
        """A part of a statement, such as one default of a long signature."""
        key = (statement, span)
        if key not in self._trees and (listed := self._parse(statement, span, "[", "\n]")):
            found = isinstance(listed, cst.Expr) and getattr(listed.value, "elements", None)
            self._trees[key] = found[0].value if found else None
        tree = self._trees.get(key)
        return tree if isinstance(tree, cst.BaseExpression) else None

    def annotation(self, statement: Statement, span: Span) -> cst.BaseExpression | None:
        """As `expression`, but one tree serves every annotation with the same text."""
        text = statement.file.text[span[0] : span[1]].strip()
        if not self._annotations.get(text):
            self._annotations[text] = self.expression(statement, span)
        return self._annotations[text]

    def _parse(self, at: Statement, span: Span, before: str, after: str) -> cst.CSTNode | None:
        source = before + at.file.text[span[0] : span[1]] + after + "\n"
        if len(source) > _MOST_LINKS * 4 and _is_too_long(at.file.masked[span[0] : span[1]]):
            at.file.refuse(at.start, f"it chains more than {_MOST_LINKS} calls")
            return None
        tree = self._parse_source(source)
        if tree is None:
            at.file.refuse(at.start, "invalid syntax")
        else:
            self._fragments.setdefault(at, []).append(Fragment(tree, span[0] - len(before), source))
        return tree

    def check(self, scope: Scope) -> None:
        """Report a syntax error anywhere in a function that a flow passes through.

        Of a long function, only the statements on the flow are needed.
        """
        if scope.keyword != "def" or scope in self._checked or scope.size > _CHECKED_WHOLE:
            return
        text = scope.file.text
        start = text.rfind("\n", 0, scope.start) + 1
        before = "if 1:\n" if text[start : scope.start].rpartition("\f")[2] else ""
        source = before + text[start : scope.stop].rstrip(" \t") + "\n"
        if _is_valid(source):
            self._checked.add(scope)
            return
        statements = [s for s in (scope, *scope.descendants()) if s.keyword not in _BARE]
        if all([*map(self.tree, statements)]):
            scope.file.refuse(scope.start, "invalid indentation or block")

    def place(
        self, statement: Statement, node: cst.CSTNode | Place | None, note: str = ""
    ) -> Place:
        """Where `node` stands. Slow: for what is reported, never while searching."""
        if isinstance(node, Place):
            return node._replace(note=note)
        start, end = self._span(statement, node) or (statement.start, statement.end)
        return statement.file.place(start, end - start, note)

    def text(self, statement: Statement, node: cst.CSTNode) -> str:
        """The code of an expression in `statement`."""
        span = self._span(statement, node)
        return statement.file.text[slice(*span)] if span else ""

    def _span(self, statement: Statement, node: cst.CSTNode | None) -> Span | None:
        if node is None or (extent := node.extent) is None:
            return None
        fragments = self._fragments.get(statement, ())
        for tree, shift, source in fragments:
            if node is not tree and node in walk(tree):
                start = _offset(source, extent.lineno, extent.col_offset)
                end = _offset(source, extent.end_lineno, extent.end_col_offset)
                return shift + start, shift + end
        return None


def _is_too_long(code: str) -> bool:
    return any(chain.count("(") > _MOST_LINKS for chain in _CHAIN.findall(code))


def _parse_source(source: str) -> cst.CSTNode | None:
    if tree := from_ast.parse(source):
        return tree
    from pytest_prefixguard.lint.syntax import from_libcst

    return from_libcst.parse(source)


def _is_valid(source: str) -> bool:
    """Whether the code parses. The running Python tries first, and libcst knows newer syntax."""
    try:
        symtable.symtable(source, "", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        if not from_ast.parse(source):  # which, unlike `symtable`, allows a stray `nonlocal`
            from pytest_prefixguard.lint.syntax import from_libcst

            return from_libcst.module_of(source) is not None
    return True


def _offset(source: str, line: int, column: int) -> int:
    """Of a line, and a column in bytes."""
    *above, own = source.split("\n")[:line]
    before = own.encode(errors="replace")[:column].decode(errors="ignore")
    return sum(map(len, above)) + len(above) + len(before)


@cache
def _child_fields(kind: Any) -> tuple[str, ...]:
    if kind in (cst.Name, cst.SimpleString, cst.Integer, cst.Float, cst.FormattedStringText):
        return ()
    return tuple(f for f in kind.__match_args__ if f not in ("attr", "keyword", "operator", "star"))


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    """The nodes directly below, but for operators and the names of attributes and keywords."""
    found: list[cst.CSTNode] = []
    kind: type = type(node)
    for name in _child_fields(kind):
        value = getattr(node, name)
        if type(value) is list:
            found += value
        elif value is not None:
            found.append(value)
    return found


def walk(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += children(node)


def dotted(node: cst.CSTNode) -> str:
    """`a.b.c` as written, with `()` for calls; what is no name becomes `?`."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute:
        return f"{dotted(node.value)}.{node.attr.value}"
    if type(node) is cst.Call:
        return dotted(node.func) + "()"
    return dotted(node.value) if type(node) is cst.Subscript else "?"


def literal(node: cst.CSTNode | None) -> str | None:
    """The text of a plain string literal."""
    return node.evaluated_value if type(node) is cst.SimpleString else None


def integer(node: cst.CSTNode | None) -> int | None:
    if type(node) is cst.Integer:
        return node.evaluated_value
    if type(node) is cst.UnaryOperation and type(node.operator) is cst.Minus:
        value = integer(node.expression)
        return value and -value
    return None
