"""libcst trees of single statements: only what a flow passes through is ever parsed."""

from __future__ import annotations

import re
import symtable
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import cache
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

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
    "elif": ("if 0: pass\n", " pass"),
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

    statement: Statement
    module: cst.Module
    shift: int  # the file offset that the module's first character would have
    source: str


class Syntax:
    """Parses on demand, and finds its nodes again in the file."""

    def __init__(self) -> None:
        self._trees: dict[tuple[Statement, Span | None], cst.CSTNode | None] = {}
        self._fragments: dict[Statement, list[Fragment]] = {}
        self._checked: set[Scope] = set()
        self._annotations: dict[str, cst.BaseExpression | None] = {}
        self._extents = cache(_extents)
        # Equal statements share a tree, so a node is known only together with its statement.
        self._parse_module = cache(_parse_module)

    def tree(self, statement: Statement) -> cst.CSTNode | None:
        key = (statement, None)
        if key not in self._trees and statement.keyword not in _BARE:
            before, after = _WRAPPERS.get(statement.keyword, ("", ""))
            if node := self._parse(statement, (statement.start, statement.end), before, after):
                self._trees[key] = _unwrap(statement.keyword, node)
        return self._trees.get(key)

    def expression(self, statement: Statement, span: Span) -> cst.BaseExpression | None:
        """A part of a statement, such as one default of a long signature."""
        key = (statement, span)
        if key not in self._trees and (node := self._parse(statement, span, "[", "\n]")):
            listed = _unwrap("", node)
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
        module = self._parse_module(source)
        if module is None or not module.body:
            at.file.refuse(at.start, "invalid syntax")
            return None
        fragment = Fragment(at, module, span[0] - len(before), source)
        self._fragments.setdefault(at, []).append(fragment)
        return module.body[0]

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
        # The running Python is a quick way to accept; only libcst may refuse.
        if _compiles(source) or self._parse_module(source):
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
        for fragment in self._fragments.get(statement, ()):
            if node and (extent := self._extents(fragment.module).get(node)):
                start = _offset(fragment.source, extent.start.line, extent.start.column)
                end = _offset(fragment.source, extent.end.line, extent.end.column)
                return statement.file.place(fragment.shift + start, end - start, note)
        return statement.file.place(statement.start, statement.end - statement.start, note)


def _extents(module: cst.Module) -> Mapping[cst.CSTNode, CodeRange]:
    return MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)


def _is_too_long(code: str) -> bool:
    return any(chain.count("(") > _MOST_LINKS for chain in _CHAIN.findall(code))


def _parse_module(source: str) -> cst.Module | None:
    try:
        return cst.parse_module(source)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError):
        return None


def _compiles(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            symtable.symtable(source, "", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _offset(source: str, line: int, column: int) -> int:
    return sum(len(text) + 1 for text in source.split("\n")[: line - 1]) + column


def _unwrap(keyword: str, node: cst.CSTNode) -> cst.CSTNode | None:
    match node:
        case cst.SimpleStatementLine():
            return node.body[0]
        case cst.If() if keyword == "elif":
            return node.orelse
        case cst.Try() | cst.TryStar():
            return node.handlers[0]
        case cst.Match() if keyword == "case":
            return node.cases[0]
        case cst.FunctionDef() if keyword == "@":
            return node.decorators[0]
    return node


_LAYOUT = re.compile(
    r"whitespace|[lr](par|bracket|brace)$|comma|equal|operator|semicolon|colon|dot$|asynchronous"
    r"|lines|header|footer|star$|^(start|end|conversion|encoding)$|^default_|^has_|^attr$|^keyword$"
)


@cache
def _child_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    if kind in (cst.Name, cst.SimpleString, cst.Integer, cst.FormattedStringText):
        return ()
    return tuple(field.name for field in fields(kind) if not _LAYOUT.search(field.name))


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    """The nodes directly below, without layout. libcst's own `children` rebuilds the node."""
    found: list[cst.CSTNode] = []
    for name in _child_fields(type(node)):
        value = getattr(node, name)
        if type(value) in (tuple, list):
            found += value
        elif hasattr(value, "deep_equals"):  # isinstance is slow on abstract classes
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
    if type(node) is cst.SimpleString:
        text = node.raw_value
        if "\\" not in text:
            return text
        try:
            with warnings.catch_warnings(action="ignore"):
                value = node.evaluated_value
        except (SyntaxError, ValueError):
            return text
        return value if isinstance(value, str) else text
    if type(node) is cst.FormattedString and len(node.parts) == 1:
        return getattr(node.parts[0], "value", None)
    if type(node) is cst.ConcatenatedString:
        left, right = literal(node.left), literal(node.right)
        return None if left is None or right is None else left + right
    return None


def integer(node: cst.CSTNode | None) -> int | None:
    if type(node) is cst.Integer:
        return node.evaluated_value
    if type(node) is cst.UnaryOperation and type(node.operator) is cst.Minus:
        value = integer(node.expression)
        return value and -value
    return None
