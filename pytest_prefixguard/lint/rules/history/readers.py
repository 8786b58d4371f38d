"""The places where a variable, a field or the result of a function is read."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.rules.history import guards
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    parents,
    writes,
)
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile, Statement
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import callers
from pytest_prefixguard.lint.taint.solver import Call, Solver, fact

_TEST = re.compile(r"(?:^|[/\\])(?:test_[^/\\]*|[^/\\]*_test|conftest)\.py$")
_MOST_READERS = 8  # other files in which a field is sought
_PASSES_NOTHING_ON = re.compile(
    r"[\w.]+\.(?:append|pop|insert|clear|debug|info|warning)\(|(?:if|elif|while|assert|raise)\b"
).match


def readers_of(
    solver: Solver, statement: Statement, name: str, *, is_shared: bool
) -> Iterator[Value]:
    """Where a variable is read once `statement` has written it. Callers see a shared one."""
    scope = statement.scope
    is_own = writes(solver, scope, name) and not _is_global(scope, name)
    if scope.keyword != "def" or not (is_own or name in scope.parameters):
        return uses(solver, _mentions(scope.file.module, name), name)
    since = [statement, *guards.loops_around(statement)][-1].start
    anywhere = is_shared and name in scope.parameters
    return uses(solver, [s for s in _mentions(scope, name) if anywhere or s.start > since], name)


def uses(solver: Solver, statements: list[Statement], name: str) -> Iterator[Value]:
    for statement in statements:
        if not _PASSES_NOTHING_ON(statement.code):
            for node in parents(solver, statement):
                if isinstance(node, cst.Name) and node.value == name:
                    yield Value(node, solver, statement)


def reads_of_field(solver: Solver, home: Scope, holder: str, name: str) -> Iterator[Value]:
    """Where `holder.name` is read: in its class or file, or on an object named like it."""
    holder = home.name if holder == "self" else holder
    files = solver.project.words.having(holder) if holder.isidentifier() else []
    is_read = re.compile(rf"\.\s*{name}\b").search
    others = [
        f
        for f in files
        if f is not home.file and _is_shipped(f) and f.has(name) and is_read(f.text)
    ]
    for file in (home.file, *others[:_MOST_READERS]):
        for statement in dict.fromkeys(s for s, _ in file.module.uses(name, ANYHOW)):
            if not is_read(statement.code) or _PASSES_NOTHING_ON(statement.code):
                continue
            for node in parents(solver, statement):
                if isinstance(node, cst.Attribute) and node.attr.value == name:
                    owner = dotted(node.value).rpartition(".")[2].strip("_").lower()
                    if _is_same(owner, holder.lower(), statement, home):
                        yield Value(node, solver, statement)


def _is_same(owner: str, holder: str, reader: Statement, home: Scope) -> bool:
    if owner != "self":
        return owner in holder or reader.file is home.file
    outer = reader.scope.scope
    return outer is home or holder.strip("_") in outer.code.lower()


def _is_global(scope: Scope, name: str) -> bool:
    return any(s.keyword in ("global", "nonlocal") for s in scope.mentions(name))


def _mentions(scope: Scope, name: str) -> list[Statement]:
    """The statements that have a name, also in the functions inside the scope."""
    return list(dict.fromkeys(statement for statement, _ in scope.uses(name, ANYHOW)))


@fact
def calls_of(solver: Solver, function: Scope) -> list[Call]:
    """Tests are left out: how they call a trimmer says nothing of how the program does."""
    if function.keyword != "def":
        return []
    return callers.callers_among(
        solver, function, lambda file: file is function.file or _is_shipped(file)
    )


def _is_shipped(file: SourceFile) -> bool:
    return not _TEST.search(file.name)
