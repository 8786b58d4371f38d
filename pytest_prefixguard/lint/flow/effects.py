"""The value of a variable just after a statement that writes it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import libcst as cst

from pytest_prefixguard.lint.flow import (
    calls,
    containers,
    history,
    messages,
    modules,
    objects,
    parameters,
    state,
    stores,
    typed,
    variables,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Named, union
from pytest_prefixguard.lint.flow.stores import Store
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.project import imports
from pytest_prefixguard.lint.index.syntax import literal

if TYPE_CHECKING:
    from pytest_prefixguard.lint.flow.variables import Variable

_LONG = 40  # logical lines


def apply(statement: Statement, variable: Variable) -> Hits:
    flow, name, want = variable.flow, variable.name, variable.want
    at = At(flow, statement, variable.frame)
    if isinstance(statement, Scope):
        return objects.definition(flow, statement, want)
    if statement.keyword in ("import", "from"):
        return modules.imported(at, imports(statement)[name], want)
    names_a_part = stores.targets_of(flow, statement).holder == name
    found = [_edited_under_another_name(at, name, want)] if names_a_part else []
    for store in stores.stores_of(flow, statement).get(name, ()):
        parts = _narrowed(want, store.steps)
        hits = _stored(store, parts, variable, at)
        found.append(hits)
        if len(parts) <= len(store.steps):
            continue
        exact = want.path[: len(store.steps)] == store.steps and w.ANY not in store.steps
        if store.kind == stores.ASSIGN and exact:
            if not store.steps:
                found.append(variables.written_elsewhere(flow, statement.scope, name, want))
            return union(*found)
        if store.kind == stores.SORT and exact:
            unordered = containers.items_of(parts[-1])
            earlier = unordered and variable.wanting(unordered.under(*store.steps))
            return earlier.before(statement) if earlier else NOTHING
        if store.kind == stores.ADD and store.value and _is_block(store, at, parts[0]):
            if messages.has_breakpoint(store.value, at):
                variable = variable.wanting(want.flagged(w.COVERED))
            elif hits and messages.has_breakpoint(cst.Name(name), at):
                found.pop()
    return union(*found, variable.before(statement))


def _edited_under_another_name(at: At, name: str, want: Want) -> Hits:
    flow, statement = at.flow, at.statement
    alias, edits = stores.edits_through(flow, statement, name)
    steps = stores.part_named(flow, statement, alias) if edits else ()
    parts = _narrowed(want, steps)
    if not edits or len(parts) <= len(steps) or not want.volatile:
        return NOTHING
    # Within one round of a loop, what is added to its item has no order from that loop.
    part = parts[-1].without(w.ORDER_CODES) if statement.keyword == "for" else parts[-1]
    variable = variables.Variable(flow, statement.scope, alias, part, at.frame)
    found = []
    for edit in edits:
        for store in stores.stores_of(flow, edit).get(alias, ()):
            found.append(_stored(store, _narrowed(part, store.steps), variable, at.moved(edit)))
    return union(*found)


def _is_block(store: Store, at: At, want: Want) -> bool:
    appended = store.key is None and store.steps in ((), (w.EACH,))
    is_text = isinstance(store.value, cst.BaseString)
    return appended and not is_text and messages.counts_breakpoints(at, want)


def _narrowed(want: Want, steps: tuple[str, ...]) -> list[Want]:
    """The want at each level down `steps`, as far as it goes that way."""
    parts = [want]
    for step in steps:
        # An appended item is the first one only by chance; a loop may make it so.
        inner = parts[-1].into(step) if (parts[-1].head, step) != ("[0]", w.EACH) else None
        if inner is None:
            break
        parts.append(inner)
    return parts


def _stored(store: Store, parts: list[Want], variable: Variable, at: At) -> Hits:
    depth = len(store.steps)
    part = parts[depth] if len(parts) > depth else None
    if store.kind == stores.PASS:
        return calls.changed_by(store, at, part) if part else NOTHING
    if store.kind in (stores.SORT, stores.REMOVE):
        return history.eviction(store.value, at, part) if store.kind == stores.REMOVE else NOTHING
    found = []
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
        found += [hits, guards(store.value, at, part), state.changed(store, variable, at, part)]
    adds_item = bool(depth) and store.steps[-1] in (w.EACH, w.ANY)
    filled = parts[depth - 1] if adds_item and len(parts) >= depth else None
    if filled and store.steps[-1] == w.ANY:
        found.append(at.trace(store.key, stores.key_want(filled)))
        filled = None if filled.flags & w.KEYS_SORTED else filled
    if not adds_item and (store.kind == stores.ADD or _extends_itself(variable.name, store, at)):
        filled = part
    if filled and store.kind != stores.MERGE and (order := filled.sequence()):
        found += [
            _filling_order(variable, at, order, store.steps == (w.ANY,)),
            state.shared_order(variable, at, order),
        ]
    verb = "assigned" if store.kind == stores.ASSIGN else "added"
    target = ".".join([variable.name, *(s for s in store.steps[:1] if s.isidentifier())])
    return at.step(union(*found), None, f"it is {verb} to `{target}`")


def _same_key_of(store: Store) -> cst.BaseExpression | None:
    """`other`, of `copy[key] = other[key]`."""
    match store.key, store.value:
        case cst.Name(key), cst.Subscript(other, [cst.SubscriptElement(cst.Index(cst.Name(same)))]):
            return other if key == same and store.kind == stores.ASSIGN else None
    return None


def _listed_keys(store: Store, at: At) -> list[str]:
    """Of `for key in ("a", "b"): copy[key] = ...`, those keys."""
    for outer in at.statement.ancestors():
        loop = at.flow.syntax.tree(outer) if outer.keyword == "for" else None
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


def _filling_order(variable: Variable, at: At, order: Want, indexed: bool) -> Hits:
    flow, name = at.flow, variable.name
    if not any(outer.keyword == "for" for outer in at.statement.ancestors()):
        return NOTHING
    resets = [
        writer.start
        for writer in variable.writers.statements
        if writer is not at.statement
        and name in stores.targets_of(flow, writer).bound
        and writer.code.partition("=")[0].rstrip()[-1:] not in "+|"
    ]
    if indexed and order.role == w.HISTORY:  # `messages[i] = ...` drops no message
        return NOTHING
    hits = loops(at, order, resets)
    kinds = variable.wanting(w.IDENTITY).before(at.statement) if hits else NOTHING
    unordered = ("int", "set", "list") if indexed else ("int", "set")  # `results[i] = ...`
    if any(Named("builtin", kind) in kinds for kind in unordered):
        return loops(at, order.without(w.ORDER_CODES), resets)
    return hits


def loops(at: At, order: Want, resets: list[int]) -> Hits:
    """The order of each loop around `at`, up to one that starts the value afresh."""
    found = []
    for outer in at.statement.ancestors():
        if outer.keyword == "for":
            if outer.holds_any(resets):
                break
            if isinstance(loop := at.flow.syntax.tree(outer), cst.For):
                inner = at.moved(outer)
                found.append(inner.step(inner.trace(loop.iter, order), None, "a loop runs over it"))
    return union(*found)


def guards(value: cst.BaseExpression | None, at: At, want: Want) -> Hits:
    """The conditions that decide whether fixed words are used: `if dirty: line += " (dirty)"`."""
    clause = at.statement.parent
    if clause.keyword not in ("if", "elif", "else") or not (tested := want.tested()):
        return NOTHING
    chooses = stores.is_fixed_text(value) or (isinstance(value, cst.Name) and value.value == "True")
    if not chooses:
        return NOTHING
    found = []
    for header in clause.clauses():
        # A long builder's conditions are nearly all settings.
        is_setting = clause.scope.size > _LONG and not parameters.STATUS.search(header.code)
        if header.start <= clause.start and header.keyword in ("if", "elif") and not is_setting:
            inner = at.moved(header)
            hits = inner.trace(getattr(at.flow.syntax.tree(header), "test", None), tested)
            found.append(inner.step(hits, None, "it decides which words are used"))
    return union(*found)
