"""Values that are live state by their usual names, where their origin cannot be seen."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.pg006_live_state import conversation, loops
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal
from pytest_prefixguard.lint.taint import (
    callers,
    graph_state,
    parameters,
    sources,
    stores,
    variables,
    volatility,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Source
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import CONSTRUCTORS, At, Solver

_LIVE = frozenset({volatility.STATE, volatility.TURN})
# LangGraph, ADK and Streamlit; Pydantic AI; the OpenAI Agents SDK
_STATE = re.compile(r"\b(state|session_state)$|\.deps$|^(?!self)\w+\.context$")
_NAMES_AN_ACTION = re.compile(
    r"_?(read|write|get|set|list|add|update|clear|use|enable|include|has|max|num|n)_"
)


def variable(node: cst.Name, at: At, query: Query) -> Hits:
    """A local variable is followed instead: its name adds nothing to where its value is from."""
    name = node.value
    if (
        name in at.statement.scope.parameters
        and _may_stand_in(name, at, query)
        and not _is_fixed_parameter(name, at, query)
        and not any(has_source(variables.read(name, at, part), at) for part in _parts(query))
    ):
        return sources.found(volatility.STATE, node, at, query)
    return loops.read(node, at, query)


def attribute(node: cst.Attribute, at: At, query: Query) -> Hits:
    name = node.attr.value
    if _may_stand_in(name, at, query) and _is_fixed_field(node, at):
        return NOTHING
    return _part(node, node.value, name, at, query)


def subscript(node: cst.Subscript, at: At, query: Query) -> Hits:
    index = node.slice[0].slice
    is_key = isinstance(index, cst.Index)
    return keyed(node, node.value, index.value, at, query) if is_key else NOTHING  # type: ignore[union-attr]


def keyed(
    node: cst.CSTNode, holder: cst.BaseExpression, key: cst.BaseExpression, at: At, query: Query
) -> Hits:
    return _part(node, holder, stores.key_step(key), at, query)


def _part(node: cst.CSTNode, holder: cst.BaseExpression, name: str, at: At, query: Query) -> Hits:
    if _may_stand_in(name, at, query):
        is_live = not has_source(at.trace(holder, query.under(name)), at)
    elif isinstance(node, cst.Attribute) and query.head.isidentifier():
        is_live = False  # `state.agent.tools`: an object that is kept there, not the state's value
    else:
        is_live = _is_state(holder) and _is_updated(name, at, query)
    return sources.found(volatility.STATE, node, at, query) if is_live else NOTHING


def _is_state(holder: cst.BaseExpression) -> bool:
    if isinstance(holder, cst.BooleanOperation):  # `(state or {})`
        holder = holder.left
    return bool(_STATE.search(dotted(holder)))


def _is_updated(key: str, at: At, query: Query) -> bool:
    """Whether a tool, or code that follows a request, writes this key of a framework's state."""
    if not key.isidentifier() or re.search("message|summar", key) or query.head in (q.TEST, q.CALL):
        return False
    solver, scope = at.solver, at.statement.scope
    has_history = re.search(r"\bmessages\b|\brequest\b", scope.file.text[scope.start : scope.stop])
    return any(
        conversation.is_tool(solver, write.statement.scope)
        or (has_history and _recurs(solver, write.statement, key))
        for write in graph_state.writes(solver, at.statement.file, key)
    )


def _recurs(solver: Solver, write: Statement, key: str) -> bool:
    """A node may run once, before the conversation. One that builds on the old value runs again."""
    if write.keyword != "return":
        return conversation.runs_in_conversation(solver, write, 1)
    builds_on_itself = re.search(rf"state\W+(get\W+)?{key}\b[^+\n]*\+", write.text)
    return bool(builds_on_itself) or conversation.is_between_requests(solver, write.scope)


def _parts(query: Query) -> list[Query]:
    """A loop that prints a field of each item also depends on which items there are."""
    return [query, query.text(q.ORDER)] if query.head == q.EACH else [query]


def has_source(hits: Hits, at: At) -> bool:
    """Whether the search has come upon more than another name: a write, or a call that reads."""
    return any(
        not isinstance(source.node, cst.CSTNode)
        or (isinstance(source.node, cst.Call) and not dotted(source.node).endswith(".get()"))
        for source in live_sources(hits, at)
    )


def live_sources(hits: Hits, at: At) -> list[Source]:
    closed = parameters.close(at.solver, hits)
    return [h for h in closed if isinstance(h, Source) and h.kind in _LIVE and not h.doubt]


def _may_stand_in(name: str, at: At, query: Query) -> bool:
    if not at.solver.models.is_state(name) or "cache" in name or name.isupper():
        return False
    if _NAMES_AN_ACTION.match(name):
        return False
    if query.flags & q.DEFINITION and "memor" in name.lower():  # stores that each offer a tool
        return False
    return query.reach > 0 and not query.head.isidentifier() and q.TEST not in query.path


def _is_fixed_parameter(name: str, at: At, query: Query) -> bool:
    scope = at.statement.scope
    frames = callers.passing(at.solver, scope, name, query._replace(reach=q.REACH))
    given = [parameters.argument_for(frame, scope.parameters[name]) for frame, _ in frames]
    return bool(given) and all(map(_is_constant, given))


def _is_fixed_field(node: cst.Attribute, at: At) -> bool:
    """A field that its constructor fills with constants, and that nothing else writes."""
    name, owner = node.attr.value, at.statement.scope.owner
    if not owner or dotted(node.value) != "self" or at.solver.project.words.setters(name):
        return False
    written = [
        (statement.scope.name in CONSTRUCTORS, store.value)
        for statement, _ in owner.uses(name, ANYHOW)
        for store in stores.stores_of(at.solver, statement).get("self", ())
        if store.steps[:1] == (name,)
    ]
    return bool(written) and all(is_first and _is_constant(value) for is_first, value in written)


def _is_constant(node: cst.BaseExpression | None) -> bool:
    if isinstance(node, cst.List | cst.Tuple):
        return bool(node.elements) and all(_is_constant(e.value) for e in node.elements)
    return node is not None and (literal(node) is not None or dotted(node).isupper())
