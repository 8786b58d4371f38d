"""Names that come from other modules."""

from __future__ import annotations

import os

from pytest_prefixguard.lint.resolve.project import Import, imports
from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile, Statement
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint import variables, write_targets
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_CHANGED = Usage(
    after=r"(?:\.\w+| *\[[^\]]*\])+\s*\+?=(?!=)|(?:\.\w+)*\.(?:app|ext|ins|upd|add|set|reg)\w* *\("
)
_IMPORTED = Usage(after=r"( *[,)#\n]|$)", lead=r"(import .*|\n *|, )\Z")


def imported(at: At, entry: Import, query: Query) -> Hits:
    query = query.under(entry.member) if entry.member else query
    module = at.solver.project.resolve(at.statement.file, entry.module)
    if module is not None:
        return member(at.solver, module, query)
    return external(entry.module, query)


def external(name: str, query: Query) -> Hits:
    """Trace a name from outside the project, of which only the dotted name is known."""
    if query.role != q.NAMES:
        return NOTHING
    path = "".join(step if step == q.CALL else f".{step}" for step in query.path)
    return {Named("external", name + path): ()}


def member(solver: Solver, module: str, query: Query) -> Hits:
    """A module of the project, or what the path leads to inside it."""
    if not query.path:
        return {Named("module", module): ()} if query.role == q.NAMES else NOTHING
    name = query.head
    file, child = solver.project.file_of(module), os.path.join(module, name)
    hits = variables.shared(solver, file.module, name, query.rest()) if file else NOTHING
    if solver.project.exists(child) and not (file and _defines(solver, file, name)):
        return member(solver, child, query.rest())
    return hits


def _defines(solver: Solver, file: SourceFile, name: str) -> bool:
    """Whether a package's `__init__` gives `name` another meaning than its submodule."""
    for writer in variables.writers(solver, file.module, name, "").statements:
        if writer.keyword != "from" or name not in write_targets.targets_of(solver, writer).bound:
            return name in write_targets.targets_of(solver, writer).bound
        origin = solver.project.resolve(file, imports(writer)[name].module)
        if origin is None or solver.project.file_of(origin) is not file:
            return True
    return False


def unbound(solver: Solver, module: Scope, name: str, query: Query) -> Hits:
    """A name that the module does not bind: a star import's, or a builtin."""
    if variables.writers(solver, module, name, "").local:
        return NOTHING
    found = []
    for entry in _star_imports(solver, module):
        origin = solver.project.resolve(module.file, entry)
        if origin is not None:
            found.append(member(solver, origin, query.under(name)))
        elif solver.models.sources(f"{entry}.{name}") or entry.rpartition(".")[2] == name:
            found.append(external(f"{entry}.{name}", query))
    hits = union(*found)
    builtin = external(f"builtins.{name}", query)
    return {hit: trace for hit, trace in hits.items() if hit not in builtin} or builtin


@fact
def _star_imports(solver: Solver, module: Scope) -> list[str]:
    statements = module.mentions("import") if module.file.has("import *") else []
    return [entry.module for s in statements if (entry := imports(s).get("*"))]


@fact
def importers(solver: Solver, file: SourceFile, name: str) -> list[SourceFile]:
    """Files that import `name` from `file`, or from a package above it, and may change it."""
    return [
        other
        for other in solver.project.words.using(name, _CHANGED)
        if other is not file
        and other.has_uses(name, _IMPORTED, 1)
        and any(_imports_from(solver, s, file, name) for s, _ in other.module.uses(name, _IMPORTED))
    ]


def _imports_from(solver: Solver, statement: Statement, file: SourceFile, name: str) -> bool:
    entry = imports(statement).get(name) if statement.keyword == "from" else None
    origin = entry and solver.project.resolve(statement.file, entry.module)
    return bool(origin) and file.name.startswith((f"{origin}.py", f"{origin}{os.sep}"))
