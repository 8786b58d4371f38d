"""What a statement writes, and to which part of which variable."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal, walk
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import Solver, fact

ASSIGN = "assign"
ADD = "add"  # one more item, or more text, in the order in which the code runs
MERGE = "merge"  # as ADD, but order does not matter
COUNT = "count"
SORT = "sort"
REMOVE = "remove"
PASS = "pass"  # handed to a function or method that may change it

_ADDERS = {"append": (q.EACH,), "appendleft": (q.EACH,), "put": (q.EACH,), "put_nowait": (q.EACH,)}
_ADDERS |= dict.fromkeys(("extend", "update", "write", "writelines", "set_result"), ())  # type: ignore[arg-type]


class Store(NamedTuple):
    kind: str
    steps: tuple[str, ...]  # the part of the variable that is written
    value: cst.BaseExpression | None
    unpacked: tuple[str, ...] = ()  # the part of the value that is written
    key: cst.BaseExpression | None = None
    annotation: cst.BaseExpression | None = None


def key_step(key: cst.BaseExpression | None) -> str:
    index = integer(key)
    if index is not None:
        return q.index_step(index)
    if isinstance(key, cst.Name | cst.Attribute):
        name = dotted(key).removesuffix(".value").rpartition(".")[2]
        if name.isupper():
            return name.lower()  # a constant names one key, and is mostly named after it
    return literal(key) or q.ANY


def key_query(query: Query) -> Query | None:
    """What a query asks of a dict's keys."""
    return query.rest() if query.head == q.EACH else query.into(q.ANY) if not query.path else None


def is_fixed_text(node: cst.CSTNode | None) -> bool:
    return literal(node) is not None


def target_of(node: cst.BaseExpression) -> tuple[str, tuple[str, ...]]:
    """The variable that `node` is a part of, and the steps that lead there."""
    match node:
        case cst.Name():
            return node.value, ()
        case cst.Attribute():
            name, steps = target_of(node.value)
            return name, (*steps, node.attr.value)
        case cst.Subscript():
            name, steps = target_of(node.value)
            index = node.slice[0].slice
            return name, (*steps, key_step(index.value)) if isinstance(index, cst.Index) else steps
        case cst.Call(func=cst.Attribute(holder, cst.Name("setdefault" | "get")), args=[key, *_]):
            name, steps = target_of(holder)
            return name, (*steps, key_step(key.value))
        case cst.Call(func=cst.Name("super")):
            return "self", ()
    return "", ()


def unpack(
    target: cst.BaseExpression, value: cst.BaseExpression | None, unpacked: tuple[str, ...] = ()
) -> Iterator[tuple[str, Store]]:
    if not isinstance(target, cst.Tuple | cst.List):
        name, steps = target_of(target)
        index = target.slice[0].slice if isinstance(target, cst.Subscript) else None
        key = index.value if isinstance(index, cst.Index) else None
        yield name, Store(ASSIGN, steps, value, unpacked, key)
        return
    offset = 0
    for index, element in enumerate(target.elements):  # type: ignore[assignment]
        if isinstance(element, cst.StarredElement):
            offset = len(target.elements)
            yield from unpack(element.value, value, unpacked)
        else:
            step = q.index_step(index - offset)  # type: ignore[operator]
            yield from unpack(element.value, value, (*unpacked, step))


@fact
def stores_of(solver: Solver, statement: Statement) -> dict[str, list[Store]]:
    found: dict[str, list[Store]] = {}
    tree = solver.syntax.tree(statement)
    pairs = list(_stores(tree))
    for node in walk(tree) if tree and statement.has_walrus else ():
        if isinstance(node, cst.NamedExpr):
            pairs += unpack(node.target, node.value)
    for name, store in pairs:
        found.setdefault(name, []).append(store)
    return found


def _stores(node: cst.CSTNode | None) -> Iterator[tuple[str, Store]]:
    match node:
        case cst.Assign():
            for target in node.targets:
                yield from unpack(target.target, node.value)
        case cst.AnnAssign():
            for name, store in unpack(node.target, node.value):
                kind = ASSIGN if node.value else MERGE
                yield name, store._replace(kind=kind, annotation=node.annotation.annotation)
        case cst.AugAssign(operator=cst.AddAssign() | cst.BitOrAssign()):
            name, steps = target_of(node.target)
            yield name, Store(ADD, steps, node.value)
        case cst.AugAssign(operator=cst.SubtractAssign()) if integer(node.value):
            name, steps = target_of(node.target)
            yield name, Store(COUNT, steps, node.value)
        case cst.For():
            yield from unpack(node.target, node.iter, (q.EACH,))
        case cst.With():
            for item in node.items:
                if item.asname:
                    yield from unpack(item.asname.name, item.item)
        case cst.ExceptHandler(name=cst.AsName(name=name_node)):
            yield from unpack(name_node, None)
        case cst.Del(target=cst.Subscript() as target):
            name, steps = target_of(target.value)
            yield name, Store(REMOVE, steps, target)
        case cst.Expr(value=(cst.Call() as call) | cst.Await(expression=cst.Call() as call)):
            yield from _call_stores(call)


def _call_stores(call: cst.Call) -> Iterator[tuple[str, Store]]:
    values = [arg.value for arg in call.args if not arg.keyword]
    if isinstance(call.func, cst.Attribute):
        name, steps = target_of(call.func.value)
        method = call.func.attr.value
        if method == "sort":
            yield name, Store(SORT, steps, call)
        elif method in ("pop", "popleft"):
            yield name, Store(REMOVE, steps, call)
        elif method == "clear":
            yield name, Store(ASSIGN, steps, None)
        elif method == "insert" and len(values) == 2:
            yield name, Store(ADD, (*steps, q.EACH), values[1], key=values[0])
        elif method == "setdefault" and len(values) == 2:
            yield name, Store(ADD, (*steps, key_step(values[0])), values[1], key=values[0])
        elif method == "add" and len(values) == 1:
            yield name, Store(MERGE, (*steps, q.EACH), values[0])
        elif method in _ADDERS:
            yield from ((name, Store(ADD, steps + _ADDERS[method], value)) for value in values)
            for arg in call.args:
                if arg.keyword:
                    yield name, Store(MERGE, (*steps, arg.keyword.value), arg.value)
        yield name, Store(PASS, steps, call, key=call.func.value)
        if method in _ADDERS:
            return
    elif dotted(call.func) == "print":
        for arg in call.args:
            if arg.keyword and arg.keyword.value == "file":
                name, steps = target_of(arg.value)
                yield from ((name, Store(ADD, steps, value)) for value in values)
    elif dotted(call.func) == "setattr" and len(values) == 3:
        name, steps = target_of(values[0])
        if (step := key_step(values[1])) != q.ANY:
            yield name, Store(ASSIGN, (*steps, step), values[2])
    for arg in call.args:
        name, steps = target_of(arg.value)
        if name and not arg.star:
            yield name, Store(PASS, steps, call, key=arg.value)


def part_named(solver: Solver, statement: Statement, alias: str) -> tuple[str, ...]:
    """The steps to the part that `statement` calls `alias`."""
    for store in stores_of(solver, statement).get(alias, ()):
        if isinstance(store.value, cst.Call):  # `.values()`
            return (*target_of(getattr(store.value.func, "value", store.value))[1], q.ANY)
        return (*target_of(store.value)[1], *store.unpacked) if store.value else ()
    return ()
