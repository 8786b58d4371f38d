"""Live state that is not printed, but chooses the words or the tools that are sent."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.pg006_live_state import conversation, loops
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import walk
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint import sources, volatility
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, union
from pytest_prefixguard.lint.taint.containers import Comprehension
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_LIVE = frozenset({volatility.STATE, volatility.TURN})
_SWITCHED = Usage("self.", r"\s*=\s*(?:True|False|not)\b")
_FIELD = re.compile(r"\bself\.(\w+)\b(?![.(\[])")
_NOTE = "it decides what is sent"


def conditional(node: cst.IfExp, at: At, query: Query) -> Hits:
    if query.path:
        return NOTHING
    fields = [node.test.attr.value] if isinstance(node.test, cst.Attribute) else []
    return union(loops.choosing([node.test], at, query), _flags(fields, at, query))


def filtered(node: Comprehension, at: At, query: Query) -> Hits:
    """`[tool for tool in tools if tool.name in unlocked]`"""
    tests = [each.test for each in node.for_in.ifs]
    if not tests or not query.sequence():
        return NOTHING
    return loops.choosing(tests, at, query) or _members(tests, at, query)


def guarded(at: At, query: Query) -> Hits:
    """`if searched: prompt += CITE`"""
    header = at.statement.parent
    if header.keyword not in ("if", "elif"):
        return NOTHING
    at = at.moved(header)
    hits = _flags(_FIELD.findall(header.code), at, query)
    if conversation.loops_around(header):
        test = getattr(at.solver.syntax.tree(header), "test", None)
        return union(hits, loops.choosing([test], at, query)) if test else hits
    return hits


def _members(tests: list[cst.BaseExpression], at: At, query: Query) -> Hits:
    """Only for tools: other collections are mostly filtered by what they have shown already."""
    if not query.flags & q.DEFINITION:
        return NOTHING
    sets = [
        node.comparator
        for test in tests
        for node in walk(test)
        if isinstance(node, cst.ComparisonTarget) and isinstance(node.operator, cst.In | cst.NotIn)
    ]
    return at.step(at.trace_all(sets, query.text(kinds=_LIVE)), None, _NOTE)


def _flags(fields: list[str], at: At, query: Query) -> Hits:
    owner = at.statement.scope.owner
    if not owner or query.reach < q.REACH - 1:
        return NOTHING
    switches = [_switch(at.solver, owner, field) for field in fields]
    found = [sources.found(volatility.STATE, None, at.moved(s), query) for s in switches if s]
    return at.step(union(*found), None, _NOTE)


@fact
def _switch(solver: Solver, owner: Scope, field: str) -> Statement | None:
    """Where a conversation turns a flag of the object on or off."""
    written = (statement for statement, _ in owner.uses(field, _SWITCHED))
    return next((s for s in written if conversation.runs_in_conversation(solver, s)), None)
