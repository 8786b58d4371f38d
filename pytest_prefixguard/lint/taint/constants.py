"""Constant and default arguments, and the branches that they rule out."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import integer, literal
from pytest_prefixguard.lint.taint import callers, parameters, stores
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, Source, doubted
from pytest_prefixguard.lint.taint.solver import CALLERS_SEEN, At, Frame, Solver, fact

Value = str | int | None
Values = frozenset[Value] | None  # every value that an expression may have; None if unknown
Condition = tuple[cst.BaseExpression, At, bool]  # a test, and the outcome that a branch needs

_KEYWORDS: dict[str, Value] = {"True": True, "False": False, "None": None}
_WORD = re.compile(r"(?<![\w.])\w+")
_NO_CALLER_TAKES_IT = "no call in the project takes this branch"


def key_of(node: cst.BaseExpression, at: At) -> str | None:
    """The one string that the current call passes for a parameter that is used as a key."""
    found = _in_this_call(node, at, CALLERS_SEEN) if type(node) is cst.Name else None
    (key, *others) = found or [None]
    return key if isinstance(key, str) and not others else None


def if_true(hits: Hits, test: cst.BaseExpression, at: At, outcome: bool) -> Hits:
    """`hits`, unless `test` cannot have that outcome."""
    return _unless_ruled_out(hits, [(test, at, outcome)]) if _matter(hits, at) else hits


def if_entered(hits: Hits, clause: Statement, at: At, *, passed: bool = False) -> Hits:
    """`hits`, unless a clause of an `if` is never entered; with `passed`, never passed over."""
    if not _matter(hits, at):
        return hits
    return _unless_ruled_out(hits, list(_conditions_of(clause, at, entered=not passed)))


def if_reached(hits: Hits, at: At) -> Hits:
    """`hits`, unless the statement at `at` is in a branch not taken, or behind a sure exit."""
    if not _matter(hits, at):
        return hits
    conditions: list[Condition] = []
    for statement in (at.statement, *at.statement.ancestors()):
        conditions += _conditions_of(statement, at, entered=True)
        for earlier in statement.parent.body[: statement.clauses()[0].index]:
            exits = earlier.keyword == "if" and earlier.body[-1:]
            if exits and exits[0].keyword in ("return", "raise"):
                conditions += _conditions_of(earlier, at, entered=False)
    return _unless_ruled_out(hits, conditions)


def _matter(hits: Hits, at: At) -> bool:
    """An answer that looks at its call's arguments serves no other call, so we seldom look."""
    scope = at.statement.scope
    if not hits or not scope.parameters:
        return False
    is_found = (type(h) is Source or (type(h) is Named and h.kind == "string") for h in hits)
    if any(is_found):
        return True
    if not _is_small_with_a_flag(at.solver, scope):
        return False
    at.solver.peek(at.frame)
    return at.frame is not None


@fact
def _is_small_with_a_flag(solver: Solver, scope: Scope) -> bool:
    return scope.size < 20 and bool(re.search(r"\b(bool|True|False)\b", scope.code))


def _conditions_of(clause: Statement, at: At, *, entered: bool) -> Iterator[Condition]:
    names = {*clause.scope.parameters} - {parameters.receiver_of(clause.scope)}
    for header in clause.clauses():
        is_tested = header.keyword in ("if", "elif") and header.start <= clause.start
        if is_tested and names.intersection(_WORD.findall(header.code)):
            tree = at.solver.syntax.tree(header)
            if isinstance(tree, cst.If):
                yield tree.test, at.moved(header), entered and header is clause


def _unless_ruled_out(hits: Hits, conditions: list[Condition]) -> Hits:
    for test, at, outcome in conditions:
        if _truth(test, at, CALLERS_SEEN) is (not outcome):
            # Without a call at hand we asked all callers, and other programs may be callers too.
            is_sure = at.frame is not None and at.frame.scope is at.statement.scope
            return NOTHING if is_sure else doubted(hits, _NO_CALLER_TAKES_IT)
    return hits


def _truth(node: cst.BaseExpression, at: At, depth: int) -> bool | None:
    match node:
        case cst.UnaryOperation(operator=cst.Not()):
            inner = _truth(node.expression, at, depth)
            return None if inner is None else not inner
        case cst.BooleanOperation():
            decisive = isinstance(node.operator, cst.Or)
            sides = {_truth(node.left, at, depth), _truth(node.right, at, depth)}
            return decisive if decisive in sides else None if None in sides else not decisive
        case cst.Comparison(comparisons=[cst.ComparisonTarget(operator, right)]):
            return _compared(node.left, operator, right, at, depth)
    return _agreed({bool(value) for value in _values(node, at, depth) or ()})


def _compared(
    left: cst.BaseExpression,
    operator: cst.BaseCompOp,
    right: cst.BaseExpression,
    at: At,
    depth: int,
) -> bool | None:
    if isinstance(operator, cst.In | cst.NotIn) and hasattr(right, "elements"):
        choices = [_literal(element.value) for element in right.elements]
    elif isinstance(operator, cst.Equal | cst.NotEqual | cst.Is | cst.IsNot):
        choices = [_literal(right)]
    else:
        return None
    if not all(choices):
        return None
    negated = isinstance(operator, cst.NotIn | cst.NotEqual | cst.IsNot)
    allowed = frozenset[Value]().union(*filter(None, choices))
    return _agreed({(value in allowed) != negated for value in _values(left, at, depth) or ()})


def _agreed(outcomes: set[bool]) -> bool | None:
    return outcomes.pop() if len(outcomes) == 1 else None


def _literal(node: cst.CSTNode | None) -> Values:
    if type(node) is cst.Name:
        return frozenset({_KEYWORDS[node.value]}) if node.value in _KEYWORDS else None
    value = integer(node) if (text := literal(node)) is None else text
    return None if value is None else frozenset({value})


def _in_this_call(node: cst.CSTNode | None, at: At, depth: int) -> Values:
    if type(node) is not cst.Name or not depth or not _is_argument(node, at):
        return _literal(node)
    at.solver.peek(at.frame)
    is_at_hand = at.frame and at.frame.scope is at.statement.scope
    return _passed(at.frame, node.value, depth) if at.frame and is_at_hand else None


def _values(node: cst.CSTNode | None, at: At, depth: int) -> Values:
    """In this call or, where we came by no call, in all calls of the function."""
    found, scope = _in_this_call(node, at, depth), at.statement.scope
    if found or at.frame or type(node) is not cst.Name or not _is_argument(node, at):
        return found
    # A framework calls a decorated function too, with arguments that we do not see.
    if scope.decorators or not callers.few_callers(at.solver, scope):
        return None
    given = callers.passing(at.solver, scope, node.value, q.Query("", reach=q.REACH))
    passed = [_passed(frame, node.value, depth) for frame, _ in given]
    if scope.parameters[node.value].default or not passed:
        passed.append(_default(at.solver, scope, node.value))
    return frozenset[Value]().union(*filter(None, passed)) if all(passed) else None


def _is_argument(node: cst.Name, at: At) -> bool:
    name = node.value
    return name not in at.names and _keeps_its_argument(at.solver, at.statement.scope, name)


@fact
def _keeps_its_argument(solver: Solver, scope: Scope, name: str) -> bool:
    parameter = scope.parameters.get(name)
    if parameter is None or parameter.star or name == parameters.receiver_of(scope):
        return False
    return not any(name in stores.targets_of(solver, s).bound for s in scope.mentions(name))


def _passed(frame: Frame, name: str, depth: int) -> Values:
    call = frame.call
    if (argument := parameters.argument_for(frame, frame.scope.parameters[name])) is not None:
        return _in_this_call(argument, call.at, depth - 1)
    is_partial = getattr(call.node, "func", None) is not call.func
    if is_partial or any(arg.star for arg in call.args):
        return None
    return _default(call.at.solver, frame.scope, name)


def _default(solver: Solver, scope: Scope, name: str) -> Values:
    span = scope.parameters[name].default
    return _literal(solver.syntax.expression(scope, span)) if span else None
