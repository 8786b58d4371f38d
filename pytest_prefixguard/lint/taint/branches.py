"""Branches that constant and default arguments rule out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, walk
from pytest_prefixguard.lint.taint import callers, constants, parameters
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, Source, doubted
from pytest_prefixguard.lint.taint.solver import At, Solver, cached_query, fact

Condition = tuple[cst.BaseExpression, At, bool]  # a test, and the outcome that a branch needs

_NAME = re.compile(r"(?<![\w.])(?:self\.)?\w+")
_NO_CALLER_TAKES_IT = "no call in the project takes this branch"


def if_true(hits: Hits, test: cst.BaseExpression, at: At, outcome: bool) -> Hits:
    """`hits`, unless `test` cannot have that outcome."""
    names = _deciding(hits, at)
    is_decided = names and not names.isdisjoint(map(dotted, walk(test)))
    return _unless_ruled_out(hits, [(test, at, outcome)]) if is_decided else hits


def if_entered(hits: Hits, clause: Statement, at: At, *, passed: bool = False) -> Hits:
    """`hits`, unless a clause of an `if` is never entered; with `passed`, never passed over."""
    if not (names := _deciding(hits, at)):
        return hits
    return _unless_ruled_out(hits, list(_conditions_of(clause, at, names, entered=not passed)))


def if_reached(hits: Hits, at: At) -> Hits:
    """`hits`, unless the statement at `at` is in a branch not taken, or behind a sure exit."""
    if not (names := _deciding(hits, at)):
        return hits
    conditions: list[Condition] = []
    for statement in (at.statement, *at.statement.ancestors()):
        conditions += _conditions_of(statement, at, names, entered=True)
        for earlier in statement.parent.body[: statement.clauses()[0].index]:
            exits = earlier.keyword == "if" and earlier.body[-1:]
            if exits and exits[0].keyword in ("return", "raise"):
                conditions += _conditions_of(earlier, at, names, entered=False)
    return _unless_ruled_out(hits, conditions)


def if_called(hits: Hits, at: At) -> Hits:
    """`hits`, with low confidence if each call of their function is in a branch not taken."""
    scope = at.statement.scope
    if hits and scope.keyword == "def" and not _reached_calls(at.solver, scope):
        return doubted(hits, _NO_CALLER_TAKES_IT)
    return hits


@cached_query
def _reached_calls(solver: Solver, scope: Scope) -> Hits:
    probe: Hits = {Source("", scope, None): ()}
    calls = callers.few_callers(solver, scope)
    is_reached = any(if_reached(probe, call.at) == probe for call in calls)
    return probe if is_reached or not calls else NOTHING


def _deciding(hits: Hits, at: At) -> frozenset[str]:
    """Return the names whose constant values should be looked up.

    An answer that depends on one call's arguments cannot be reused for another call. So until a
    source is found, we look only at flags.
    """
    scope = at.statement.scope
    if not hits or scope.keyword != "def":
        return frozenset()
    is_found = any(type(h) is Source or (type(h) is Named and h.kind == "string") for h in hits)
    return _inputs(at.solver, scope) if is_found else _flags(at.solver, scope)


@fact
def _inputs(solver: Solver, scope: Scope) -> frozenset[str]:
    fields = re.findall(r"\bself\.\w+", scope.file.masked[scope.end : scope.stop])
    return frozenset([*scope.parameters, *fields]) - {parameters.receiver_of(scope)}


@fact
def _flags(solver: Solver, scope: Scope) -> frozenset[str]:
    return frozenset(re.findall(r"(\w+)\s*(?::\s*bool\b|=\s*(?:True|False)\b)", scope.code))


def _conditions_of(
    clause: Statement, at: At, names: frozenset[str], *, entered: bool
) -> Iterator[Condition]:
    for header in clause.clauses():
        is_tested = header.keyword in ("if", "elif") and header.start <= clause.start
        if is_tested and names.intersection(_NAME.findall(header.code)):
            tree = at.solver.syntax.tree(header)
            if isinstance(tree, cst.If):
                yield tree.test, at.moved(header), entered and header is clause


def _unless_ruled_out(hits: Hits, conditions: list[Condition]) -> Hits:
    has_source = any(type(hit) is Source for hit in hits)
    for test, at, outcome in conditions:
        # Other answers come from all calls in the project, and other programs may call too.
        is_sure = at.frame is not None and not any(dotted(node) == "self" for node in walk(test))
        if not (is_sure or has_source):
            at.solver.depend_on_call(at.frame)
        elif constants.truth(test, at) is (not outcome):
            return NOTHING if is_sure else doubted(hits, _NO_CALLER_TAKES_IT)
    return hits
