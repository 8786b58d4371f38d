"""Lists, tuples, sets and dicts, with their items kept apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal
from pytest_prefixguard.lint.taint import (
    constants,
    graph_state,
    messages,
    sources,
    stores,
    volatility,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At

Comprehension = cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp


def builtin(name: str) -> Hits:
    return {Named("builtin", name): ()}


def sequence(node: cst.List | cst.Tuple | cst.Set, at: At, query: Query) -> Hits:
    if query.role == q.NAMES and not query.path:
        return builtin(type(node).__name__.lower())
    elements: Sequence[cst.BaseElement] = node.elements
    if query.head == q.SYSTEM:
        is_system = len(elements) == 2 and literal(elements[0].value) in ("system", "developer")
        return at.trace_all(
            [e.value for e in elements[is_system:]], query.rest() if is_system else query
        )
    found = []
    if isinstance(node, cst.Set):
        values = [element.value for element in elements]
        spread = any(isinstance(element, cst.StarredElement) for element in elements)
        # Small integers hash to themselves.
        if spread or (len(values) > 1 and any(integer(value) is None for value in values)):
            found.append(sources.unordered(node, at, query))
    in_place = not isinstance(node, cst.Set)
    for index, element in enumerate(elements):
        if isinstance(element, cst.StarredElement):
            hits = at.trace(element.value, items_of(query) if isinstance(node, cst.Set) else query)
            in_place = False
        else:
            step = q.index_step(index - len(elements) if query.head[:2] == "[-" else index)
            hits = at.trace(element.value, query.into(step if in_place else q.EACH))
        if not (hits and messages.follows_last_breakpoint(elements, index, at, query)):
            found.append(hits)
    return union(*found)


def items_of(query: Query) -> Query | None:
    """The query for a collection whose items are kept, but not their order."""
    if query.head == q.SIZE:
        return query
    if query.path == (q.ORDER,):
        return query.without(volatility.ORDERS)
    inner = query.into(q.EACH)
    return inner and inner.under(q.EACH)


def mapping(node: cst.Dict, at: At, query: Query) -> Hits:
    return entries(((getattr(e, "key", None), e.value) for e in node.elements), at, query)


def entries(
    pairs: Iterable[tuple[cst.BaseExpression | str | None, cst.BaseExpression]],
    at: At,
    query: Query,
) -> Hits:
    """A dict, or a record of keyword arguments. A key of None spreads another dict."""
    if query.role == q.NAMES and not query.path:
        return builtin("dict")
    keyed = [(key, key if isinstance(key, str) else stores.key_step(key), v) for key, v in pairs]
    if query.volatile and messages.is_conversation_turn({step: v for _, step, v in keyed}):
        return NOTHING
    found = []
    for key, step, value in reversed(keyed):
        if key is None:
            found.append(at.trace(value, query))
            continue
        found.append(at.trace(value, query.into(step)))
        if step == query.head != q.ANY:
            break
        if not isinstance(key, str):
            found.append(at.trace(key, stores.key_query(query)))
    return union(*found)


def item(
    node: cst.CSTNode,
    holder: cst.BaseExpression,
    key: cst.BaseExpression,
    at: At,
    query: Query,
) -> Hits:
    """`holder[key]` or `holder.get(key)`."""
    if query.role == q.NAMES and not query.path and _is_generic(holder):
        return at.trace(holder, query)
    step = stores.key_step(key)
    if found := sources.by_name(node, step, at, query):
        return found
    hits = at.trace(holder, query.under(step))
    if hits and step == q.ANY and query.role != q.NAMES and (passed := constants.key_of(key, at)):
        hits = at.trace(holder, query.under(passed))
    if query.volatile and step.isidentifier() and dotted(holder).rpartition(".")[2] == "state":
        hits = union(
            hits, graph_state.updates(at.solver, at.statement.file.module, query.under(step))
        )
    is_table = step == q.ANY and dotted(holder).isupper()  # GREETINGS[now.hour]
    return union(hits, at.trace(key, query.tested())) if is_table else hits


def _is_generic(node: cst.BaseExpression) -> bool:
    """`set[str]` or `Box[int]`, which is called as the class itself."""
    name = dotted(node).rpartition(".")[2]
    return name in ("set", "frozenset", "list", "dict") or (
        name[:1].isupper() and not name.isupper()
    )


def comprehension(node: Comprehension, at: At, query: Query) -> Hits:
    if query.role == q.NAMES and not query.path:
        return builtin("set" if isinstance(node, cst.SetComp) else "list")
    inner, loops = inside(node, at)
    order = query.sequence()
    if isinstance(node, cst.DictComp) and query.head.isidentifier() and (kept := _keeps_keys(node)):
        bound = {kept[0]: lambda part: at.trace(kept[1], part.under(query.head))}
        return inner.binding(bound).trace(node.value, query.rest())
    if isinstance(node, cst.DictComp):
        found = [
            inner.trace(node.value, query.into(q.ANY)),
            inner.trace(node.key, stores.key_query(query)),
        ]
        if query.flags & q.KEYS_SORTED:
            order = order and order.without(volatility.ORDERS)
    else:
        found = [inner.trace(node.elt, query.into(q.EACH))]
    if isinstance(node, cst.SetComp):
        found.append(sources.unordered(node, at, query))
        order = order and order.without(volatility.ORDERS)
    return union(*found, *[loop_at.trace(iterable, order) for iterable, loop_at in loops])


def _keeps_keys(node: cst.DictComp) -> tuple[str, cst.BaseExpression] | None:
    """Of `{key: f(value) for key, value in mapping.items()}`, `value` and `mapping`."""
    match node.key, node.for_in.target, node.for_in.iter:
        case (
            cst.Name(key),
            cst.Tuple([cst.Element(cst.Name(first)), cst.Element(cst.Name(second))]),
            cst.Call(cst.Attribute(mapping, cst.Name("items"))),
        ) if key == first:
            return second, mapping
    return None


def inside(node: Comprehension, at: At) -> tuple[At, list[tuple[cst.BaseExpression, At]]]:
    """The point inside a comprehension, and what each of its loops runs over."""
    loops = []
    loop: cst.CompFor | None = node.for_in
    while loop:
        loops.append((loop.iter, at))
        at = at.binding(
            {
                name: partial(_loop_variable, loop.iter, at, store.unpacked)
                for name, store in stores.unpack(loop.target, loop.iter, (q.EACH,))
            }
        )
        loop = loop.inner_for_in
    return at, loops


def _loop_variable(
    iterable: cst.BaseExpression, at: At, steps: tuple[str, ...], query: Query
) -> Hits:
    return at.trace(iterable, query.under(*steps))
