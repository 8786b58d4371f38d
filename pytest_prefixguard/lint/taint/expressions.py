"""How a query passes through each kind of expression."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal
from pytest_prefixguard.lint.taint import (
    branches,
    call_graph,
    calls,
    containers,
    formatting,
    graph_state,
    sources,
    stores,
    variables,
    volatility,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, Source, Step, Timing, union
from pytest_prefixguard.lint.taint.hooks import Hooks
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Handler

_ISO_DATE = len("2027-01-02T")
_DAY = 86400


def _name(node: cst.Name, at: At, query: Query) -> Hits:
    if node.value in ("None", "True", "False"):
        return NOTHING
    if bound := at.names.get(node.value):
        return bound(query)
    return sources.by_name(node, node.value, at, query) or variables.read(node.value, at, query)


def _attribute(node: cst.Attribute, at: At, query: Query) -> Hits:
    name = node.attr.value
    if name == "__dict__":
        return at.trace(node.value, query.flagged(q.PRINTED))
    if query.role == q.NAMES:
        return call_graph.attribute_names(node, at, query)
    if query.role == q.STRINGS and name in ("parent", "template"):
        return at.trace(node.value, query)
    hits = sources.by_name(node, name, at, query) or at.trace(node.value, query.under(name))
    if query.volatile and dotted(node.value) == "state" and at.statement.file.has("langgraph"):
        module = at.statement.file.module
        return union(hits, graph_state.updates(at.solver, module, query.under(name)))
    return hits


def _subscript(node: cst.Subscript, at: At, query: Query) -> Hits:
    index = node.slice[0].slice
    if isinstance(index, cst.Slice):
        upper = integer(index.upper)
        if (
            (index.lower is None or integer(index.lower) is not None)
            and upper is not None
            and 0 < upper <= _ISO_DATE
        ):
            query = query.flagged(q.CLIPPED)
        return at.trace(node.value, query)
    assert isinstance(index, cst.Index)
    return containers.item(node, node.value, index.value, at, query)


def _string(node: cst.BaseExpression, at: At, query: Query) -> Hits:
    if query.role == q.STRINGS and query.printed() and (text := literal(node)) is not None:
        return {Named("string", text): (Step(at.statement, node, ""),)}
    if query.role == q.FOLDER and literal(node) in (".", "./"):
        return sources.WORKING_DIRECTORY
    if query.role == q.NAMES and not query.path:
        return {Named("builtin", "str"): ()}
    return NOTHING if isinstance(node, cst.SimpleString) else formatting.fields(node, at, query)


def _number(node: cst.BaseNumber, at: At, query: Query) -> Hits:
    return {Named("builtin", "int"): ()} if query.role == q.NAMES and not query.path else NOTHING


def _binary(node: cst.BinaryOperation, at: At, query: Query) -> Hits:
    operator = type(node.operator)
    if operator is cst.Modulo:
        return formatting.percent(node, at, query)
    if operator is cst.Divide and query.role in (q.FOLDER, q.NAMES):
        return NOTHING
    if operator in (cst.FloorDivide, cst.Divide) and _product(node.right) >= _DAY:
        query = query.without({volatility.CLOCK})
    made = NOTHING
    if operator in (cst.Subtract, cst.BitAnd, cst.BitOr, cst.BitXor):
        if any(map(_is_dict_view, (node.left, node.right))):
            made = sources.unordered(node, at, query)
        if operator is cst.Subtract:
            return union(made, at.trace(node.left, query), at.trace(node.right, _subtrahend(query)))
    hits = made or at.trace_all((node.left, node.right), query)
    return formatting.built(hits, node, at) if operator is cst.Add else hits


def _subtrahend(query: Query) -> Query | None:
    return query.without(volatility.ORDERS) if query.volatile else None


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


def _conditional(node: cst.IfExp, at: At, query: Query) -> Hits:
    arms = (node.body, node.orelse)
    chooses_words = any(map(stores.is_fixed_text, arms)) and not all(
        isinstance(branch, cst.Name) for branch in arms
    )
    chosen = at.trace(node.test, query.tested()) if chooses_words else NOTHING
    body, orelse = (at.trace(branch, query) for branch in arms)
    if query.role != q.NAMES:
        body = branches.if_true(body, node.test, at, True)
        orelse = branches.if_true(orelse, node.test, at, False)
    return union(body, orelse, chosen)


def _comparison(node: cst.Comparison, at: At, query: Query) -> Hits:
    if isinstance(node.comparisons[0].operator, cst.Is | cst.IsNot):
        return NOTHING
    operands = [node.left, *(target.comparator for target in node.comparisons)]
    return at.trace_all(operands, query.tested())


def _unary(node: cst.UnaryOperation, at: At, query: Query) -> Hits:
    return at.trace(
        node.expression, query.tested() if isinstance(node.operator, cst.Not) else query
    )


def _lambda(node: cst.Lambda, at: At, query: Query) -> Hits:
    called = calls.as_called(query)
    hits = inside_lambda(node, at).trace(node.body, called)
    return at.step(hits, node, "this function returns it", Timing.LAZY)


def inside_lambda(node: cst.Lambda, at: At) -> At:
    parameters = (*node.params.posonly_params, *node.params.params, *node.params.kwonly_params)
    return at.binding({p.name.value: partial(at.trace, p.default) for p in parameters})


def handlers(hooks: Mapping[str, Hooks]) -> dict[type, Handler]:
    """The handler of each type of node, with the rules' hooks for that type around it."""
    found = dict(_handlers())
    for kind, own in hooks.items():
        for node_type, hook in own.expressions.items():
            found[node_type] = partial(_hooked, found[node_type], kind, hook)
    return found


def _hooked(
    handler: Handler, kind: str, hook: Handler, node: cst.CSTNode, at: At, query: Query
) -> Hits:
    if kind in query.kinds and (hits := hook(node, at, query)):
        if any(isinstance(hit, Source) and hit.node is node and not hit.doubt for hit in hits):
            query = query.without(at.solver.hooks[kind].covers)
        return union(hits, handler(node, at, query))
    return handler(node, at, query)


def _handlers() -> Iterator[tuple[type, Handler]]:
    yield cst.Name, _name
    yield cst.Attribute, _attribute
    yield cst.Subscript, _subscript
    yield cst.Call, calls.call
    yield cst.BinaryOperation, _binary
    yield cst.IfExp, _conditional
    yield cst.Comparison, _comparison
    yield cst.UnaryOperation, _unary
    yield cst.Lambda, _lambda
    yield cst.BooleanOperation, lambda node, at, query: at.trace_all((node.left, node.right), query)
    yield cst.Await, lambda node, at, query: at.trace(node.expression, query)
    yield cst.NamedExpr, lambda node, at, query: at.trace(node.value, query)
    yield cst.Dict, containers.mapping
    for text in (cst.SimpleString, cst.FormattedString):
        yield text, _string
    for number in (cst.Integer, cst.Float):
        yield number, _number
    for sequence in (cst.List, cst.Tuple, cst.Set):
        yield sequence, containers.sequence
    for comprehension in (cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp):
        yield comprehension, containers.comprehension
