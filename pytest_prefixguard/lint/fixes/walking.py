"""Walking libcst's trees without their layout. libcst's own `children` rebuilds the node."""

import re
from collections.abc import Iterator
from dataclasses import fields
from functools import cache

import libcst as cst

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
