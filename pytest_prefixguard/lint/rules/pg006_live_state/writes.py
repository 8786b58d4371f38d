"""Writes that change a value as a conversation goes on: counters, and what tools write."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, integer
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint import sources, stores, volatility
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import CONSTRUCTORS, At
from pytest_prefixguard.lint.taint.stores import Store

if TYPE_CHECKING:
    from pytest_prefixguard.lint.taint.variables import Variable

_MODEL_CALL = re.compile(r"\.(create|stream|converse|generate_content)\(|\bcompletion\(")


def changed(store: Store, variable: Variable, at: At, part: Query) -> Hits:
    """A counter, or a write by a tool: either changes as the conversation goes on."""
    if volatility.STATE not in part.kinds or part.path or part.reach < q.REACH - 1:
        return NOTHING
    if store.kind in (stores.PASS, stores.SORT, stores.REMOVE):
        return NOTHING
    statement, scope = at.statement, at.statement.scope
    outlives = scope.keyword == "def" and scope.name not in CONSTRUCTORS
    outlives = outlives and (
        not variable.writers.local or (variable.name == "self" and bool(store.steps))
    )
    counts = store.kind in (stores.ADD, stores.COUNT) and integer(store.value) is not None
    counts = counts and q.EACH not in store.steps
    if statement.keyword == "for":
        counts = dotted(store.value) == "range()" if store.value else False
    if counts and ((outlives and not _numbers_lines(statement)) or _drives_requests(statement)):
        return sources.found(volatility.STATE, None, at, part)
    by_tool = outlives and scope.decorated("tool|function_tool|tool_plain|kernel_function")
    return sources.found(volatility.STATE, None, at, part) if by_tool else NOTHING


def _numbers_lines(statement: Statement) -> bool:
    """A counter that numbers the lines of one prompt is advanced in a loop."""
    return any(outer.keyword == "for" for outer in statement.ancestors())


def _drives_requests(statement: Statement) -> bool:
    loops = [statement] if statement.keyword == "for" else list(statement.ancestors())
    loop = next((s for s in loops if s.keyword in ("for", "while")), None)
    return bool(loop and _MODEL_CALL.search(statement.file.masked, loop.end, loop.stop))
