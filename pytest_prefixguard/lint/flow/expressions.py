"""How a want passes through each kind of expression."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import libcst as cst

from pytest_prefixguard.lint.flow import (
    calls,
    containers,
    dispatch,
    formatting,
    history,
    sources,
    stores,
    variables,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Handler
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Named, Step, Timing, union
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.syntax import integer, literal

_ISO_DATE = len("2027-01-02T")
_DAY = 86400


def _name(node: cst.Name, at: At, want: Want) -> Hits:
    if node.value in ("None", "True", "False"):
        return NOTHING
    if bound := at.names.get(node.value):
        return bound(want)
    return sources.by_name(node, node.value, at, want) or variables.read(node.value, at, want)


def _attribute(node: cst.Attribute, at: At, want: Want) -> Hits:
    name = node.attr.value
    if name == "__dict__":
        return at.trace(node.value, want.flagged(w.PRINTED))
    if want.role == w.NAMES:
        return dispatch.attribute_names(node, at, want)
    if want.role == w.STRINGS and name in ("parent", "template"):
        return at.trace(node.value, want)
    return sources.by_name(node, name, at, want) or at.trace(node.value, want.under(name))


def _subscript(node: cst.Subscript, at: At, want: Want) -> Hits:
    index = node.slice[0].slice
    if isinstance(index, cst.Slice):
        upper = integer(index.upper)
        if index.lower is None and upper is not None and 0 < upper <= _ISO_DATE:
            want = want.flagged(w.CLIPPED)
        return union(history.window(node, index, at, want), at.trace(node.value, want))
    assert isinstance(index, cst.Index)
    return containers.item(node, node.value, index.value, at, want)


def _string(node: cst.BaseExpression, at: At, want: Want) -> Hits:
    if want.role == w.STRINGS and want.printed() and (text := literal(node)) is not None:
        return {Named("string", text): (Step(at.statement, node, ""),)}
    if want.role == w.FOLDER and literal(node) in (".", "./"):
        return sources.WORKING_DIRECTORY
    if want.role == w.NAMES and not want.path:
        return {Named("builtin", "str"): ()}
    if isinstance(node, cst.ConcatenatedString):
        return at.trace_all((node.left, node.right), want)
    return NOTHING if isinstance(node, cst.SimpleString) else formatting.fields(node, at, want)


def _number(node: cst.BaseNumber, at: At, want: Want) -> Hits:
    return {Named("builtin", "int"): ()} if want.role == w.NAMES and not want.path else NOTHING


def _binary(node: cst.BinaryOperation, at: At, want: Want) -> Hits:
    operator = type(node.operator)
    if operator is cst.Modulo:
        return formatting.percent(node, at, want)
    if operator is cst.Divide and want.role in (w.FOLDER, w.NAMES):
        return NOTHING
    if operator in (cst.FloorDivide, cst.Divide) and _product(node.right) >= _DAY:
        want = want.without({"PG001"})
    made = NOTHING
    if operator in (cst.Subtract, cst.BitAnd, cst.BitOr, cst.BitXor):
        if any(map(_is_dict_view, (node.left, node.right))):
            made = sources.unordered(node, at, want)
        if operator is cst.Subtract:
            return union(made, at.trace(node.left, want), at.trace(node.right, _subtrahend(want)))
    hits = made or at.trace_all((node.left, node.right), want)
    return formatting.built(hits, node, at) if operator is cst.Add else hits


def _subtrahend(want: Want) -> Want | None:
    return want.without(w.ORDER_CODES) if want.volatile else None


def _product(node: cst.BaseExpression) -> int:
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Multiply):
        return _product(node.left) * _product(node.right)
    return integer(node) or 0


def _is_dict_view(node: cst.BaseExpression) -> bool:
    return (
        isinstance(node, cst.Call)
        and isinstance(node.func, cst.Attribute)
        and node.func.attr.value in ("keys", "items")
    )


def _conditional(node: cst.IfExp, at: At, want: Want) -> Hits:
    branches = (node.body, node.orelse)
    chooses_words = any(map(stores.is_fixed_text, branches)) and not all(
        isinstance(branch, cst.Name) for branch in branches
    )
    chosen = at.trace(node.test, want.tested()) if chooses_words else NOTHING
    return union(at.trace_all(branches, want), chosen)


def _comparison(node: cst.Comparison, at: At, want: Want) -> Hits:
    if isinstance(node.comparisons[0].operator, cst.Is | cst.IsNot):
        return NOTHING
    operands = [node.left, *(target.comparator for target in node.comparisons)]
    return at.trace_all(operands, want.tested())


def _unary(node: cst.UnaryOperation, at: At, want: Want) -> Hits:
    return at.trace(node.expression, want.tested() if isinstance(node.operator, cst.Not) else want)


def _lambda(node: cst.Lambda, at: At, want: Want) -> Hits:
    called = calls.as_called(want)
    hits = inside_lambda(node, at).trace(node.body, called)
    return at.step(hits, node, "this function returns it", Timing.LAZY)


def inside_lambda(node: cst.Lambda, at: At) -> At:
    parameters = (*node.params.posonly_params, *node.params.params, *node.params.kwonly_params)
    return at.binding({p.name.value: partial(at.trace, p.default) for p in parameters})


def handlers() -> Iterator[tuple[type, Handler]]:
    yield cst.Name, _name
    yield cst.Attribute, _attribute
    yield cst.Subscript, _subscript
    yield cst.Call, calls.call
    yield cst.BinaryOperation, _binary
    yield cst.IfExp, _conditional
    yield cst.Comparison, _comparison
    yield cst.UnaryOperation, _unary
    yield cst.Lambda, _lambda
    yield cst.BooleanOperation, lambda node, at, want: at.trace_all((node.left, node.right), want)
    yield cst.Await, lambda node, at, want: at.trace(node.expression, want)
    yield cst.NamedExpr, lambda node, at, want: at.trace(node.value, want)
    yield cst.Dict, containers.mapping
    for text in (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString):
        yield text, _string
    yield cst.TemplatedString, _string
    for number in (cst.Integer, cst.Float):
        yield number, _number
    for sequence in (cst.List, cst.Tuple, cst.Set):
        yield sequence, containers.sequence
    for comprehension in (cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp):
        yield comprehension, containers.comprehension
