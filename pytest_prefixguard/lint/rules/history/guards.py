"""The conditions under which a statement runs, and the loops around it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.rules.history.values import (
    Path,
    Value,
    called,
    definitions,
    number,
    origins,
    path_of,
    receiver,
    results,
    slice_of,
    targets_of,
    tree_of,
)
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import integer
from pytest_prefixguard.lint.taint.solver import Solver, fact

ADDS = frozenset({"append", "appendleft", "extend", "extendleft", "insert", "add"})

_POPS_THE_NEWEST = re.compile(r"[=,(]\s*\w[\w. ]*\.\s*pop\s*\(\s*(?:-\s*1\s*)?\)")
_ORDERINGS = (cst.GreaterThan, cst.GreaterThanEqual, cst.LessThan, cst.LessThanEqual)
_EXITS = ("return", "break", "continue")
_FEW = 4  # `len(history) > 2` only checks that there is something to cut


def loops_around(statement: Statement) -> list[Statement]:
    return [outer for outer in statement.ancestors() if outer.keyword in ("for", "while")]


def is_inside(statement: Statement, outer: Statement) -> bool:
    return statement.file is outer.file and outer.start <= statement.start < outer.stop


@fact
def guards(solver: Solver, statement: Statement) -> list[Value]:
    """The tests around a statement, and those of the early exits before it; innermost first."""
    headers: list[Statement] = []
    for inner in (statement, *statement.ancestors()):
        if inner is not statement or inner.keyword in ("elif", "else"):
            headers += [clause for clause in inner.clauses() if clause.start <= inner.start][::-1]
        before = inner.parent.body[: inner.index]
        headers += [s for s in reversed(before) if s.body and s.body[-1].keyword in _EXITS]
    tested = [s for s in dict.fromkeys(headers) if s.keyword in ("if", "elif", "while")]
    return [test for header in tested for test in test_of(solver, header)]


def test_of(solver: Solver, header: Statement) -> list[Value]:
    tree = tree_of(solver, header)
    return [tree.to(tree.node.test)] if isinstance(tree.node, cst.If | cst.While) else []


def comparisons(test: Value) -> Iterator[tuple[Value, Value]]:
    """The size and the limit of each `<` or `>` in a test, or in a flag or helper that it asks."""
    flags = [flag for part in test.parts() for flag in definitions(part) or _answers(part, test)]
    for root in (
        test,
        *(f for f in flags if isinstance(f.node, cst.Comparison | cst.BooleanOperation)),
    ):
        for part in root.parts():
            node = part.node
            if isinstance(node, cst.Comparison):
                last = node.comparisons[-1]
                if isinstance(last.operator, _ORDERINGS):
                    left, right = part.to(node.left), part.to(last.comparator)
                    is_turned = called(right.node) == "len" or integer(left.node) is not None
                    yield (right, left) if is_turned else (left, right)


def limits(test: Value) -> Iterator[tuple[Value, Value]]:
    """The comparisons of a size with a limit, as in `len(history) > most` or `excess > 0`."""
    for size, limit in comparisons(test):
        if _is_an_index(limit):
            continue
        bound = number(limit)
        if bound is None or bound > _FEW or isinstance(limit.node, cst.Float):
            yield size, limit
        elif excess := next(filter(_is_difference, origins(size)), None):
            yield excess.to(excess.node.left), excess.to(excess.node.right)  # type: ignore[attr-defined]


def _is_difference(value: Value) -> bool:
    match value.node:
        case cst.BinaryOperation(operator=cst.Subtract(), right=right):
            return integer(right) != 1
    return False


def iterated(solver: Solver, loop: Statement) -> Value | None:
    tree = tree_of(solver, loop)
    return tree.to(tree.node.iter) if isinstance(tree.node, cst.For) else None


def reverses(node: cst.CSTNode | None) -> bool:
    if part := slice_of(node):
        return (integer(part.step) or 0) < 0
    if isinstance(node, cst.Call) and called(node) == "range":
        return len(node.args) == 3 and (integer(node.args[2].value) or 0) < 0
    return called(node) in ("reversed", "reverse")


@fact
def walks_backward(solver: Solver, loop: Statement) -> bool:
    if items := iterated(solver, loop):
        return any(reverses(p.node) for v in (items, *definitions(items)) for p in v.parts())
    if _POPS_THE_NEWEST.search(loop.file.masked, loop.end, loop.stop):
        return True
    steps = [tree_of(solver, s) for s in loop.descendants() if "-=" in s.code]
    return any(
        isinstance(step.node, cst.AugAssign)
        and integer(step.node.value) == 1
        and any(
            called(p.node) == "len"
            for d in definitions(step.to(step.node.target))
            for p in d.parts()
        )
        for step in steps
    )


@fact
def accumulated(solver: Solver, loop: Statement) -> dict[Path, Value]:
    """The counters and collections that a loop updates, each with the statement that does so."""
    found: dict[Path, Value] = {}
    for statement in loop.descendants():
        if not statement.keyword:
            tree = tree_of(solver, statement)
            if path := updated(tree):
                found.setdefault(path, tree)
    return found


def updated(tree: Value) -> Path:
    """What a statement adds to or takes from: `n += 1`, `n = n + 1` or `kept.append(item)`."""
    match tree.node:
        case cst.AugAssign(target=target):
            return path_of(target)
        case cst.Expr(value=call) if called(call) in ADDS:
            return path_of(receiver(call))
        case cst.Assign(value=value):
            read = {path_of(part.node) for part in tree.to(value).parts()}
            written = (path_of(p.node) for p in tree.to(targets_of(tree.node)[0]).parts())
            if not isinstance(targets_of(tree.node)[0], cst.Attribute | cst.Subscript):
                return next((path for path in written if path and path in read), ())
    return ()


@fact
def budgets(solver: Solver, loop: Statement) -> list[tuple[Value, Value]]:
    """The comparisons by which a loop checks what it has accumulated."""
    headers = [s for s in (loop, *loop.descendants()) if "<" in s.code or ">" in s.code]
    return [
        sides
        for header in headers
        if header.keyword in ("if", "elif", "while")
        for test in test_of(solver, header)
        for sides in comparisons(test)
        if any(is_running(side, loop) for side in sides)
    ]


def is_running(value: Value, loop: Statement) -> bool:
    """Whether a value depends on what the loop has accumulated so far."""
    totals = accumulated(value.solver, loop)
    return any(
        path_of(part.node) in totals and not isinstance(part.parent, cst.Index)
        for part in origins(value)
        if is_inside(part.statement, loop)
    )


def _answers(call: Value, test: Value) -> list[Value]:
    is_asked = call == test or isinstance(call.parent, cst.UnaryOperation | cst.BooleanOperation)
    return results(call) if is_asked and called(call.node) != "isinstance" else []


def _is_an_index(value: Value) -> bool:
    """The `i` of `while i < len(history)`."""
    name = value.node.value if isinstance(value.node, cst.Name) else None
    return bool(name and re.search(rf"\b{name}\s*\+=\s*1\b", value.statement.following))
