"""Which writes reach a read of a variable, through branches, loops, closures and imports."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.taint import (
    branches,
    messages,
    modules,
    objects,
    parameters,
    transfer,
    write_targets,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Frame, Solver, cached_query, fact


class Writers(NamedTuple):
    statements: list[Statement]
    starts: list[int]
    local: bool  # whether the name belongs to this scope


@fact
def writers(solver: Solver, scope: Scope, name: str, attribute: str) -> Writers:
    found = [
        s
        for s in _writers_of_any_part(solver, scope, name)
        if not attribute or write_targets.may_write(solver, s, name, attribute)
    ]
    local = name in scope.parameters or (
        any(name in write_targets.targets_of(solver, s).bound for s in found)
        and not any(s.keyword in ("global", "nonlocal") for s in scope.mentions(name))
    )
    return Writers(found, [s.start for s in found], local)


@fact
def _writers_of_any_part(solver: Solver, scope: Scope, name: str) -> list[Statement]:
    mentions = scope.mentions(name)
    if name == "self":
        mentions = sorted({*mentions, *scope.mentions("super")}, key=lambda s: s.start)
    return [s for s in mentions if write_targets.may_write(solver, s, name, "")]


def attribute_of(query: Query) -> str:
    return query.head if query.head.isidentifier() else ""


def read(name: str, at: At, query: Query) -> Hits:
    statement = at.statement
    # An adapter's copy of a system message: the message is a sink where it is made.
    if query.role == q.TEXT and name in messages.known_as_system(at.solver, statement):
        return NOTHING
    if (field := objects.shared_field(at.solver, statement.scope, name, query)) is not None:
        return field
    variable = Variable(at.solver, statement.scope, name, query, at.frame)
    if statement.has_walrus and name in write_targets.targets_of(at.solver, statement).bound:
        return union(variable.after(statement), variable.before(statement))
    return variable.before(statement)


class Variable:
    """Answers one query about one variable, at any point of its scope."""

    def __init__(self, solver: Solver, scope: Scope, name: str, query: Query, frame: Frame | None):
        self.solver, self.scope, self.name, self.query, self.frame = (
            solver,
            scope,
            name,
            query,
            frame,
        )
        self.writers = writers(solver, scope, name, attribute_of(query))

    def asking(self, query: Query) -> Variable:
        return Variable(self.solver, self.scope, self.name, query, self.frame)

    def before(self, statement: Statement) -> Hits:
        return (
            self._back(statement.parent, statement.clauses()[0].start)
            if self.writers.starts
            else self._on_entry()
        )

    def after(self, statement: Statement) -> Hits:
        return self.ask("after", statement, lambda: transfer.apply(statement, self))

    def ask(self, point: str, statement: Statement, compute: Callable[[], Hits]) -> Hits:
        return self.solver.ask((point, statement, self.name, self.query), self.frame, compute)

    def at_exit(self) -> Hits:
        returns = [s for s in self.scope.mentions("return") if s.keyword == "return"]
        return union(self._at_end(self.scope), *map(self.before, returns))

    def _at_end(self, block: Statement) -> Hits:
        if not block.is_open and block.body and block.body[-1].keyword in ("return", "raise"):
            return NOTHING
        return self._back(block, block.stop)

    def _back(self, block: Statement, offset: int) -> Hits:
        """The value at `offset` in the body of `block`."""
        statements, starts, _ = self.writers
        if not statements:
            return self._on_entry()
        index = bisect_left(starts, offset) - 1
        if index < 0 or starts[index] < block.end:
            return self._entering(block)
        statement = statements[index]
        while statement.parent is not block:
            statement = statement.parent
        if isinstance(statement, Scope) or not statement.body:
            return self.after(statement)
        return self.ask("past", statement.clauses()[0], lambda: self._past(statement.clauses()))

    def _past(self, clauses: list[Statement]) -> Hits:
        first, last = clauses[0], clauses[-1]
        if first.keyword == "match":
            return union(*map(self._at_end, first.body), self.before(first))
        if last.keyword == "finally" or first.keyword == "with":
            return self._at_end(last)
        ends = [self._at_end(clause) for clause in clauses]
        if first.keyword == "try":
            return union(*ends[last.keyword == "else" :])
        skipped = NOTHING if last.keyword == "else" else self._past_header(last)
        if first.keyword == "if" and self.query.role != q.NAMES:
            at = At(self.solver, first, self.frame)
            ends = [branches.if_entered(*end, at) for end in zip(ends, clauses, strict=True)]
            skipped = branches.if_entered(skipped, last, at, passed=True)
        return union(*ends, skipped)

    def _entering(self, block: Statement) -> Hits:
        if block is self.scope:
            return self._on_entry()
        if block.keyword in ("for", "while") and block.holds_any(self.writers.starts):
            if (
                block.keyword == "for"
                and self.name in write_targets.targets_of(self.solver, block).bound
            ):
                return self.after(block)
            return self.ask(
                "loop", block, lambda: union(self._past_header(block), self._at_end(block))
            )
        clauses = block.clauses()
        if clauses[0].keyword == "try" and block is not clauses[0]:
            earlier = clauses[:-1] if block.keyword == "finally" else clauses[:1]
            ends = [self._back(clause, clause.stop) for clause in earlier]
            return union(*ends, NOTHING if block.keyword == "else" else self._past_header(block))
        return self._past_header(block)

    def _past_header(self, clause: Statement) -> Hits:
        """`with ... as x`, `except ... as x` and `if x := ...` write too."""
        for header in reversed(clause.clauses()):
            sees = header is clause or (header.start < clause.start and header.keyword != "except")
            if sees and header in self.writers.statements:
                return self.after(header)
        return self.before(clause)

    def _on_entry(self) -> Hits:
        solver, scope, name, query = self.solver, self.scope, self.name, self.query
        if name in scope.parameters:
            return parameters.symbol(solver, scope, name, query)
        if scope.keyword == "module":
            return modules.unbound(solver, scope, name, query)
        if self.writers.local and scope.keyword == "def":
            return NOTHING
        outer = scope.scope
        while outer.keyword == "class":
            outer = outer.scope
        return shared(solver, outer, name, query)


@cached_query
def shared(solver: Solver, scope: Scope, name: str, query: Query) -> Hits:
    """A variable of `scope`, as other functions and modules see it."""
    return Variable(solver, scope, name, query, None).at_exit()


def written_elsewhere(solver: Solver, scope: Scope, name: str, query: Query) -> Hits:
    """What inner functions, and modules that import it, put into a variable of `scope`."""
    sharers = _sharers(solver, scope, name, attribute_of(query))
    return union(*[shared(solver, sharer, name, query) for sharer in sharers])


@fact
def _sharers(solver: Solver, scope: Scope, name: str, attribute: str) -> list[Scope]:
    sharers = []
    for inner in dict.fromkeys(_mentioning(solver, scope, name)):
        found = writers(solver, inner, name, attribute)
        if inner.file is not scope.file:
            changes = any(
                name not in write_targets.targets_of(solver, s).bound for s in found.statements
            )
            if changes and (inner.keyword == "module" or not found.local):
                sharers.append(inner)
        elif found.statements and not found.local and _owner(solver, inner, name) is scope:
            sharers.append(inner)
    return sharers


def _owner(solver: Solver, scope: Scope, name: str) -> Scope:
    while scope.keyword != "module":
        if scope.keyword == "def" and writers(solver, scope, name, "").local:
            break
        scope = scope.scope
    return scope


def _mentioning(solver: Solver, scope: Scope, name: str) -> Iterator[Scope]:
    file = scope.file
    if scope.keyword == "def":
        nested = [s for s in scope.mentions("def") if isinstance(s, Scope)]
        yield from (inner for inner in nested if inner.mentions(name))
    elif scope.keyword == "module":
        for other in (file, *modules.importers(solver, file, name)):
            uses = other.module.uses(name, ANYHOW)
            yield from (statement.scope for statement, _ in uses if statement.scope is not scope)
