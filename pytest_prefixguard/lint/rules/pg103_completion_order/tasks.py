"""Concurrent tasks that fill one collection in the order in which they finish."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, walk
from pytest_prefixguard.lint.taint import callers, sources, transfer, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

if TYPE_CHECKING:
    from pytest_prefixguard.lint.taint.variables import Variable

_SPAWNERS = frozenset("create_task ensure_future gather start_soon submit Thread".split())
_SETS_UP = re.compile("connect|mcp|server|client|regist|discover|load|init|setup|start|fetch|add")
_CALLS_UP_TO_A_TASK = 4


def raced(variable: Variable, at: At, order: Query) -> Hits:
    """Concurrent tasks that each add to one collection fill it in the order they finish."""
    if not transfer.fills_shared_collection(variable, at, order):
        return NOTHING
    # Servers that register their tools do so through layers; a prompt's parts seldom do.
    levels = _CALLS_UP_TO_A_TASK if order.flags & q.DEFINITION else 1
    spawns = (
        _spawns(at.solver, at.statement.scope, levels)
        if volatility.COMPLETION_ORDER in order.kinds
        else []
    )
    return union(
        *[
            sources.found(volatility.COMPLETION_ORDER, node, At(at.solver, s), order)
            for s, node in spawns
        ]
    )


@fact
def _spawns(solver: Solver, scope: Scope, levels: int) -> list[tuple[Statement, cst.CSTNode]]:
    """The places that start several tasks which lead to `scope`."""
    found, level, seen = [], [scope], {scope}
    for depth in range(levels):
        sites = [site for function in level for site in callers.few_callers(solver, function)]
        # From afar, a task that runs a whole agent fills only that agent's own collection.
        near = [site for site in sites if not depth or _SETS_UP.search(dotted(site.func))]
        found += [(c.at.statement, node) for c in near for node in _spawning(c.node, c.at)]
        # Once a task has begun, only `await` and plain calls keep us inside it.
        level = [s for c in sites if (s := c.at.statement.scope).keyword == "def" and s not in seen]
        seen.update(level)
        if found:
            break
    return found


def _spawning(call: cst.CSTNode, at: At) -> Iterator[cst.CSTNode]:
    statement = at.statement
    code, tree = statement.code, at.solver.syntax.tree(statement)
    repeated = re.search(r"\bfor\b", code) or any(s.keyword == "for" for s in statement.ancestors())
    for node in walk(tree) if tree and any(word in code for word in _SPAWNERS) else ():
        name = dotted(node.func).rpartition(".")[2] if isinstance(node, cst.Call) else ""
        several = repeated or (name == "gather" and len(node.args) > 1)  # type: ignore[attr-defined]
        if name in _SPAWNERS and several and any(inner is call for inner in walk(node)):
            yield node
            return
    # `tasks = [connect(server) for server in servers]`, gathered further on
    if repeated and "await" not in code and re.search(r"\bgather *\(\s*\*", statement.following):
        is_collected = bool(re.match(r"\w+(\.append *\(|[^=(]*=\s*[\[(])", code))
        yield from [call] if is_collected else []
