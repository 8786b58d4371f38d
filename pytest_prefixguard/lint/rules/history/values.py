"""Expressions, the variables that they name, and what they are computed from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import children, integer, literal, walk
from pytest_prefixguard.lint.taint import call_graph
from pytest_prefixguard.lint.taint.answers import Defined
from pytest_prefixguard.lint.taint.sizes import cost_of_entering
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

Path = tuple[str, ...]  # a variable, then attributes and keys
ANY_KEY = "[]"

_SMALL = 60  # logical lines of a helper whose result is read
_MOST_ORIGINS = 25


class Value(NamedTuple):
    node: cst.CSTNode
    solver: Solver
    statement: Statement

    def to(self, node: cst.CSTNode) -> Value:
        """Another node of the same statement."""
        return Value(node, self.solver, self.statement)

    @property
    def at(self) -> At:
        return At(self.solver, self.statement)

    @property
    def parent(self) -> cst.CSTNode | None:
        return parents(self.solver, self.statement).get(self.node)

    def parts(self) -> Iterator[Value]:
        return map(self.to, walk(self.node))


def tree_of(solver: Solver, statement: Statement) -> Value:
    is_code = not isinstance(statement, Scope) and statement.keyword not in ("import", "from")
    return Value((is_code and solver.syntax.tree(statement)) or cst.Pass(), solver, statement)


@fact
def parents(solver: Solver, statement: Statement) -> dict[cst.CSTNode, cst.CSTNode]:
    nodes = walk(tree_of(solver, statement).node)
    return {child: node for node in nodes for child in children(node)}


def called(node: cst.CSTNode | None) -> str:
    """The last name of what a call calls."""
    match node:
        case cst.Call(func=cst.Name(value=name) | cst.Attribute(attr=cst.Name(value=name))):
            return name
    return ""


def receiver(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    is_method = isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute)
    return node.func.value if is_method else None  # type: ignore[union-attr]


def slice_of(node: cst.CSTNode | None) -> cst.Slice | None:
    part = node.slice[0].slice if isinstance(node, cst.Subscript) else None
    return part if isinstance(part, cst.Slice) else None


def path_of(node: cst.CSTNode | None) -> Path:
    """The place that an expression names; `a.b` and `a["b"]` are alike. Empty if it is no place."""
    key: cst.CSTNode
    match node:
        case cst.Name():
            return (node.value,)
        case cst.Attribute():
            holder = path_of(node.value)
            return holder and (*holder, node.attr.value)
        case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=key))]):
            holder = path_of(node.value)
        case cst.Call(args=[cst.Arg(value=key), *_]) if called(node) in ("get", "setdefault"):
            holder = path_of(receiver(node))
        case _:
            return ()
    return holder and (*holder, literal(key) or ANY_KEY)


def targets_of(node: cst.CSTNode | None) -> list[cst.BaseExpression]:
    match node:
        case cst.Assign():
            return [each.target for each in node.targets]
        case cst.AnnAssign() | cst.AugAssign() | cst.NamedExpr() | cst.For():
            return [node.target]
    return []


def names_in(node: cst.CSTNode) -> set[str]:
    return {part.value for part in walk(node) if isinstance(part, cst.Name)}


@fact
def writes(solver: Solver, scope: Scope, name: str) -> list[Value]:
    """The statements of a scope that assign the variable, or loop with it."""
    before_sign = re.compile(rf"(?:async\s+)?for\b|[^=]*\b{name}\b[^=]*=").match
    trees = [tree_of(solver, s) for s in scope.mentions(name) if before_sign(s.code)]
    return [
        tree
        for tree in trees
        for target in targets_of(tree.node)
        if not isinstance(target, cst.Attribute | cst.Subscript) and name in names_in(target)
    ]


def definitions(value: Value) -> list[Value]:
    """What a local variable was set to by plain assignments before this statement."""
    if not isinstance(value.node, cst.Name):
        return []
    return [
        write.to(_unpacked(write.node, value.node.value))
        for write in writes(value.solver, value.statement.scope, value.node.value)
        if isinstance(write.node, cst.Assign | cst.AnnAssign)
        and write.node.value
        and write.statement.start < value.statement.start
    ]


def _unpacked(node: cst.Assign | cst.AnnAssign, name: str) -> cst.CSTNode:
    target = targets_of(node)[0]
    if isinstance(target, cst.Tuple) and isinstance(node.value, cst.Tuple):
        for left, right in zip(target.elements, node.value.elements, strict=False):
            if path_of(left.value) == (name,):
                return right.value
    return node.value or node


def functions_called(value: Value) -> list[Defined]:
    """The project's own functions and classes that a call may mean."""
    if not isinstance(value.node, cst.Call):
        return []
    hits = call_graph.callees(call_graph.call_of(value.node, value.at))
    found = [hit for hit in hits if isinstance(hit, Defined)]
    return sorted(found, key=lambda hit: (hit.scope.file.name, hit.scope.start))


def results(value: Value) -> list[Value]:
    """What the small helper that a call means returns."""
    name, solver = called(value.node), value.solver
    is_common = name in solver.models.common_methods and receiver(value.node) is not None
    if not name or is_common or not solver.project.words.defines(name):
        return []
    helpers = [hit.scope for hit in functions_called(value) if hit.scope.keyword == "def"]
    return [
        tree.to(tree.node.value)
        for helper in helpers[:2]
        if helper.size <= _SMALL or not cost_of_entering(solver, helper)
        for statement in helper.descendants()
        if statement.keyword == "return" and statement.scope is helper
        for tree in [tree_of(solver, statement)]
        if isinstance(tree.node, cst.Return) and tree.node.value
    ]


def origins(value: Value, *, helpers: bool = False, lengths: bool = True) -> Iterator[Value]:
    """Every part of an expression, and of the definitions of its variables.

    With `helpers`, also of what its calls return. Without `lengths`, not of a list in `len()`.
    """
    roots = [value]
    for root in roots:
        pending = [root.node]
        while pending:
            part = root.to(pending.pop())
            yield part
            if lengths or called(part.node) != "len":
                pending += children(part.node)
            if len(roots) < _MOST_ORIGINS:
                found = definitions(part) or (results(part) if helpers else [])
                roots += [each for each in found if each not in roots]


def number(value: Value) -> float | None:
    """The value of a literal or a constant, or the default of a field of this class."""
    node, scope = value.node, value.statement.scope
    match node:
        case cst.Float():
            return node.evaluated_value
        case cst.Name() if node.value not in scope.parameters:
            local = writes(value.solver, scope, node.value)
            found = local or writes(value.solver, scope.file.module, node.value)
        case cst.Attribute(value=cst.Name(value="self")) if scope.owner:
            found = writes(value.solver, scope.owner, node.attr.value)
        case _:
            return integer(node)
    if len(found) != 1 or not isinstance(found[0].node, cst.Assign | cst.AnnAssign):
        return None
    return getattr(found[0].node.value, "evaluated_value", None) if _is_number(found[0]) else None


def _is_number(assignment: Value) -> bool:
    return isinstance(getattr(assignment.node, "value", None), cst.Integer | cst.Float)
