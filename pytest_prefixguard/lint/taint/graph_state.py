"""The state that a framework carries from one node of a graph to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.taint.answers import Hits, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, question

if TYPE_CHECKING:
    pass

_FEW_FILES = 8


@question
def updates(solver: Solver, module: Scope, query: Query) -> Hits:
    """In a graph, a node writes a key of the state by returning it."""
    words = solver.project.words
    is_rare = words.spread(query.head) <= _FEW_FILES
    found = []
    for file in words.having(query.head) if is_rare else [module.file]:
        for statement in dict.fromkeys(s for s, _ in file.module.uses(query.head, ANYHOW)):
            if statement.keyword == "return" and "state" in statement.scope.parameters:
                at = At(solver, statement)
                hits = at.trace(getattr(solver.syntax.tree(statement), "value", None), query)
                found.append(at.step(hits, None, f"it is stored in the state as `{query.head}`"))
    return union(*found)
