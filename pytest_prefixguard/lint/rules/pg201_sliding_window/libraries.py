"""Windows that a library or a database cuts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.rules.history import room
from pytest_prefixguard.lint.rules.history.listed import keywords_of, listed_calls
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    definitions,
    functions_called,
    number,
    origins,
    path_of,
    receiver,
    slice_of,
    tree_of,
)
from pytest_prefixguard.lint.rules.pg201_sliding_window.cuts import Cut
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.solver import Solver

MARKS = [
    re.compile(pattern)
    for pattern in (
        rb"DESC\b",
        rb"desc\s+limit",
        rb"\.\s*(?:limit|order_by|lrange|ltrim|history|truncate)\s*\(",
        rb"trigger\s*=",
        rb"num_(?:history|invocations)",
    )
]
_NEWEST_ROWS = re.compile(r"(?is)select\b.*\border\s+by\s+[\w.\"]+\s+desc\b[^()]*\blimit\s+(?!1\b)")
# Options of agno and ADK that replay only the newest turns.
_OPTIONS = frozenset(
    "num_history_runs num_history_messages num_history_responses num_invocations_to_keep".split()
)


def trimmers(solver: Solver, file: SourceFile) -> Iterator[Cut]:
    for call, word in listed_calls(solver, file, volatility.WINDOW):
        keywords = keywords_of(call.node)
        if word != "deque":
            given = [arg.value for arg in getattr(call.node, "args", ())[:1]]
            is_written_out = any(
                isinstance(each, cst.List) and len(each.elements) == 1 for each in given
            )
            if literal(keywords.get("strategy")) != "first" and not is_written_out:
                yield Cut(call, call, call, "value", is_for_a_model=True)
        elif _is_bounded(call.node):
            yield Cut(call, tree_of(solver, call.statement), call, "value")


def _is_bounded(deque: cst.CSTNode) -> bool:
    if bound := keywords_of(deque).get("maxlen"):
        return path_of(bound) != ("None",)
    return isinstance(deque, cst.Call) and len(deque.args) > 1


def cuts_in(solver: Solver, statement: Statement) -> Iterator[Cut]:
    for part in tree_of(solver, statement).parts():
        if _asks_for_newest_rows(part):
            yield Cut(part, part, part, "value")
        elif called(part.node) == "ltrim" and _is_range_from_the_end(part.node):
            yield Cut(part, part, part, "in place")
        elif option := _window_option(part):
            yield Cut(option, part, part, "value", is_for_a_model=True)


def _asks_for_newest_rows(value: Value) -> bool:
    """In SQL, an ORM, MongoDB, Redis or a chat service."""
    node, name = value.node, called(value.node)
    if isinstance(node, cst.BaseString):
        return bool(_NEWEST_ROWS.search(value.solver.syntax.text(value.statement, node)))
    if isinstance(node, cst.Subscript) and (head := slice_of(node)):
        return not head.lower and bool(head.upper) and _is_descending(value.to(node.value))
    if not isinstance(node, cst.Call) or not node.args or not (holder := receiver(node)):
        return False
    if name == "limit":
        return integer(node.args[0].value) != 1 and _is_descending(value.to(holder))
    if name == "history":
        return "limit" in keywords_of(node) and path_of(keywords_of(node)["limit"]) != ("None",)
    return name == "lrange" and _is_range_from_the_end(node)


def _is_range_from_the_end(node: cst.CSTNode) -> bool:
    match node:
        case cst.Call(args=[_, cst.Arg(value=cst.UnaryOperation() as start), _]):
            return integer(start) != -1
    return False


def _is_descending(query: Value) -> bool:
    orders = (part for part in origins(query) if called(part.node) in ("order_by", "sort", "order"))
    for order in orders:
        for part in (p for arg in getattr(order.node, "args", ()) for p in order.to(arg).parts()):
            node = part.node
            is_named = re.search(r"(?i)\bdesc(ending)?\b", dotted(node))
            if is_named or integer(node) == -1 or (literal(node) or "").startswith("-"):
                return True
        if path_of(keywords_of(order.node).get("desc")) == ("True",):
            return True
    return False


def _window_option(call: Value) -> Value | None:
    """The argument by which a framework is told to keep only the newest messages."""
    keywords = keywords_of(call.node)
    for name in sorted(_OPTIONS & keywords.keys()):
        is_handed_on = len(path_of(keywords[name])) > 1
        if number(call.to(keywords[name])) and not is_handed_on and not functions_called(call):
            return call.to(keywords[name])
    if called(call.node) == "truncate" and "max_items" in keywords:  # LiveKit
        size = call.to(keywords["max_items"])
        return None if room.waits(call.solver, call.statement, size) else size
    if "trigger" in keywords and "keep" in keywords:  # LangChain's summarization middleware
        trigger, keep = (_message_count(call.to(keywords[name])) for name in ("trigger", "keep"))
        if trigger and keep:
            is_at_once = 0 < (number(trigger) or 0) <= 2
            return keep if is_at_once or not room.is_above((trigger, trigger), keep) else None
    return None


def _message_count(value: Value) -> Value | None:
    """The `n` of `("messages", n)`."""
    for each in (value, *definitions(value)):
        match each.node:
            case cst.Tuple(elements=[unit, count]) if literal(unit.value) == "messages":
                return each.to(count.value)
    return None
