"""The ways to drop the oldest items of a list."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_prefixguard.lint.rules.history import evidence, guards, positions, room
from pytest_prefixguard.lint.rules.history.flow import is_item
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    definitions,
    names_in,
    origins,
    path_of,
    receiver,
    slice_of,
    targets_of,
    tree_of,
    writes,
)
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import integer
from pytest_prefixguard.lint.taint.solver import Solver

# Text that a cut cannot do without. Each begins with a literal, which makes the search quick.
MARKS = [
    re.compile(pattern)
    for pattern in (
        rb"\[[^\[\]:\n]+(?:\[[^\[\]\n]*\][^\[\]:\n]*)?:\s*(?:-\s*1\s*)?\]",
        rb":\s*+(?>(?:#.*+\s*+)*)\]",
        rb"while\s[^:\n]*[(\[,+][^:\n]*\n[^:]*<",
        rb"\.\s*(?:pop\s*\(\s*[\w]|popleft|remove\s*\()",
        rb"del\s[^\n]*\[",
        rb"reversed\s*\(",
        rb":\s*:\s*+(?>(?:#.*+\s*+)*)-\s*1",
        rb"-\s*1\s*,\s*-\s*1\s*\)",
        rb"while\s[^\n]*<",
        rb"-=",
        rb"> *0\b",
        rb"<= *0\b",
        rb"range\s*\([^\n]*,\s*len",
        rb">=?\s*len\s*\([^\n]*-",
        rb":\s*len\s*\(",
        rb"islice\s*\(",
        rb"RemoveMessage\s*\(",
    )
]
_MAY_CUT = re.compile(
    r"^del\b|\[[^\n]*:|:\s*\]|\.\s*(?:pop|remove)|islice|RemoveMessage|enumerate|range"
).search
_ONE_TURN = 4  # the farthest that a cut of one turn reaches into the list


class Cut(NamedTuple):
    place: Value  # what is reported
    items: Value  # the list that is cut
    kept: Value  # the result, or the variable that holds it
    form: Literal["value", "variable", "in place"]
    target: Value | None = None  # the size that is left; None if only one turn is dropped
    bound: Value | None = None  # the index at which it cuts
    through: tuple[Statement, ...] = ()  # what else decides it
    is_for_a_model: bool = False  # its shape leaves no doubt of that


def cuts_in(solver: Solver, statement: Statement) -> Iterator[Cut]:
    if statement.keyword in ("for", "while"):
        yield from _backward_walk(tree_of(solver, statement))
    for check in (statement, statement.parent):
        if check.keyword == "if" and check.parent.keyword == "for":
            yield from _skipped_until_it_fits(solver, check)
    for part in tree_of(solver, statement).parts() if _MAY_CUT(statement.code) else ():
        node = part.node
        if isinstance(node, cst.Subscript):
            yield from _subscript(part, node)
        elif isinstance(node, cst.ListComp):
            yield from _filtered_by_index(part, node.for_in)
        elif not isinstance(node, cst.Call):
            continue
        elif called(node) == "range" and len(node.args) == 2:
            yield from _last_indexes(part, *(part.to(arg.value) for arg in node.args))
        elif called(node) in ("pop", "popleft", "remove"):
            yield from _pop(part, node)
        elif called(node) == "RemoveMessage":
            yield from _removed_from_a_graph(part)
        elif called(node) == "islice" and len(node.args) == 3:
            items, start = (part.to(arg.value) for arg in node.args[:2])
            if size := positions.distance(start):
                yield Cut(part, items, part, "value", size, start)


def _subscript(value: Value, node: cst.Subscript) -> Iterator[Cut]:
    part, items = node.slice[0].slice, value.to(node.value)
    if not isinstance(part, cst.Slice):
        if isinstance(value.parent, cst.Del) and isinstance(part, cst.Index):
            yield from _removal(value, items, part.value)
        return
    is_removed = isinstance(value.parent, cst.Del | cst.AssignTarget)
    if not (is_removed or part.lower or part.step) and part.upper:
        yield from _head_of_reversed(value, items, value.to(part.upper))
    reaches_the_end = not part.upper or integer(part.upper) == -1 or called(part.upper) == "len"
    bound = part.upper if is_removed else part.lower if reaches_the_end else None
    if bound is None or part.step:
        return
    cut = Cut(value, items, items, "in place") if is_removed else Cut(value, items, value, "value")
    if _is_front(bound):
        if is_removed or _is_assigned_back(value, items):
            yield from _because_too_large(cut)
    elif evidence.is_worth_following(items):
        size = positions.distance(value.to(bound))
        if size and not positions.is_one(size):
            yield cut._replace(target=size, bound=value.to(bound))


def _head_of_reversed(value: Value, items: Value, size: Value) -> Iterator[Cut]:
    """`list(reversed(history))[:n]`"""
    is_reversed = any(guards.reverses(part.node) for part in items.parts())
    if is_reversed and not positions.is_one(size):
        yield Cut(value, items, value, "value", size)


def _filtered_by_index(value: Value, loop: cst.CompFor) -> Iterator[Cut]:
    """`[item for i, item in enumerate(history) if i >= len(history) - n]`"""
    parts = (part for condition in loop.ifs for part in value.to(condition).parts())
    for part in parts if called(loop.iter) == "enumerate" else ():
        match part.node:
            case cst.ComparisonTarget(
                operator=cst.GreaterThan() | cst.GreaterThanEqual(), comparator=start
            ):
                if size := positions.distance(part.to(start)):
                    yield Cut(value, value.to(loop.iter), value, "value", size, part.to(start))


def _last_indexes(value: Value, start: Value, stop: Value) -> Iterator[Cut]:
    """`for i in range(len(history) - n, len(history))`"""
    if called(stop.node) == "len" and (size := positions.distance(start)):
        yield Cut(value, stop, value, "value", size, start)


def _is_front(index: cst.CSTNode) -> bool:
    position = integer(index)
    return position is not None and 0 <= position <= _ONE_TURN


def _is_assigned_back(value: Value, items: Value) -> bool:
    tree = tree_of(value.solver, value.statement).node
    written = [t.value if slice_of(t) else t for t in targets_of(tree)]  # type: ignore[attr-defined]
    return bool(path_of(items.node)) and path_of(items.node) in map(path_of, written)


def _pop(value: Value, node: cst.Call) -> Iterator[Cut]:
    holder = receiver(node)
    if holder is None or len(node.args) > 1:
        return
    items = value.to(holder)
    if not node.args:
        if called(node) == "popleft":
            yield from _because_too_large(Cut(value, items, items, "in place"))
    elif called(node) == "pop":
        yield from _removal(value, items, node.args[0].value)
    else:
        for part in origins(value.to(node.args[0].value)):
            if isinstance(part.node, cst.Index) and _is_front(part.node.value):
                yield from _because_too_large(Cut(value, items, items, "in place"))
                return


def _removal(place: Value, items: Value, index: cst.BaseExpression) -> Iterator[Cut]:
    """`del history[i]` or `history.pop(i)`"""
    cut = Cut(place, items, items, "in place")
    if not _is_front(index) and not isinstance(index, cst.Name | cst.IfExp):
        return
    if not evidence.is_worth_following(items):
        return
    for loop in guards.loops_around(place.statement)[:1]:
        counted = guards.iterated(place.solver, loop)
        for part in origins(counted) if counted else ():
            match part.node:
                case cst.Call(func=cst.Name(value="range"), args=[stop] | [_, stop]):
                    size = positions.distance(part.to(stop.value))
                    if size and not positions.is_one(size):
                        yield cut._replace(target=size, bound=part.to(stop.value))
                        return
    # A variable index is the place behind the system message, if there is one.
    starts = [
        integer(p.node) for p in origins(place.to(index)) if not isinstance(p.parent, cst.Index)
    ]
    is_found = any(
        write.statement.keyword == "for"
        for each in definitions(place.to(index))
        if isinstance(each.node, cst.Name)
        for write in writes(place.solver, place.statement.scope, each.node.value)
        if not _stops(write.statement) and not guards.is_inside(place.statement, write.statement)
    )  # a search that runs to the end finds the newest match
    if _is_front(index) or (not is_found and (0 in starts or 1 in starts)):
        yield from _because_too_large(cut)


def _stops(loop: Statement) -> bool:
    return any(s.keyword in ("break", "return") for s in loop.descendants())


def _removed_from_a_graph(call: Value) -> Iterator[Cut]:
    """LangGraph's `RemoveMessage(id=old.id) for old in messages[:-n]`."""
    solver, statement = call.solver, call.statement
    for header in (statement, *guards.loops_around(statement)[:1]):
        for part in origins(tree_of(solver, header)):
            old = slice_of(part.node)
            if old and old.upper and (size := positions.distance(part.to(old.upper))):
                if not positions.is_one(size):
                    bound = part.to(old.upper)
                    yield Cut(part, part, part, "in place", size, bound, (statement,), True)
                return


def _because_too_large(cut: Cut) -> Iterator[Cut]:
    """The cut of one turn from the front, if a size decides whether it is made, or made again."""
    solver, statement = cut.place.solver, cut.place.statement
    sites = [statement]
    if statement.scope.size < 12 and not guards.loops_around(statement):
        sites += room.call_sites(solver, statement.scope)
    for site in sites:
        loops = [loop for loop in guards.loops_around(site) if loop.keyword == "while"]
        tests = guards.guards(solver, site)
        if (
            loops
            and re.search(r"\[\s*[01]\s*\]", loops[0].code)
            and not any(guards.limits(tests[0]))
        ):
            return  # it drops what must not come first, such as a result without its call
        for test in sorted(tests, key=lambda test: test.statement.keyword != "while"):
            for _, limit in guards.limits(test):
                # In a chat's main loop, an `if` runs once a turn.
                repeats = any(
                    guards.is_inside(test.statement, loop) and not _adds_to(cut.items, loop)
                    for loop in loops
                )
                yield cut._replace(target=limit if repeats else None, through=(test.statement,))
                return


def _adds_to(items: Value, loop: Statement) -> bool:
    update = guards.accumulated(items.solver, loop).get(path_of(items.node))
    return update is not None and isinstance(update.node, cst.Expr)


def _backward_walk(tree: Value) -> Iterator[Cut]:
    """A loop that collects the newest items until a budget is spent."""
    solver, loop = tree.solver, tree.statement
    items = guards.iterated(solver, loop)
    is_backward = guards.walks_backward(solver, loop)
    if not is_backward and (items or not re.search(r"revers|:\s*:\s*-", loop.following)):
        return
    for size, limit in guards.budgets(solver, loop)[:1]:
        for path, update in guards.accumulated(solver, loop).items():
            kept = _collection(update)
            # A walk along links, as up a chain of replies, shows its direction afterwards.
            is_newest = is_backward or _is_reversed_later(loop, solver, path[0])
            if (
                kept
                and is_newest
                and not _only_edits(loop, update, solver)
                and not _collects_indexes(tree, update)
            ):
                through = (size.statement, update.statement)
                counts_tokens = "token" in evidence.text_of(loop).lower()
                place = items or tree
                yield Cut(
                    place, items or kept, kept, "variable", limit, None, through, counts_tokens
                )


def _collection(update: Value) -> Value | None:
    """The list to which a statement adds an item."""
    match update.node:
        case cst.Expr(value=cst.Call(args=[*_, last]) as call) if called(call) != "add":
            holder = receiver(call)
            return update.to(holder) if holder and is_item(last.value) else None
        case cst.Assign(value=cst.List() | cst.BinaryOperation(left=cst.List())):
            return update.to(targets_of(update.node)[0])
    return None


def _only_edits(loop: Statement, update: Value, solver: Solver) -> bool:
    """Whether the walk goes on to the oldest item, and keeps that whatever the budget."""
    checks = {size.statement for size, _ in guards.budgets(solver, loop)}
    tests = {test.statement for test in guards.guards(solver, update.statement)}
    is_plain = all(guards.loops_around(check)[:1] in ([loop], []) for check in checks - {loop})
    is_guarded = checks & tests and is_plain and not _adds_either_way(checks & tests, update)
    return not (loop in checks or _stops(loop) or is_guarded)


def _adds_either_way(checks: set[Statement], update: Value) -> bool:
    """Whether each branch of the checks adds to the same list."""
    adds = update.statement.code.partition("(")[0]
    return all(
        check.clauses()[-1].keyword == "else"
        and all(adds in evidence.text_of(clause) for clause in check.clauses())
        for check in checks
    )


def _is_reversed_later(loop: Statement, solver: Solver, name: str) -> bool:
    later = [s for s in loop.scope.mentions(name) if s.start >= loop.stop]
    parts = (part for statement in later for part in tree_of(solver, statement).parts())
    return any(guards.reverses(part.node) and name in names_in(part.node) for part in parts)


def _skipped_until_it_fits(solver: Solver, check: Statement) -> Iterator[Cut]:
    """A forward loop that drops items while there is an excess, and keeps the rest."""
    loop = check.parent
    body = loop.file.masked[loop.end : loop.stop]
    compared = "|".join(re.findall(r"(\w+)\s*[<>]", check.code))
    if not compared or "break" in body or not re.search(rf"\b(?:{compared})\s*-?=(?!=)", body):
        return
    items = guards.iterated(solver, loop)
    if not items or guards.walks_backward(solver, loop):
        return
    for test in guards.test_of(solver, check):
        spent = (
            guards.accumulated(solver, loop).get(path_of(size.node))
            for size, _ in guards.comparisons(test)
        )
        spending, sides = next(filter(None, spent), None), next(guards.limits(test), None)
        if not spending or not sides:
            continue
        others = [
            s for s in loop.body[check.index :] if not guards.is_inside(spending.statement, s)
        ]
        for statement in (inner for clause in others for inner in (clause, *clause.body)):
            update = tree_of(solver, statement)
            is_extended = isinstance(update.node, cst.AugAssign) and not _is_counter(update.node)
            kept = update.to(targets_of(update.node)[0]) if is_extended else _collection(update)
            if kept and guards.updated(update):
                yield Cut(spending, items, kept, "variable", sides[1], None, (check,))
                return


def _is_counter(node: cst.AugAssign) -> bool:
    return not isinstance(node.value, cst.List | cst.ListComp)


def _collects_indexes(loop: Value, update: Value) -> bool:
    match loop.node, update.node:
        case cst.For(target=index, iter=items), cst.Expr(value=cst.Call(args=[*_, last])):
            return called(items) == "range" and path_of(last.value) == path_of(index)
    return False
