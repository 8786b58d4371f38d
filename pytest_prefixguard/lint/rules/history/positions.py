"""Whether an index is counted from the end of a list, so that it moves as the list grows."""

from __future__ import annotations

from pytest_prefixguard.lint.rules.history import guards
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    definitions,
    names_in,
    number,
    origins,
    path_of,
    results,
    targets_of,
    tree_of,
    writes,
)
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import integer

_DEPTH = 6


def distance(index: Value, depth: int = _DEPTH) -> Value | None:
    """The `n` of an index such as `-n` or `len(history) - n`, or the budget that finds it."""
    node = index.node
    if not depth:
        return None
    match node:
        case cst.UnaryOperation(operator=cst.Minus()):
            return index.to(node.expression)
        case cst.BinaryOperation(operator=cst.Subtract()) if is_length(index.to(node.left)):
            return index.to(node.right)
        case cst.BinaryOperation(operator=cst.Multiply()):
            sides = (index.to(node.left), index.to(node.right))
            return index if any(distance(side, depth - 1) for side in sides) else None
        case cst.BinaryOperation(operator=cst.Add()):
            inner = [index.to(node.left), index.to(node.right)]
        case cst.BinaryOperation(operator=cst.Subtract()):
            inner = [index.to(node.left)]
        case cst.IfExp():
            inner = [index.to(node.body), index.to(node.orelse)]
        case cst.BooleanOperation():
            inner = [index.to(node.left), index.to(node.right)]
        case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=position))]):
            inner = [index.to(position)]  # `starts_of_turns[-n]`
        case cst.Call() if called(node) not in ("len", "next", "range"):
            inner = [index.to(arg.value) for arg in node.args] + results(index)
        case cst.Name():
            inner = definitions(index)
            if budget := _budget_that_finds(index, node.value):
                return budget
        case _:
            return None
    found = (distance(each, depth - 1) for each in inner)
    return next((each for each in found if each and (depth == _DEPTH or not is_one(each))), None)


def is_one(value: Value) -> bool:
    return integer(value.node) == 1


def is_length(value: Value, depth: int = 3) -> bool:
    node = value.node
    if isinstance(node, cst.BinaryOperation):
        return is_length(value.to(node.left), depth)
    if called(node) in ("len", "sum", "count") or _is_a_tally(value):
        return True
    return depth > 0 and any(is_length(each, depth - 1) for each in definitions(value))


def _is_a_tally(value: Value) -> bool:
    """Whether a loop that is over has counted it up, one by one."""
    if not isinstance(value.node, cst.Name):
        return False
    for write in writes(value.solver, value.statement.scope, value.node.value):
        match write.node:
            case cst.AugAssign(operator=cst.AddAssign(), value=step) if integer(step) == 1:
                loops = guards.loops_around(write.statement)
                if loops and not guards.is_inside(value.statement, loops[-1]):
                    return True
    return False


def _loops_that_set(index: Value, name: str) -> list[Statement]:
    found = writes(index.solver, index.statement.scope, name)
    return [
        loop
        for write in found
        for loop in (
            [write.statement]
            if write.statement.keyword == "for"
            else guards.loops_around(write.statement)[:1]
        )
    ]


def _budget_that_finds(index: Value, name: str) -> Value | None:
    """The limit of a loop that moves the index until what lies behind it fits."""
    solver = index.solver
    for loop in _loops_that_set(index, name):
        checks = guards.budgets(solver, loop)
        for size, limit in checks:
            spent = {path_of(part.node) for side in (size, limit) for part in side.parts()}
            totals = [guards.accumulated(solver, loop).get(path) for path in spent - {(name,)}]
            shrinks = any(total and _subtracts(total.node) for total in totals)
            is_loop_test = size.statement is loop
            if (shrinks and is_loop_test) or (
                guards.walks_backward(solver, loop) and (any(totals) or not is_loop_test)
            ):
                return limit
        headers = [loop, *(s for s in loop.body if s.keyword == "if")]
        # `while size(history[start:]) > most`
        for test in (test for header in headers for test in guards.test_of(solver, header)):
            for size, limit in guards.limits(test):
                slices = [p.node for p in size.parts() if isinstance(p.node, cst.Slice)]
                if any(path_of(part.lower) == (name,) for part in slices):
                    return limit
    return None


def _subtracts(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.AugAssign) and isinstance(node.operator, cst.SubtractAssign)


def newest_match(index: Value) -> Value | None:
    """The search, if the index is that of the newest item of some kind, such as a user's turn."""
    for part in origins(index, helpers=True):
        if guards.reverses(part.node):
            return part
        if isinstance(part.node, cst.Name):
            for loop in _loops_that_set(part, part.node.value):
                is_own = loop.keyword == "for" and part.node.value in names_in(
                    targets_of(tree_of(part.solver, loop).node)[0]
                )
                is_over = not guards.is_inside(part.statement, loop)
                is_result = part.statement.keyword == "return" or (is_over and not is_own)
                if is_result and guards.walks_backward(part.solver, loop):
                    return part
    return None


def moves_in_steps(index: Value) -> bool:
    """Whether it is a share of the length, or is rounded to a batch: then it seldom moves."""
    for part in origins(index, helpers=True):
        node = part.node
        if isinstance(node, cst.Name):
            updates = writes(part.solver, part.statement.scope, node.value)
            rounded = [p for w in updates if _subtracts(w.node) for p in w.parts()]
            if any(_is_remainder(each) for each in rounded):
                return True
        elif _is_remainder(part):
            return True
        elif isinstance(node, cst.BinaryOperation) and _counts(part.to(node.left)):
            factor = number(part.to(node.right))
            if isinstance(node.operator, cst.FloorDivide | cst.Divide) and factor != 1:
                return True
            if isinstance(node.operator, cst.Multiply) and factor is not None and factor < 1:
                return True
    return False


def _counts(value: Value) -> bool:
    """Whether it is computed from the length of a list, rather than that of a message's text."""
    return not guards.loops_around(value.statement) and (
        is_length(value) or any(map(is_length, definitions(value)))
    )


def _is_remainder(value: Value) -> bool:
    match value.node:
        case cst.BinaryOperation(operator=cst.Modulo(), right=right):
            return number(value.to(right)) not in (1, 2)  # 2 only keeps pairs together
    return False
