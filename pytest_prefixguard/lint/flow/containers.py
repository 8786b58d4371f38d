"""Lists, tuples, sets and dicts, with their items kept apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import libcst as cst

from pytest_prefixguard.lint.flow import messages, sources, state, stores
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Named, union
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.syntax import dotted, integer, literal

Comprehension = cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp


def builtin(name: str) -> Hits:
    return {Named("builtin", name): ()}


def sequence(node: cst.List | cst.Tuple | cst.Set, at: At, want: Want) -> Hits:
    if want.role == w.NAMES and not want.path:
        return builtin(type(node).__name__.lower())
    elements: Sequence[cst.BaseElement] = node.elements
    if want.head == w.SYSTEM:
        is_system = len(elements) == 2 and literal(elements[0].value) in ("system", "developer")
        return at.trace_all(
            [e.value for e in elements[is_system:]], want.rest() if is_system else want
        )
    found = []
    if isinstance(node, cst.Set):
        values = [element.value for element in elements]
        spread = any(isinstance(element, cst.StarredElement) for element in elements)
        # Small integers hash to themselves.
        if spread or (len(values) > 1 and any(integer(value) is None for value in values)):
            found.append(sources.unordered(node, at, want))
    in_place = not isinstance(node, cst.Set)
    for index, element in enumerate(elements):
        if isinstance(element, cst.StarredElement):
            hits = at.trace(element.value, items_of(want) if isinstance(node, cst.Set) else want)
            in_place = False
        else:
            step = w.index_step(index - len(elements) if want.head[:2] == "[-" else index)
            hits = at.trace(element.value, want.into(step if in_place else w.EACH))
        if not (hits and messages.follows_last_breakpoint(elements, index, at, want)):
            found.append(hits)
    return union(*found)


def items_of(want: Want) -> Want | None:
    """The want for a collection whose items are kept, but not their order."""
    if want.head == w.SIZE or want.role == w.HISTORY:
        return want
    if want.path == (w.ORDER,):
        return want.without(w.ORDER_CODES)
    inner = want.into(w.EACH)
    return inner and inner.under(w.EACH)


def mapping(node: cst.Dict, at: At, want: Want) -> Hits:
    return entries(((getattr(e, "key", None), e.value) for e in node.elements), at, want)


def entries(
    pairs: Iterable[tuple[cst.BaseExpression | str | None, cst.BaseExpression]], at: At, want: Want
) -> Hits:
    """A dict, or a record of keyword arguments. A key of None spreads another dict."""
    if want.role == w.NAMES and not want.path:
        return builtin("dict")
    keyed = [(key, key if isinstance(key, str) else stores.key_step(key), v) for key, v in pairs]
    if want.volatile and messages.is_conversation_turn({step: v for _, step, v in keyed}):
        return NOTHING
    found = []
    for key, step, value in reversed(keyed):
        if key is None:
            found.append(at.trace(value, want))
            continue
        found.append(at.trace(value, want.into(step)))
        if step == want.head != w.ANY:
            break
        if not isinstance(key, str):
            found.append(at.trace(key, stores.key_want(want)))
    return union(*found)


def item(
    node: cst.CSTNode,
    holder: cst.BaseExpression,
    key: cst.BaseExpression,
    at: At,
    want: Want,
) -> Hits:
    """`holder[key]` or `holder.get(key)`."""
    if want.role == w.NAMES and not want.path and _is_generic(holder):
        return at.trace(holder, want)
    step = stores.key_step(key)
    if found := sources.by_name(node, step, at, want):
        return found
    hits = at.trace(holder, want.under(step))
    if want.volatile and step.isidentifier() and dotted(holder).rpartition(".")[2] == "state":
        hits = union(hits, state.updates(at.flow, at.statement.file.module, want.under(step)))
    is_table = step == w.ANY and dotted(holder).isupper()  # GREETINGS[now.hour]
    return union(hits, at.trace(key, want.tested())) if is_table else hits


def _is_generic(node: cst.BaseExpression) -> bool:
    """`set[str]` or `Box[int]`, which is called as the class itself."""
    name = dotted(node).rpartition(".")[2]
    return name in ("set", "frozenset", "list", "dict") or (
        name[:1].isupper() and not name.isupper()
    )


def comprehension(node: Comprehension, at: At, want: Want) -> Hits:
    if want.role == w.NAMES and not want.path:
        return builtin("set" if isinstance(node, cst.SetComp) else "list")
    inner, loops = inside(node, at)
    order = want.sequence()
    if isinstance(node, cst.DictComp) and want.head.isidentifier() and (kept := _keeps_keys(node)):
        bound = {kept[0]: lambda part: at.trace(kept[1], part.under(want.head))}
        return inner.binding(bound).trace(node.value, want.rest())
    if isinstance(node, cst.DictComp):
        found = [
            inner.trace(node.value, want.into(w.ANY)),
            inner.trace(node.key, stores.key_want(want)),
        ]
        if want.flags & w.KEYS_SORTED:
            order = order and order.without(w.ORDER_CODES)
    else:
        found = [inner.trace(node.elt, want.into(w.EACH))]
    if isinstance(node, cst.SetComp):
        found.append(sources.unordered(node, at, want))
        order = order and order.without(w.ORDER_CODES)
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
                for name, store in stores.unpack(loop.target, loop.iter, (w.EACH,))
            }
        )
        loop = loop.inner_for_in
    return at, loops


def _loop_variable(
    iterable: cst.BaseExpression, at: At, steps: tuple[str, ...], want: Want
) -> Hits:
    return at.trace(iterable, want.under(*steps))
