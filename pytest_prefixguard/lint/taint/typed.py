"""What a type annotation says about a value."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import dotted, literal
from pytest_prefixguard.lint.taint import (
    objects,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import (
    NOTHING,
    Defined,
    Hits,
    Named,
    union,
)
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At

_BUILTIN_TYPES = frozenset({"str", "int", "float", "bool", "bytes", "list", "dict", "set", "tuple"})
_TRANSPARENT = frozenset({"Optional", "Union", "Annotated", "ClassVar", "Final", "InitVar"})


def declared(annotation: cst.CSTNode | None, at: At, query: Query) -> Hits:
    """Answer a query for a value's class from its annotation, without tracing the value."""
    return annotated(annotation, at, query) if annotation and query.role == q.NAMES else NOTHING


def annotated(node: cst.CSTNode | None, at: At, query: Query) -> Hits:
    """Any value of the type that `node` spells."""
    if (quoted := literal(node)) is not None:
        names = re.findall(r"\b[A-Z]\w*", quoted)
        is_one = "[" not in quoted.removeprefix("Optional[")
        return union(*[annotated(cst.Name(n), at, query) for n in names if is_one])
    if isinstance(node, cst.BinaryOperation):
        return union(annotated(node.left, at, query), annotated(node.right, at, query))
    name = dotted(node).rpartition(".")[2] if node else ""
    arguments = [getattr(s.slice, "value", None) for s in getattr(node, "slice", ())]
    if name in _TRANSPARENT:
        return union(*[annotated(argument, at, query) for argument in arguments])
    if query.head in (q.EACH, q.ANY) and arguments:
        return annotated(arguments[0 if query.head == q.EACH else -1], at, query.rest())
    if q.is_index(query.head) or name in ("", "?", "None", "Any", "Callable"):
        return NOTHING
    if name.lower() in _BUILTIN_TYPES:
        return {Named("builtin", name.lower()): ()} if query == q.IDENTITY else NOTHING
    found = []
    for hit in at.trace(node.value if isinstance(node, cst.Subscript) else node, q.IDENTITY):
        if isinstance(hit, Defined) and hit.kind == "class":
            found.append(objects.any_instance(at.solver, hit.scope, query))
        elif isinstance(hit, Named) and hit.kind == "external" and query == q.IDENTITY:
            says_little = hit.text.startswith(("typing", "collections", "builtins", "."))
            found.append(NOTHING if says_little else {Named("external", hit.text + "()"): ()})
    return union(*found)
