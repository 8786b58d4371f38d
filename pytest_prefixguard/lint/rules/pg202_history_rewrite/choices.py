"""How the messages that an edit applies to are chosen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pytest_prefixguard.lint.rules.history import guards, positions
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    definitions,
    names_in,
    number,
    origins,
    path_of,
    slice_of,
    targets_of,
    tree_of,
    writes,
)
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import integer


class Choice(NamedTuple):
    place: Value  # what is reported
    target: Value | None = None  # how many are spared
    bound: Value | None = None
    is_last_turn: bool = False  # only the newest message or turn is spared
    through: tuple[Statement, ...] = ()


def choice_of(edit: Value) -> Choice | None:
    """The choice, if it takes in one more message whenever the history grows."""
    solver, statement = edit.solver, edit.statement
    loops = guards.loops_around(statement)
    tests = [
        t
        for t in guards.guards(solver, statement)
        if loops and guards.is_inside(t.statement, loops[-1])
    ]
    ranges = [items for loop in loops if (items := guards.iterated(solver, loop))]
    for part in tree_of(solver, statement).parts():
        if isinstance(part.node, cst.IfExp | cst.CompIf):
            tests.append(part.to(part.node.test))
        elif isinstance(part.node, cst.CompFor):
            ranges.append(part.to(part.node.iter))
    choices: tuple[Choice, ...] = (
        *(choice for items in ranges for choice in _all_but_newest(items)),
        *(
            choice
            for test in tests
            if test.statement.keyword != "while"
            for choice in _by_position(test)
        ),
        *(choice for loop in loops for choice in _by_count(loop, tests, edit)),
    )
    # Sparing the last turn alone is too common a shape to trust from afar.
    choices = tuple(
        c for c in choices if not c.is_last_turn or c.place.statement.scope is statement.scope
    )
    return min(choices, key=lambda choice: choice.is_last_turn, default=None)


def _before(place: Value, index: Value) -> Iterator[Choice]:
    if size := positions.distance(index):
        yield Choice(place, size, index, positions.is_one(size), (size.statement,))
    elif positions.newest_match(index):
        yield Choice(place, None, index, True)


def _all_but_newest(items: Value, *, or_newest: bool = False) -> Iterator[Choice]:
    """`results[:-n]` or `range(len(history) - n)`, also through variables and helpers."""
    for part in origins(items, helpers=True, lengths=False):
        node = part.node
        if cut := slice_of(node):
            if cut.upper and not cut.step:
                yield from _before(part, part.to(cut.upper))
            elif cut.lower and or_newest:
                yield from _before(part, part.to(cut.lower))
            elif cut.lower and isinstance(node, cst.Subscript):
                spared = part.to(cut.lower)
                is_a_count = number(spared) or not definitions(spared)
                if is_a_count and _is_newest_first(part.to(node.value)):
                    yield Choice(part, spared)
        elif isinstance(node, cst.Call) and called(node) == "range" and node.args:
            start, stop = node.args[0].value, node.args[min(len(node.args), 2) - 1].value
            if not guards.reverses(node):
                yield from _before(part, part.to(stop))
            else:
                yield from (c for c in _before(part, part.to(start)) if not c.is_last_turn)


def _by_position(test: Value) -> Iterator[Choice]:
    """`index < len(history) - n`, or `index in stale`."""
    for sides in guards.comparisons(test):
        for one, other in (sides, sides[::-1]):
            if spared := _steps_behind(one, other):
                yield Choice(test, spared)
            elif _is_loop_variable(one):
                yield from _before(test, other)
            elif (age := positions.distance(one)) and _is_loop_variable(age):
                yield Choice(test, other)  # `len(history) - index > n`
    for part in test.parts():
        match part.node:
            case cst.Comparison(left=cst.BaseString()):
                pass  # a search in a text, whose slices are no messages
            case cst.Comparison(
                comparisons=[cst.ComparisonTarget(cst.In() | cst.NotIn(), chosen), *_]
            ):
                yield from _all_but_newest(part.to(chosen), or_newest=True)
            case cst.Comparison(
                left=left, comparisons=[cst.ComparisonTarget(operator=cst.NotEqual()) as last]
            ):
                if _is_loop_variable(part.to(left)):
                    yield from _before(test, part.to(last.comparator))


def _is_loop_variable(value: Value) -> bool:
    if not isinstance(value.node, cst.Name):
        return False
    name, solver = value.node.value, value.solver
    inline = (p.node for p in tree_of(solver, value.statement).parts())
    return any(
        isinstance(node, cst.CompFor) and name in names_in(node.target) for node in inline
    ) or any(
        name in names_in(target)
        for loop in guards.loops_around(value.statement)
        for target in targets_of(tree_of(solver, loop).node)
    )


def _by_count(loop: Statement, tests: list[Value], edit: Value) -> Iterator[Choice]:
    """A walk from the end that edits once it has seen enough, or from the start while too many."""
    solver = edit.solver
    is_backward = guards.walks_backward(solver, loop)
    for test in (test for test in tests if guards.is_inside(test.statement, loop)):
        for size, limit in guards.comparisons(test):
            counts = guards.is_running(size, loop)
            if is_backward and (counts or _is_loop_variable(size)) and integer(limit.node) != 0:
                yield Choice(edit, limit, through=(loop, test.statement))
            elif counts and is_backward:
                yield Choice(edit, size, through=(loop, test.statement))
            elif counts:
                for side in (size, limit):
                    if spared := positions.distance(side):
                        yield Choice(edit, spared, side, through=(spared.statement,))
        if is_backward and any(_was_seen(part, loop) for part in test.parts()):
            yield Choice(edit, through=(loop, test.statement))


def _was_seen(value: Value, loop: Statement) -> bool:
    """`name in seen`, or a flag that the loop sets when it meets the first of a kind."""
    node = value.node
    if isinstance(node, cst.ComparisonTarget) and isinstance(node.operator, cst.In | cst.NotIn):
        return path_of(node.comparator) in guards.accumulated(value.solver, loop)
    if not isinstance(node, cst.Name):
        return False
    settings = {
        (guards.is_inside(write.statement, loop), *path_of(getattr(write.node, "value", None)))
        for write in writes(value.solver, loop.scope, node.value)
    }
    return settings in ({(False, "False"), (True, "True")}, {(False, "True"), (True, "False")})


def _is_newest_first(items: Value) -> bool:
    """Whether a list is reversed, or was filled by a walk from the end."""
    if any(guards.reverses(p.node) for each in (items, *definitions(items)) for p in each.parts()):
        return True
    path = path_of(items.node)
    return any(
        guards.walks_backward(items.solver, loop)
        for statement in (items.statement.scope.mentions(path[0]) if path else ())
        if "append" in statement.code
        for loop in guards.loops_around(statement)
    )


def _steps_behind(own: Value, bound: Value) -> Value | None:
    """The `n` of `item.step <= current.step - n`."""
    path = path_of(own.node)
    if (
        len(path) == 2
        and isinstance(own.node, cst.Attribute)
        and _is_loop_variable(own.to(own.node.value))
    ):
        for each in (bound, *definitions(bound)):
            match each.node:
                case cst.BinaryOperation(operator=cst.Subtract(), right=spared):
                    return each.to(spared)
    return None
