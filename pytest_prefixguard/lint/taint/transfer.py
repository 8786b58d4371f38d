"""The value of a variable just after a statement that writes it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pytest_prefixguard.lint.resolve.project import imports
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import literal
from pytest_prefixguard.lint.taint import (
    callers,
    calls,
    containers,
    messages,
    modules,
    objects,
    stores,
    typed,
    variables,
    volatility,
    write_targets,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, union
from pytest_prefixguard.lint.taint.hooks import Hooks
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import CONSTRUCTORS, At, Solver, fact
from pytest_prefixguard.lint.taint.stores import Store

if TYPE_CHECKING:
    from pytest_prefixguard.lint.taint.variables import Variable

_LONG = 40  # logical lines


def apply(statement: Statement, variable: Variable) -> Hits:
    solver, name, query = variable.solver, variable.name, variable.query
    at = At(solver, statement, variable.frame)
    if isinstance(statement, Scope):
        return objects.definition(solver, statement, query)
    if statement.keyword in ("import", "from"):
        return modules.imported(at, imports(statement)[name], query)
    names_a_part = write_targets.targets_of(solver, statement).holder == name
    found = [_edited_under_another_name(at, name, query)] if names_a_part else []
    for store in stores.stores_of(solver, statement).get(name, ()):
        parts = _narrowed(query, store.steps)
        hits = _stored(store, parts, variable, at)
        found.append(hits)
        if len(parts) <= len(store.steps):
            continue
        exact = query.path[: len(store.steps)] == store.steps and q.ANY not in store.steps
        if store.kind == stores.ASSIGN and exact:
            if not store.steps:
                found.append(variables.written_elsewhere(solver, statement.scope, name, query))
            return union(*found)
        if store.kind == stores.SORT and exact:
            unordered = containers.items_of(parts[-1])
            earlier = unordered and variable.asking(unordered.under(*store.steps))
            return earlier.before(statement) if earlier else NOTHING
        if store.kind == stores.ADD and store.value and _is_block(store, at, parts[0]):
            if messages.has_breakpoint(store.value, at):
                variable = variable.asking(query.flagged(q.COVERED))
            elif hits and messages.has_breakpoint(cst.Name(name), at):
                found.pop()
    return union(*found, variable.before(statement))


def _edited_under_another_name(at: At, name: str, query: Query) -> Hits:
    solver, statement = at.solver, at.statement
    alias, edits = write_targets.edits_through(solver, statement, name)
    steps = stores.part_named(solver, statement, alias) if edits else ()
    parts = _narrowed(query, steps)
    if not edits or len(parts) <= len(steps) or not query.volatile:
        return NOTHING
    # Within one round of a loop, what is added to its item has no order from that loop.
    part = parts[-1].without(volatility.ORDERS) if statement.keyword == "for" else parts[-1]
    variable = variables.Variable(solver, statement.scope, alias, part, at.frame)
    found = []
    for edit in edits:
        for store in stores.stores_of(solver, edit).get(alias, ()):
            found.append(_stored(store, _narrowed(part, store.steps), variable, at.moved(edit)))
    return union(*found)


def _is_block(store: Store, at: At, query: Query) -> bool:
    appended = store.key is None and store.steps in ((), (q.EACH,))
    is_text = isinstance(store.value, cst.BaseString)
    return appended and not is_text and messages.counts_breakpoints(at, query)


def _narrowed(query: Query, steps: tuple[str, ...]) -> list[Query]:
    """The query at each level down `steps`, as far as it goes that way."""
    parts = [query]
    for step in steps:
        # An appended item is the first one only by chance; a loop may make it so.
        inner = parts[-1].into(step) if (parts[-1].head, step) != ("[0]", q.EACH) else None
        if inner is None:
            break
        parts.append(inner)
    return parts


@fact
def _hooks_for(solver: Solver, kinds: frozenset[str]) -> list[Hooks]:
    return [own for kind in sorted(kinds) if (own := solver.hooks[kind]).store or own.fill]


def _stored(store: Store, parts: list[Query], variable: Variable, at: At) -> Hits:
    depth = len(store.steps)
    part = parts[depth] if len(parts) > depth else None
    hooks = _hooks_for(at.solver, variable.query.kinds)
    found = [own.store(store, variable, at, part) for own in hooks if own.store and part]
    if store.kind == stores.PASS and part:
        return union(*found, calls.changed_by(store, at, part))
    if store.kind in (stores.PASS, stores.SORT, stores.REMOVE):
        return union(*found)
    if part:
        if store.annotation and (declared := typed.declared(store.annotation, at, part)):
            return declared
        hits = at.trace(store.value, part.under(*store.unpacked))
        if hits and (origin := _same_key_of(store)):
            whole, keys = parts[-2], _listed_keys(store, at)
            if whole.head.isidentifier():
                hits = at.trace(origin, whole) if not keys or whole.head in keys else NOTHING
            elif keys:
                hits = union(*[at.trace(origin, part.under(key)) for key in keys])
        found += [hits, guards(store.value, at, part)]
    adds_item = bool(depth) and store.steps[-1] in (q.EACH, q.ANY)
    filled = parts[depth - 1] if adds_item and len(parts) >= depth else None
    if filled and store.steps[-1] == q.ANY:
        found.append(at.trace(store.key, stores.key_query(filled)))
        filled = None if filled.flags & q.KEYS_SORTED else filled
    if not adds_item and (store.kind == stores.ADD or _extends_itself(variable.name, store, at)):
        filled = part
    if filled and store.kind != stores.MERGE and (order := filled.sequence()):
        found += [
            _filling_order(variable, at, order, store.steps == (q.ANY,)),
            _order_of_calls(variable, at, order),
            *[own.fill(variable, at, order) for own in hooks if own.fill],
        ]
    verb = "assigned" if store.kind == stores.ASSIGN else "added"
    target = ".".join([variable.name, *(s for s in store.steps[:1] if s.isidentifier())])
    return at.step(union(*found), None, f"it is {verb} to `{target}`")


def fills_shared_collection(variable: Variable, at: At, order: Query) -> bool:
    """Whether a statement adds to the end of a collection that outlives the call."""
    scope = at.statement.scope
    is_own_field = variable.name == "self" and scope.name not in CONSTRUCTORS
    if order.head != q.ORDER or scope.keyword != "def":
        return False
    is_indexed = re.match(r"[\w.]+\[(i|idx|index)\]", at.statement.code)
    return (is_own_field or not variable.writers.local) and not is_indexed


def _order_of_calls(variable: Variable, at: At, order: Query) -> Hits:
    """Trace the loops around a function's calls, which order a collection that outlives them."""
    farther, scope = order.without(volatility.CONTENTS).spread(1), at.statement.scope
    if not farther or not fills_shared_collection(variable, at, order):
        return NOTHING
    note = f"{scope.name}() is called in that order"
    sites = callers.few_callers(at.solver, scope)
    return union(*[call.at.step(loops(call.at, farther, []), call.node, note) for call in sites])


def _same_key_of(store: Store) -> cst.BaseExpression | None:
    """Return `other`, for a statement `copy[key] = other[key]`."""
    match store.key, store.value:
        case cst.Name(key), cst.Subscript(other, [cst.SubscriptElement(cst.Index(cst.Name(same)))]):
            return other if key == same and store.kind == stores.ASSIGN else None
    return None


def _listed_keys(store: Store, at: At) -> list[str]:
    """Return the keys, for a loop `for key in ("a", "b"): copy[key] = ...`."""
    for outer in at.statement.ancestors():
        loop = at.solver.syntax.tree(outer) if outer.keyword == "for" else None
        if isinstance(loop, cst.For) and store.key and loop.target.deep_equals(store.key):
            keys = [literal(item.value) for item in getattr(loop.iter, "elements", ())]
            return [key for key in keys if key] if all(keys) else []
    return []


def _extends_itself(name: str, store: Store, at: At) -> bool:
    """`text = text + more`"""
    node = store.value
    while isinstance(node, cst.BinaryOperation):
        node = node.left
    return node is not store.value and node is not None and stores.target_of(node)[0] == name


def _filling_order(variable: Variable, at: At, order: Query, indexed: bool) -> Hits:
    solver, name = at.solver, variable.name
    if not any(outer.keyword == "for" for outer in at.statement.ancestors()):
        return NOTHING
    resets = [
        writer.start
        for writer in variable.writers.statements
        if writer is not at.statement
        and name in write_targets.targets_of(solver, writer).bound
        and writer.code.partition("=")[0].rstrip()[-1:] not in "+|"
    ]
    hits = loops(at, order, resets)
    kinds = variable.asking(q.IDENTITY).before(at.statement) if hits else NOTHING
    unordered = ("int", "set", "list") if indexed else ("int", "set")  # `results[i] = ...`
    if any(Named("builtin", kind) in kinds for kind in unordered):
        return loops(at, order.without(volatility.ORDERS), resets)
    return hits


def loops(at: At, order: Query, resets: list[int]) -> Hits:
    """The order of each loop around `at`, up to one that starts the value afresh."""
    found = []
    for outer in at.statement.ancestors():
        if outer.keyword == "for":
            if outer.holds_any(resets):
                break
            if isinstance(loop := at.solver.syntax.tree(outer), cst.For):
                inner = at.moved(outer)
                found.append(inner.step(inner.trace(loop.iter, order), None, "a loop runs over it"))
    return union(*found)


def guards(value: cst.BaseExpression | None, at: At, query: Query) -> Hits:
    """The conditions that decide whether fixed words are used: `if dirty: line += " (dirty)"`."""
    clause = at.statement.parent
    if clause.keyword not in ("if", "elif", "else") or not (tested := query.tested()):
        return NOTHING
    chooses = stores.is_fixed_text(value) or (isinstance(value, cst.Name) and value.value == "True")
    if not chooses:
        return NOTHING
    found, is_far_and_long = [], clause.scope.size > _LONG and query.reach < q.REACH
    for header in clause.clauses():
        # A long builder's conditions are nearly all settings.
        is_setting = is_far_and_long and not at.solver.models.tells_status(header.code)
        if header.start <= clause.start and header.keyword in ("if", "elif") and not is_setting:
            inner = at.moved(header)
            hits = inner.trace(getattr(at.solver.syntax.tree(header), "test", None), tested)
            found.append(inner.step(hits, None, "it decides which words are used"))
    return union(*found)
