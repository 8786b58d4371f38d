"""The constants that an argument may have, and the truth of a condition on them."""

from __future__ import annotations

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal
from pytest_prefixguard.lint.taint import callers, classes, parameters, write_targets
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.solver import CALLERS_SEEN, At, Frame, Solver, fact

Value = str | int | None
Values = frozenset[Value] | None  # every value that an expression may have; None if unknown

_FIELD_WRITE = Usage("self.", r"\s*(?::[^=\n]+)?[-+|&]?=(?!=)")
_KEYWORDS: dict[str, Value] = {"True": True, "False": False, "None": None}


def key_of(node: cst.BaseExpression, at: At) -> str | None:
    """The one string that the current call passes for a parameter that is used as a key."""
    found = _in_this_call(node, at, CALLERS_SEEN) if type(node) is cst.Name else None
    (key, *others) = found or [None]
    return key if isinstance(key, str) and not others else None


def truth(node: cst.BaseExpression, at: At, depth: int = CALLERS_SEEN) -> bool | None:
    match node:
        case cst.UnaryOperation(operator=cst.Not()):
            inner = truth(node.expression, at, depth)
            return None if inner is None else not inner
        case cst.BooleanOperation():
            decisive = isinstance(node.operator, cst.Or)
            sides = {truth(node.left, at, depth), truth(node.right, at, depth)}
            return decisive if decisive in sides else None if None in sides else not decisive
        case cst.Comparison(comparisons=[cst.ComparisonTarget(operator, right)]):
            return _compared(node.left, operator, right, at, depth)
    return _agreed({bool(value) for value in _values(node, at, depth) or ()})


def _compared(
    left: cst.BaseExpression,
    operator: cst.Operator,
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
    at.solver.depend_on_call(at.frame)
    is_at_hand = at.frame and at.frame.scope is at.statement.scope
    return _passed(at.frame, node.value, depth) if at.frame and is_at_hand else None


def _values(node: cst.CSTNode | None, at: At, depth: int) -> Values:
    """Return a parameter's constants: in the current call, or without one in all of its calls."""
    if type(node) is cst.Attribute and dotted(node.value) == "self" and at.statement.scope.owner:
        return _field(at.solver, at.statement.scope.owner, node.attr.value)
    found, scope = _in_this_call(node, at, depth), at.statement.scope
    if found or at.frame or type(node) is not cst.Name or not _is_argument(node, at):
        return found
    return _in_all_calls(at.solver, scope, node.value)


def _in_all_calls(solver: Solver, scope: Scope, name: str) -> Values:
    called = scope.scope if scope.name == "__init__" else scope
    # A framework calls a decorated function too, with arguments that we do not see.
    if scope.decorators or not callers.few_callers(solver, called):
        return None
    given = callers.passing(solver, scope, name, q.Query("", reach=q.REACH))
    passed = [_passed(frame, name, 1) for frame, _ in given]
    if scope.parameters[name].default or not passed:
        passed.append(_default(solver, scope, name))
    return frozenset[Value]().union(*filter(None, passed)) if all(passed) else None


def _field(solver: Solver, cls: Scope, name: str) -> Values:
    """A field that is written once, by the constructor, from one of its arguments."""
    family = [*classes.ancestry(solver, cls), *classes.descendants(solver, cls)]
    writes = [use.statement for each in family for use in each.uses(name, _FIELD_WRITE)]
    if len(writes) != 1 or solver.project.words.setters(name):
        return None
    scope, value = writes[0].scope, getattr(solver.syntax.tree(writes[0]), "value", None)
    if scope.name != "__init__" or type(value) is not cst.Name:
        return None
    is_argument = _keeps_its_argument(solver, scope, value.value)
    return _in_all_calls(solver, scope, value.value) if is_argument else None


def _is_argument(node: cst.Name, at: At) -> bool:
    name = node.value
    return name not in at.names and _keeps_its_argument(at.solver, at.statement.scope, name)


@fact
def _keeps_its_argument(solver: Solver, scope: Scope, name: str) -> bool:
    parameter = scope.parameters.get(name)
    if parameter is None or parameter.star or name == parameters.receiver_of(scope):
        return False
    return not any(name in write_targets.targets_of(solver, s).bound for s in scope.mentions(name))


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
