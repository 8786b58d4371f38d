"""Trees of code that the running Python cannot parse."""

from __future__ import annotations

import re
from ast import literal_eval
from collections.abc import Iterator
from typing import Any, NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from pytest_prefixguard.lint.syntax import nodes as n
from pytest_prefixguard.lint.syntax.from_ast import join_texts, string, unpacking

_ESCAPE = re.compile(r"\\(?:N\{[^}]*\}|[0-7]{1,3}|x\w\w|u\w{4}|U\w{8}|.)", re.DOTALL)


class Extent(NamedTuple):
    lineno: int
    col_offset: int
    end_lineno: int
    end_col_offset: int


def module_of(source: str) -> cst.Module | None:
    try:
        return cst.parse_module(source)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError):
        return None


def parse(source: str) -> n.CSTNode | None:
    """As `from_ast.parse`."""
    module = module_of(source)
    if module is None or not module.body:
        return None
    tree: n.CSTNode = _Converter(module, source).convert(_header(module.body[0]))
    return tree


def _header(node: cst.CSTNode) -> cst.CSTNode:
    match node:
        case cst.SimpleStatementLine(body=[first, *_]):
            return first
        case cst.Try(handlers=[handler, *_]) | cst.TryStar(handlers=[handler, *_]):
            return handler
        case cst.FunctionDef(decorators=[decorator, *_]):
            return decorator
    return node


class _Converter:
    def __init__(self, module: cst.Module, source: str) -> None:
        self._ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._lines = source.split("\n")

    def convert(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [*map(self.convert, value)]
        if not isinstance(value, cst.CSTNode):
            return None if value is cst.MaybeSentinel.DEFAULT else value
        made = self._node(value)
        if found := self._ranges.get(value):
            made.extent = Extent(*self._in_bytes(found.start), *self._in_bytes(found.end))  # type: ignore[assignment]
        return made

    def _in_bytes(self, position: Any) -> tuple[int, int]:
        before = self._lines[position.line - 1][: position.column]
        return position.line, len(before.encode(errors="surrogatepass"))

    def _node(self, node: cst.CSTNode) -> n.CSTNode:
        if isinstance(node, cst.BaseString):
            return string(self._string_parts(node))
        if isinstance(node, cst.Index) and node.star:
            return n.Index(n.StarredElement(self.convert(node.value)))
        name = type(node).__name__.replace("ExceptStar", "Except")
        if isinstance(node, cst.StarredDictComp):
            return unpacking(n.DictComp, self.convert(node.value), self.convert(node.for_in))
        if isinstance(node, cst.BaseSimpleComp) and isinstance(node.elt, cst.StarredElement):
            value, loops = self.convert(node.elt.value), self.convert(node.for_in)
            return unpacking(getattr(n, name), value, loops)
        if kind := getattr(n, name, None):
            return kind(*[self.convert(getattr(node, field)) for field in kind.__match_args__])  # type: ignore[no-any-return]
        if isinstance(node, cst.BaseBinaryOp | cst.BaseUnaryOp | cst.BaseAugOp):
            return n.Operator()
        inner: list[object] = []
        match node:
            case cst.Match():
                inner = [node.subject, node.cases[0].guard]
            case cst.Raise():
                inner = [node.exc, node.cause and node.cause.item]
            case cst.Assert():
                inner = [node.test, node.msg]
            case cst.TypeAlias():
                inner = [node.name, node.value]
        return n.Other([self.convert(part) for part in inner if part])

    def _string_parts(self, node: Any) -> Iterator[n.CSTNode]:
        if isinstance(node, cst.ConcatenatedString):
            yield from self._string_parts(node.left)
            yield from self._string_parts(node.right)
        elif isinstance(node, cst.SimpleString):
            yield n.FormattedStringText(_unescaped(node.raw_value, node.prefix))
        else:
            yield from self._fields(node.parts, node.prefix)

    def _fields(self, parts: Any, prefix: str) -> Iterator[n.CSTNode]:
        for part in parts:
            if hasattr(part, "expression"):
                spec = part.format_spec and join_texts(self._fields(part.format_spec, prefix))
                yield n.FormattedStringExpression(self.convert(part.expression), spec or None)
            else:
                text = part.value.replace("{{", "{").replace("}}", "}")
                yield n.FormattedStringText(_unescaped(text, prefix))


def _unescaped(text: str, prefix: str) -> str:
    def character(escape: re.Match[str]) -> str:
        try:
            return str(literal_eval(f'"""{escape[0]}"""'))
        except (SyntaxError, ValueError):
            return escape[0]

    return text if "r" in prefix else _ESCAPE.sub(character, text)
