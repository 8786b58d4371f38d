"""Calls that look something up for the newest user turn."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.pg007_newest_turn import turns
from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import dotted, walk
from pytest_prefixguard.lint.taint import call_graph, sources, stores, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Defined, Hits, Source, Trace
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At
from pytest_prefixguard.lint.taint.stores import Store
from pytest_prefixguard.lint.taint.variables import Variable

_HISTORY = re.compile(
    r"(?i)history|conversation|dialog|chat_ctx|\*\s*[\w.]*messages\b|\+\s*[\w.]*messages\b"
    r"|extend\(\s*[\w.]*messages|\.messages\b(?!\.(create|stream|parse))|\[.messages.\]"
    r"|\b(in|deepcopy\(|list\()\s*messages\b|\bmessages\s*\[-"
)
_NO_LOOKUP = re.compile(
    r"(^|\.)_?(format|render|parse|clean|strip|to|str|create|make)_\w*$|^re\."
    r"|_(tool|function|definitions|window|index|cache|bot|config|user)$"
)
_JOINS_MESSAGES = re.compile(r"[})]\s*(\]\s*\+|,\s*\*)\s*\w")
_MOST_FUNCTIONS = 8


def called(node: cst.Call, at: At, query: Query) -> Hits:
    if not node.args or q.TEST in query.path or q.CALL in query.path:
        return NOTHING
    call = call_graph.call_of(node, at)
    callee = dotted(call.func).replace("()", "").lower()
    if _NO_LOOKUP.search(callee):
        return NOTHING
    if at.solver.models.looks_up(callee):
        is_chosen = any(turns.is_newest(arg.value, at) for arg in call.args)
    else:
        is_text = query.path in ((), (q.EACH,)) and not callee.endswith(".format")
        is_chosen = is_text and any(_is_the_turn(arg.value, at, query) for arg in call.args)
        # The project's own function is read instead.
        is_chosen = is_chosen and not any(isinstance(h, Defined) for h in call_graph.callees(call))
    return sources.found(volatility.TURN, node, at, query) if is_chosen else NOTHING


def variable(node: cst.Name, at: At, query: Query) -> Hits:
    is_turn = not query.path and _is_the_turn(node, at, query)
    return sources.found(volatility.TURN, node, at, query) if is_turn else NOTHING


def _is_the_turn(node: cst.BaseExpression, at: At, query: Query) -> bool:
    """By its use alone, and outside the message that is made of it."""
    if not isinstance(node, cst.Name) or query.role != q.TEXT or query.reach < q.REACH - 1:
        return False
    scope, name = at.statement.scope, node.value
    return (
        name in scope.parameters
        and name not in at.names
        and turns.continues_a_history(at.solver, scope, name)
        and not turns.is_sent_by(at.solver, at.statement, node)
    )


def filtered(node: cst.ListComp | cst.GeneratorExp, at: At, query: Query) -> Hits:
    """`[skill for skill in skills if skill.name in message]`"""
    tests = [each.test for each in node.for_in.ifs]
    is_chosen = query.sequence() and any(_seeks_a_word(test, at) for test in tests)
    return sources.found(volatility.TURN, node, at, query) if is_chosen else NOTHING


def guarded(store: Store, variable: Variable, at: At, part: Query) -> Hits:
    """`if "refund" in message: prompt += REFUNDS`"""
    header = at.statement.parent
    if (
        store.kind != stores.ADD
        or header.keyword not in ("if", "elif")
        or " in " not in header.code
    ):
        return NOTHING
    test, at = getattr(at.solver.syntax.tree(header), "test", None), at.moved(header)
    is_chosen = test and _seeks_a_word(test, at)
    return sources.found(volatility.TURN, test, at, part) if is_chosen else NOTHING


def _seeks_a_word(test: cst.BaseExpression, at: At) -> bool:
    return any(
        isinstance(node, cst.ComparisonTarget)
        and isinstance(node.operator, cst.In)
        and turns.is_newest_text(node.comparator, at)
        for node in walk(test)
    )


def doubt(source: Source, trace: Trace, sink: Sink) -> str:
    """In a single request, the result stands ahead of nothing that could have been cached."""
    statement = sink.at.statement
    if sink.kind == "prompt" and requests.has_no_history(sink.at.solver, statement, sink.value):
        return "the request has no history"
    scopes = {source.statement.scope, statement.scope, *(s.statement.scope for s in trace)}
    if len(scopes) > _MOST_FUNCTIONS:
        return "on so long a way, it may have been taken for another value"
    if _JOINS_MESSAGES.search(statement.code):
        return ""
    for scope in scopes:
        code = scope.file.masked[scope.start : scope.stop]
        has_key = re.search(r"""\[["']messages["']\]""", scope.file.text[scope.start : scope.stop])
        if has_key or _HISTORY.search(code) or ("messages" in scope.parameters):
            return ""
    return "no history is seen behind it"
