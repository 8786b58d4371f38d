"""What a type annotation says about a value."""

from __future__ import annotations

import re

import libcst as cst

from pytest_prefixguard.lint.flow import (
    objects,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At
from pytest_prefixguard.lint.flow.hits import (
    NOTHING,
    Defined,
    Hits,
    Named,
    union,
)
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.syntax import dotted, literal

_BUILTIN_TYPES = frozenset({"str", "int", "float", "bool", "bytes", "list", "dict", "set", "tuple"})
_TRANSPARENT = frozenset({"Optional", "Union", "Annotated", "ClassVar", "Final", "InitVar"})


def declared(annotation: cst.CSTNode | None, at: At, want: Want) -> Hits:
    """An annotation answers which class a value has, and spares following it."""
    return annotated(annotation, at, want) if annotation and want.role == w.NAMES else NOTHING


def annotated(node: cst.CSTNode | None, at: At, want: Want) -> Hits:
    """Any value of the type that `node` spells."""
    if (quoted := literal(node)) is not None:
        names = re.findall(r"\b[A-Z]\w*", quoted)
        is_one = "[" not in quoted.removeprefix("Optional[")
        return union(*[annotated(cst.Name(n), at, want) for n in names if is_one])
    if isinstance(node, cst.BinaryOperation):
        return union(annotated(node.left, at, want), annotated(node.right, at, want))
    name = dotted(node).rpartition(".")[2] if node else ""
    arguments = [getattr(s.slice, "value", None) for s in getattr(node, "slice", ())]
    if name in _TRANSPARENT:
        return union(*[annotated(argument, at, want) for argument in arguments])
    if want.head in (w.EACH, w.ANY) and arguments:
        return annotated(arguments[0 if want.head == w.EACH else -1], at, want.rest())
    if w.is_index(want.head) or name in ("", "?", "None", "Any", "Callable"):
        return NOTHING
    if name.lower() in _BUILTIN_TYPES:
        return {Named("builtin", name.lower()): ()} if want == w.IDENTITY else NOTHING
    found = []
    for hit in at.trace(node.value if isinstance(node, cst.Subscript) else node, w.IDENTITY):
        if isinstance(hit, Defined) and hit.kind == "class":
            found.append(objects.any_instance(at.flow, hit.scope, want))
        elif isinstance(hit, Named) and hit.kind == "external" and want == w.IDENTITY:
            says_little = hit.text.startswith(("typing", "collections", "builtins", "."))
            found.append(NOTHING if says_little else {Named("external", hit.text + "()"): ()})
    return union(*found)
