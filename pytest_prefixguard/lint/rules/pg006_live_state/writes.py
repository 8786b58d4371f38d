"""Fields and shared variables that are written as a conversation goes on."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pytest_prefixguard.lint.rules.pg006_live_state import choices, conversation
from pytest_prefixguard.lint.syntax import nodes as cst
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

# The history, a cache or the prompt itself: the flow into those is followed instead. A summary
# changes only when the history is cut anyway.
_NO_STATE = re.compile("(?i)message|msgs|history|conversation|dialog|summar|cache|prompt|content")


def changed(store: Store, variable: Variable, at: At, part: Query) -> Hits:
    if part.path not in ((), (q.EACH,)) or store.kind in (stores.PASS, stores.SORT):
        return NOTHING
    statement, scope = at.statement, at.statement.scope
    if scope.keyword != "def" or scope.name in CONSTRUCTORS or store.value is None:
        return NOTHING
    if variable.writers.local and not (variable.name == "self" and store.steps):
        return choices.guarded(at, part) if store.kind == stores.ADD else NOTHING
    if not part.reach or _NO_STATE.search(" ".join((variable.name, *store.steps))):
        return NOTHING
    counts = store.kind in (stores.ADD, stores.COUNT) and integer(store.value) is not None
    if counts and q.EACH not in store.steps:
        is_live = part.reach >= q.REACH - 1 and not _numbers_lines(statement)
    elif store.kind == stores.ASSIGN and store.steps[-1:] != (q.ANY,):
        is_live = _is_assigned_live(store.value, at, part)
    else:
        calls = 0 if part.flags & q.DEFINITION and store.kind != stores.MERGE else 2
        is_live = conversation.runs_in_conversation(at.solver, statement, calls)
        is_live = is_live or (not calls and conversation.is_a_step(at.solver, statement))
    return sources.found(volatility.STATE, None, at, part) if is_live else NOTHING


def _is_assigned_live(value: cst.BaseExpression, at: At, part: Query) -> bool:
    """Many assignments only set an object up again, as after a lost connection."""
    name, scope = dotted(value), at.statement.scope
    if name == "None":
        return False
    builds_an_object = isinstance(value, cst.Call) and name.rpartition(".")[2][:1].isupper()
    if builds_an_object or part.flags & q.DEFINITION:
        # A tool class whose `__call__` sets its own name is a decorator, which runs once.
        return scope.name != "__call__" and conversation.is_tool(at.solver, scope)
    return conversation.runs_in_conversation(at.solver, at.statement, 1)


def _numbers_lines(statement: Statement) -> bool:
    """A counter that numbers the lines of one prompt is advanced in a loop."""
    return any(outer.keyword == "for" for outer in statement.ancestors())
