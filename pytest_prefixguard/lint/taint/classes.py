"""Class hierarchies."""

from __future__ import annotations

from functools import partial

from pytest_prefixguard.lint.resolve.lookup_order import lookup_order
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import objects
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Defined, Hits
from pytest_prefixguard.lint.taint.solver import CONSTRUCTORS, At, Solver, cached_query, fact

MOST_SUBCLASSES = 40
MOST_OVERRIDES = 12  # more are the drivers of an interface, such as a database's


@fact
def base_nodes(solver: Solver, cls: Scope) -> list[cst.BaseExpression]:
    tree = solver.syntax.tree(cls) if cls.keyword == "class" and "(" in cls.header else None
    return [base.value for base in tree.bases] if isinstance(tree, cst.ClassDef) else []


@cached_query
def _named_as_bases(solver: Solver, cls: Scope) -> Hits:
    hits = At(solver, cls).trace_all(base_nodes(solver, cls), q.IDENTITY)
    return {hit: () for hit in hits if isinstance(hit, Defined) and hit.kind == "class"}


def bases(solver: Solver, cls: Scope) -> list[Scope]:
    return [hit.scope for hit in _named_as_bases(solver, cls) if isinstance(hit, Defined)]


@fact
def ancestry(solver: Solver, cls: Scope) -> list[Scope]:
    """The class, then its ancestors within the project, in the order of lookup."""
    return lookup_order(cls, partial(bases, solver))


def has_foreign_base(solver: Solver, cls: Scope) -> bool:
    return any(
        sum(
            dotted(node).rpartition(".")[2] not in ("ABC", "object")
            for node in base_nodes(solver, c)
        )
        > len(bases(solver, c))
        for c in ancestry(solver, cls)
    )


@fact
def _subclasses(solver: Solver, cls: Scope) -> list[Scope]:
    headers = solver.project.words.naming_as_base(cls.name)
    found = []
    for file, name in headers if len(headers) <= MOST_SUBCLASSES else ():
        for other, _ in file.module.uses(name, Usage("class ")):
            if (
                isinstance(other, Scope)
                and other.keyword == "class"
                and cls in bases(solver, other)
            ):
                found.append(other)
    return found


@fact
def descendants(solver: Solver, cls: Scope) -> list[Scope]:
    found = [cls]
    for known in found:
        found += [sub for sub in _subclasses(solver, known) if sub not in found]
        if len(found) > MOST_SUBCLASSES:
            return found[1 : 1 + len(_subclasses(solver, cls))]
    return found[1:]


def own_methods(cls: Scope, name: str) -> list[Scope]:
    found = [s for s in cls.mentions(name) if isinstance(s, Scope) and s.name == name]
    return [s for s in found if s.keyword == "def" and not s.decorated("overload|setter|deleter")]


@fact
def methods(solver: Solver, cls: Scope, name: str, overrides: bool) -> list[Scope]:
    """The method that `cls` has, and with `overrides` those of its subclasses."""
    found = next((own for c in ancestry(solver, cls) if (own := own_methods(c, name))), [])
    definers = solver.project.words.definers(name)
    if not overrides or not definers:
        return found
    if cls.is_protocol:
        others = solver.project.words.definitions(name) if definers <= MOST_OVERRIDES else []
    else:
        others = [
            method for below in descendants(solver, cls) for method in own_methods(below, name)
        ]
    others = [method for method in others if method.owner and method not in found]
    return found + (others if len(others) <= MOST_OVERRIDES else [])


def inherited(solver: Solver, scope: Scope, name: str) -> Hits:
    """`super().name`, inside `scope`. A mixin's is what follows it in the classes that use it."""
    while scope.keyword == "def":
        scope = scope.scope
    if scope.keyword != "class":
        return NOTHING
    found = _next_methods(ancestry(solver, scope), scope, name)
    if not found and name not in CONSTRUCTORS and not has_foreign_base(solver, scope):
        orders = [ancestry(solver, cls) for cls in descendants(solver, scope)]
        found = [method for order in orders for method in _next_methods(order, scope, name)]
    return {objects.method_name(method, True): () for method in found}


def _next_methods(order: list[Scope], after: Scope, name: str) -> list[Scope]:
    later = order[order.index(after) + 1 :] if after in order else []
    return next((own for cls in later if (own := own_methods(cls, name))), [])


def built_by(solver: Solver, init: Scope) -> list[Scope]:
    """The classes whose calls run this `__init__`."""
    assert init.owner
    family = [init.owner, *descendants(solver, init.owner)]
    return [cls for cls in family if init in methods(solver, cls, "__init__", False)]
