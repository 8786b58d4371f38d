"""Counters, flags and collections that a loop carries from one request to the next."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pytest_prefixguard.lint.rules.pg006_live_state import conversation
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, integer, walk
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint import sources, stores, variables, volatility
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_COUNTERS = ("range()", "count()", "itertools.count()")
_IS_MESSAGE = re.compile(r"""\brole\b|Message\w* *\(""")
_HISTORY = re.compile("(?i)messages|msgs|history|conversation|dialog|contents")


def read(node: cst.Name, at: At, query: Query) -> Hits:
    """A variable that is read in a loop, and changed for the loop's next request."""
    if query.head not in ("", q.EACH, q.ANY, q.SIZE, q.ORDER) or node.value in at.names:
        return NOTHING
    hits = _first(_changes(at.solver, at.statement, node.value), at, query)
    return at.step(hits, node, "the loop's next request reads it")


def choosing(nodes: Iterable[cst.CSTNode], at: At, query: Query) -> Hits:
    """Conditions or arguments that choose the value: flags, and sets of names."""
    if not conversation.loops_around(at.statement):
        return NOTHING
    names = dict.fromkeys(n.value for node in nodes for n in walk(node) if type(n) is cst.Name)
    found = [_first(_switches(at.solver, at.statement, name, True), at, query) for name in names]
    return at.step(union(*found), None, "it decides what is sent")


def _first(changes: list[Statement], at: At, query: Query) -> Hits:
    return (
        sources.found(volatility.STATE, None, at.moved(changes[0]), query) if changes else NOTHING
    )


@fact
def _changes(solver: Solver, reader: Statement, name: str) -> list[Statement]:
    loops = conversation.loops_around(reader)
    if not loops or name == "self" or _HISTORY.search(name):
        return []
    writers = variables.writers(solver, reader.scope, name, "").statements
    for loop in loops:
        inside = [s for s in writers if loop.start <= s.start < loop.stop]
        if found := [s for s in inside if _advances(solver, s, name, loop)]:
            # A value that each round starts afresh carries nothing over.
            fresh = any(_starts(solver, s, name) for s in inside if s.start < reader.start)
            if not fresh and conversation.sends_requests(solver, loop):
                return found
    return []


def _advances(solver: Solver, statement: Statement, name: str, loop: Statement) -> bool:
    for store in stores.stores_of(solver, statement).get(name, ()):
        if statement is loop:
            return store.value is not None and dotted(store.value) in _COUNTERS
        adds = store.kind in (stores.ADD, stores.MERGE, stores.COUNT) and not store.annotation
        if adds or _is_sum(store.value, name):
            if integer(store.value) is not None or _counts(store.value, name):
                return True
            # Without a history, the loop works through a batch and gathers its results.
            return conversation.has_history(loop.scope) and not _IS_MESSAGE.search(statement.text)
        if store.kind == stores.ASSIGN and not store.steps:
            return is_flag(store.value)
    return False


def _starts(solver: Solver, statement: Statement, name: str) -> bool:
    return any(
        store.kind == stores.ASSIGN
        and not (store.steps or _is_sum(store.value, name))
        and not (statement.keyword == "for" and store.value and dotted(store.value) in _COUNTERS)
        for store in stores.stores_of(solver, statement).get(name, ())
    )


def is_flag(value: cst.BaseExpression | None) -> bool:
    return isinstance(value, cst.Name) and value.value in ("True", "False")


def _is_sum(value: cst.BaseExpression | None, name: str) -> bool:
    return isinstance(value, cst.BinaryOperation) and dotted(value.left) == name


def _counts(value: cst.BaseExpression | None, name: str) -> bool:
    return _is_sum(value, name) and integer(getattr(value, "right", None)) is not None


def _switches(solver: Solver, reader: Statement, name: str, indirect: bool) -> list[Statement]:
    """A counter is no switch: `if step == last` changes only the last request."""
    found = [
        statement
        for statement in _changes(solver, reader, name)
        for store in stores.stores_of(solver, statement)[name]
        if is_flag(store.value) or re.search(r"\.(add|update) *\(|\|=", statement.code)
    ]
    if found or not indirect:
        return found
    # `cite = searched or always`
    loop = conversation.loops_around(reader)[-1]
    for writer in variables.writers(solver, reader.scope, name, "").statements:
        if loop.start < writer.start < reader.start and not re.search(r"\w *\(", writer.code):
            for word in dict.fromkeys(re.findall(r"\w+", writer.code.partition("=")[2])):
                found += _switches(solver, writer, word, False)
    return found
