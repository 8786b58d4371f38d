"""Whether a stored cut leaves room to grow, so that many turns pass before the next."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_prefixguard.lint.rules.history import guards, readers
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    definitions,
    number,
    origins,
    path_of,
)
from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import children, literal
from pytest_prefixguard.lint.taint import callers
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_SIZES = re.compile(
    r"(?i)token|context|usage|budget|thresh|trigger|chars|size|ratio|messages|msgs|histor|turns"
    r"|conversation|memory|results"
)
_COMPACTION = re.compile(
    r"(?i)compact|summar|compress|condens|consolidat|overflow|emergency|recover"
)
_ONE_TURN = 3  # messages: a question, an answer and the system message


class Amount(NamedTuple):
    """What a limit is made of, leaving out lengths."""

    names: frozenset[str] = frozenset()
    factors: frozenset[float] = frozenset()
    constant: float = 0


def amount(value: Value, depth: int = 3) -> Amount:
    node = value.node
    if (known := number(value)) is not None:
        return Amount(constant=known)
    if called(node) == "len" or literal(node) is not None:
        return Amount()
    if depth and (defined := definitions(value)):
        found = _joined([amount(each, depth - 1) for each in defined])
        is_parameter = path_of(node)[0] in value.statement.scope.parameters
        return found._replace(names=found.names | set(path_of(node))) if is_parameter else found
    if path := path_of(node):
        return Amount(frozenset({path[-1].lstrip("_").lower()}))
    if isinstance(node, cst.BinaryOperation):
        left, right = amount(value.to(node.left), depth), amount(value.to(node.right), depth)
        if isinstance(node.operator, cst.Multiply):
            return _scaled(left, right, right.constant)
        if isinstance(node.operator, cst.Divide | cst.FloorDivide) and right.constant:
            return _scaled(left, right, 1 / right.constant)
        if isinstance(node.operator, cst.Subtract):
            right = right._replace(constant=-right.constant)
        return _joined([left, right])._replace(constant=left.constant + right.constant)
    parts = node.args if isinstance(node, cst.Call) and node.args else children(node)
    return _joined([amount(value.to(part), depth) for part in parts])


def _scaled(left: Amount, right: Amount, factor: float) -> Amount:
    if not left.names and not right.names:
        return Amount(constant=left.constant * factor)
    both = _joined([left, right])
    scale = left.constant if right.names else factor
    return Amount(both.names, both.factors | {scale} - {0, 1})


def _joined(parts: list[Amount]) -> Amount:
    return Amount(
        frozenset().union(*[part.names for part in parts]),
        frozenset().union(*[part.factors for part in parts]),
        max([part.constant for part in parts], default=0, key=abs),
    )


def is_above(trigger: tuple[Value, Value], target: Value) -> bool:
    """Whether a comparison waits for more than the size that the cut leaves."""
    kept, limit = amount(target), amount(trigger[1])
    if kept.names and not kept.names & limit.names and kept.names <= amount(trigger[0]).names:
        return False  # the sides are the other way round
    if not kept.names & limit.names and (kept.names or limit.names):
        return True
    return (
        limit.constant - kept.constant > _ONE_TURN
        or max(limit.factors, default=1) > max(kept.factors, default=1)
        or limit.names > kept.names
    )


def triggers(solver: Solver, statement: Statement) -> list[tuple[Value, Value]]:
    """The checks of a history's size that a statement waits for. A loop's own test is none."""
    return [sides for _, sides in _tested_sizes(solver, statement)]


def _tested_sizes(
    solver: Solver, statement: Statement
) -> Iterator[tuple[Value, tuple[Value, Value]]]:
    own = set(re.findall(r"\w+", statement.code)) - {"self", "len"}
    for test in guards.guards(solver, statement):
        for sides in guards.limits(test) if test.statement.keyword != "while" else ():
            names = {key for side in sides for part in origins(side) for key in path_of(part.node)}
            named = (name for name in names if _SIZES.search(name))
            if names & own or not all(_is_one_text(solver, statement.scope, n) for n in named):
                yield test, sides


def _is_one_text(solver: Solver, scope: Scope, name: str) -> bool:
    """Whether a parameter becomes the content of a message. Its size is not the history's."""
    uses = scope.mentions(name) if name in scope.parameters else ()
    return any(
        path_of(content) == (name,)
        for use in uses
        for node, _ in callers.nodes(At(solver, use))
        for content in requests.message_parts(solver, node)[1]
        if requests.message_parts(solver, node)[0]
    )


def _either_suffices(test: Value, statement: Statement) -> bool:
    """`if a or b: cut`, or `if not_a and not_b: return`."""
    joint = cst.Or if guards.is_inside(statement, test.statement) else cst.And
    return isinstance(test.node, cst.BooleanOperation) and isinstance(test.node.operator, joint)


def waits(solver: Solver, statement: Statement, target: Value | None) -> bool:
    """Whether a statement waits for a size above `target`, in its function or in every caller."""

    def has_trigger(place: Statement) -> bool:
        above: dict[Value, list[bool]] = {}
        for test, sides in _tested_sizes(solver, place):
            above.setdefault(test, []).append(target is None or is_above(sides, target))
        return any(
            (all if _either_suffices(test, place) else any)(each) for test, each in above.items()
        )

    if has_trigger(statement):
        return True
    sites = call_sites(solver, statement.scope)
    if target and amount(target).names & statement.scope.parameters.keys():
        sites = [site for site in sites if not _passes_its_limit(solver, site)]
    return bool(sites) and all(map(has_trigger, sites))


def _passes_its_limit(solver: Solver, site: Statement) -> bool:
    """`if size > most: trim(history, most)`"""
    passed = {
        name
        for call in callers.calls_in(solver, site)
        for arg in call.args
        for each in [amount(Value(arg.value, solver, site))]
        for name in (() if each.factors else each.names)
    }
    return any(amount(limit).names & passed for _, limit in triggers(solver, site))


def follows_an_error(solver: Solver, statement: Statement) -> bool:
    """Whether it runs only in an `except` block, as after a request that was too long."""

    def is_handler(place: Statement) -> bool:
        return any(outer.keyword == "except" for outer in place.ancestors())

    sites = call_sites(solver, statement.scope)
    return is_handler(statement) or (bool(sites) and all(map(is_handler, sites)))


@fact
def call_sites(solver: Solver, scope: Scope) -> list[Statement]:
    calls = readers.calls_of(solver, scope)
    return [call.at.statement for call in calls if call.at.statement.scope is not scope]


def speaks_of_compaction(code: str) -> bool:
    return bool(_COMPACTION.search(code))


def may_be_compaction(solver: Solver, statement: Statement) -> bool:
    """Whether its function is named like a compaction, and is not seen to run on each turn."""

    def is_named(scope: Scope) -> bool:
        return speaks_of_compaction(f"{scope.name} {scope.scope.name} {scope.file.path.stem}")

    def is_conditional(place: Statement) -> bool:
        parts = (part for test in guards.guards(solver, place) for part in test.parts())
        return any(called(part.node) not in ("", "len", "isinstance", "get") for part in parts)

    if not is_named(statement.scope):
        return False
    return is_conditional(statement) or all(
        is_named(site.scope) or is_conditional(site) or any(triggers(solver, site))
        for site in call_sites(solver, statement.scope)
    )
