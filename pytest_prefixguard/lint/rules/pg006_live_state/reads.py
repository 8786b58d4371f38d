"""Calls that read live state: a file, a store, or a key of a framework's state."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.pg006_live_state import conversation, files, loops, names, tables
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import call_graph, calls, sources, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_READER = re.compile(r"_?a?(?:get|load|list|read|fetch)_(?:all_)?(\w+s|\w*(?:profile|plan|memory))")
_ADDS = ("add", "append", "save", "store", "insert", "upsert", "update", "complete")
_A_STORE = re.compile("(?i)store|storage|repo|db|database|queue|redis|dao|crud|manager|service")
_MOST_FILES = 12


def called(node: cst.Call, at: At, query: Query) -> Hits:
    if q.TEST in query.path or q.CALL in query.path:
        return NOTHING
    if path := files.path_read_by(node):
        is_live = query.role == q.TEXT and files.is_live(path, at)
        return sources.found(volatility.STATE, node, at, query) if is_live else NOTHING
    callee = dotted(call_graph.call_of(node, at).func)
    if callee.endswith(".get") and node.args and isinstance(node.func, cst.Attribute):
        return names.keyed(node, node.func.value, node.args[0].value, at, query)
    is_read = not query.flags & q.DEFINITION and _reads_a_store(at.solver, callee)
    is_read = is_read or (query.role == q.TEXT and tables.reads_live_rows(at.solver, node))
    if is_read and not _ends_in_a_file(node, at, query):
        return sources.found(volatility.STATE, node, at, query)
    if query.path:
        return NOTHING
    return loops.choosing([a.value for a in node.args if type(a.value) is cst.Name], at, query)


def _ends_in_a_file(node: cst.Call, at: At, query: Query) -> bool:
    """Then the place where it is read is the better source."""
    behind = [source.node for source in names.live_sources(calls.call(node, at, query), at)]
    return any(isinstance(read, cst.Call) and files.path_read_by(read) for read in behind)


@fact
def _reads_a_store(solver: Solver, callee: str) -> bool:
    if solver.models.reads_state(callee.replace("()", "")):
        return True
    holder, _, method = callee.rpartition(".")
    reader = _READER.fullmatch(method)
    if not reader or not _A_STORE.search(holder.rpartition(".")[2]):
        return False
    return not re.search(
        "message|history|session|config|setting|agent|status", reader[1]
    ) and _is_added_to(solver, reader[1])


def _is_added_to(solver: Solver, things: str) -> bool:
    """Whether `get_tasks()` has an `add_task()` or the like that a conversation calls."""
    nouns = dict.fromkeys((things, things.removesuffix("s"), re.sub("ies$", "y", things)))
    for writer in (f"{verb}_{noun}" for verb in _ADDS for noun in nouns):
        for file in solver.project.words.using(writer, CALLED)[:_MOST_FILES]:
            uses = file.module.uses(writer, CALLED)
            if any(conversation.runs_in_conversation(solver, s) for s, _ in uses):
                return True
    return False
