"""Class hierarchies."""

from __future__ import annotations

import libcst as cst

from pytest_prefixguard.lint.flow import objects
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Flow, fact, question
from pytest_prefixguard.lint.flow.hits import NOTHING, Defined, Hits
from pytest_prefixguard.lint.index.finder import Usage
from pytest_prefixguard.lint.index.outline import Scope
from pytest_prefixguard.lint.index.syntax import dotted

MOST_SUBCLASSES = 40
MOST_OVERRIDES = 12  # more are the drivers of an interface, such as a database's


@fact
def base_nodes(flow: Flow, cls: Scope) -> list[cst.BaseExpression]:
    tree = flow.syntax.tree(cls) if cls.keyword == "class" and "(" in cls.header else None
    return [base.value for base in tree.bases] if isinstance(tree, cst.ClassDef) else []


@question
def _named_as_bases(flow: Flow, cls: Scope) -> Hits:
    hits = At(flow, cls).trace_all(base_nodes(flow, cls), w.IDENTITY)
    return {hit: () for hit in hits if isinstance(hit, Defined) and hit.kind == "class"}


def bases(flow: Flow, cls: Scope) -> list[Scope]:
    return [hit.scope for hit in _named_as_bases(flow, cls) if isinstance(hit, Defined)]


@fact
def ancestry(flow: Flow, cls: Scope) -> list[Scope]:
    """The class, then its ancestors within the project, in the order of lookup."""
    found = [cls]
    for known in found:
        found += [base for base in bases(flow, known) if base not in found]
    return found


def has_foreign_base(flow: Flow, cls: Scope) -> bool:
    return any(
        sum(
            dotted(node).rpartition(".")[2] not in ("ABC", "object") for node in base_nodes(flow, c)
        )
        > len(bases(flow, c))
        for c in ancestry(flow, cls)
    )


@fact
def _subclasses(flow: Flow, cls: Scope) -> list[Scope]:
    headers = flow.project.words.naming_as_base(cls.name)
    found = []
    for file, name in headers if len(headers) <= MOST_SUBCLASSES else ():
        for other, _ in file.module.uses(name, Usage("class ")):
            if isinstance(other, Scope) and other.keyword == "class" and cls in bases(flow, other):
                found.append(other)
    return found


@fact
def descendants(flow: Flow, cls: Scope) -> list[Scope]:
    found = [cls]
    for known in found:
        found += [sub for sub in _subclasses(flow, known) if sub not in found]
        if len(found) > MOST_SUBCLASSES:
            return found[1 : 1 + len(_subclasses(flow, cls))]
    return found[1:]


def own_methods(cls: Scope, name: str) -> list[Scope]:
    found = [s for s in cls.mentions(name) if isinstance(s, Scope) and s.name == name]
    return [s for s in found if s.keyword == "def" and not s.decorated("overload|setter|deleter")]


@fact
def methods(flow: Flow, cls: Scope, name: str, overrides: bool) -> list[Scope]:
    """The method that `cls` has, and with `overrides` those of its subclasses."""
    found = next((own for c in ancestry(flow, cls) if (own := own_methods(c, name))), [])
    definers = flow.project.words.definers(name)
    if not overrides or not definers:
        return found
    if cls.is_protocol:
        others = flow.project.words.definitions(name) if definers <= MOST_OVERRIDES else []
    else:
        others = [method for below in descendants(flow, cls) for method in own_methods(below, name)]
    others = [method for method in others if method.owner and method not in found]
    return found + (others if len(others) <= MOST_OVERRIDES else [])


def inherited(flow: Flow, scope: Scope, name: str) -> Hits:
    """`super().name`, inside `scope`."""
    while scope.keyword == "def":
        scope = scope.scope
    for cls in ancestry(flow, scope)[1:] if scope.keyword == "class" else ():
        if own := own_methods(cls, name):
            return {objects.method_name(method, True): () for method in own}
    return NOTHING


def built_by(flow: Flow, init: Scope) -> list[Scope]:
    """The classes whose calls run this `__init__`."""
    assert init.owner
    family = [init.owner, *descendants(flow, init.owner)]
    return [cls for cls in family if init in methods(flow, cls, "__init__", False)]
