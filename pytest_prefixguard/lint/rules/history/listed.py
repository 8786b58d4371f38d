"""Calls that the models list as sources of a kind, under any alias."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_prefixguard.lint.rules.history.values import Value, called, tree_of
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import SourceFile
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import call_graph
from pytest_prefixguard.lint.taint.answers import Defined, Named
from pytest_prefixguard.lint.taint.solver import Solver, fact


def listed_calls(solver: Solver, file: SourceFile, kind: str) -> Iterator[tuple[Value, str]]:
    """Each call, with the last name under which it is listed."""
    for word in _words(solver, kind).get(file, ()):
        for name in (word, *file.matches(rf"{word}\s+as\s+(\w+)")):
            for statement in dict.fromkeys(s for s, _ in file.module.uses(name, CALLED)):
                for part in tree_of(solver, statement).parts():
                    if called(part.node) == name and _is_listed(part, kind):
                        yield part, word


@fact
def _words(solver: Solver, kind: str) -> dict[SourceFile, list[str]]:
    found: dict[SourceFile, list[str]] = {}
    for word in solver.models.source_words(kind):
        for file in solver.project.words.having(word):
            found.setdefault(file, []).append(word)
    return found


def _is_listed(call: Value, kind: str) -> bool:
    """The project's own functions are read rather than modelled, unless the user lists them."""
    node, models = call.node, call.solver.models
    assert isinstance(node, cst.Call)
    hits = call_graph.callees(call_graph.call_of(node, call.at))
    names = [hit.text for hit in hits if isinstance(hit, Named)] or [dotted(node.func)]
    is_own = any(isinstance(hit, Defined) for hit in hits)
    return any(kind in (models.own_sources if is_own else models.sources)(name) for name in names)


def keywords_of(node: cst.CSTNode) -> dict[str, cst.BaseExpression]:
    args = node.args if isinstance(node, cst.Call) else ()
    return {arg.keyword.value: arg.value for arg in args if arg.keyword}
