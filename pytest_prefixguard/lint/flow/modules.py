"""Names that come from other modules."""

from __future__ import annotations

import os

from pytest_prefixguard.lint.flow import stores, variables
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Flow, fact
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Named, union
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.finder import Usage
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.project import Import, imports
from pytest_prefixguard.lint.index.source import SourceFile

_CHANGED = Usage(
    after=r"(?:\.\w+|\[[^\]]*\])+ \+?= |(?:\.\w+)*\.(?:app|ext|ins|upd|add|set|reg)\w*\("
)
_IMPORTED = Usage(after=r"( *[,)#\n]|$)", lead=r"(import .*|\n *|, )\Z")


def imported(at: At, entry: Import, want: Want) -> Hits:
    want = want.under(entry.member) if entry.member else want
    module = at.flow.project.resolve(at.statement.file, entry.module)
    if module is not None:
        return member(at.flow, module, want)
    return external(entry.module, want)


def external(name: str, want: Want) -> Hits:
    """Code outside the project is known by its dotted name alone."""
    if want.role != w.NAMES:
        return NOTHING
    path = "".join(step if step == w.CALL else f".{step}" for step in want.path)
    return {Named("external", name + path): ()}


def member(flow: Flow, module: str, want: Want) -> Hits:
    """A module of the project, or what the path leads to inside it."""
    if not want.path:
        return {Named("module", module): ()} if want.role == w.NAMES else NOTHING
    name = want.head
    file, child = flow.project.file_of(module), os.path.join(module, name)
    hits = variables.shared(flow, file.module, name, want.rest()) if file else NOTHING
    if flow.project.exists(child) and not (file and _defines(flow, file, name)):
        return member(flow, child, want.rest())
    return hits


def _defines(flow: Flow, file: SourceFile, name: str) -> bool:
    """Whether a package's `__init__` gives `name` another meaning than its submodule."""
    for writer in variables.writers(flow, file.module, name, "").statements:
        if writer.keyword != "from" or name not in stores.targets_of(flow, writer).bound:
            return name in stores.targets_of(flow, writer).bound
        origin = flow.project.resolve(file, imports(writer)[name].module)
        if origin is None or flow.project.file_of(origin) is not file:
            return True
    return False


def unbound(flow: Flow, module: Scope, name: str, want: Want) -> Hits:
    """A name that the module does not bind: a star import's, or a builtin."""
    if variables.writers(flow, module, name, "").local:
        return NOTHING
    found = []
    for entry in _star_imports(flow, module):
        origin = flow.project.resolve(module.file, entry)
        if origin is not None:
            found.append(member(flow, origin, want.under(name)))
        elif flow.models.sources(f"{entry}.{name}") or entry.rpartition(".")[2] == name:
            found.append(external(f"{entry}.{name}", want))
    hits = union(*found)
    builtin = external(f"builtins.{name}", want)
    return {hit: trace for hit, trace in hits.items() if hit not in builtin} or builtin


@fact
def _star_imports(flow: Flow, module: Scope) -> list[str]:
    statements = module.mentions("import") if module.file.has("import *") else []
    return [entry.module for s in statements if (entry := imports(s).get("*"))]


@fact
def importers(flow: Flow, file: SourceFile, name: str) -> list[SourceFile]:
    """Files that import `name` from `file`, or from a package above it, and may change it."""
    return [
        other
        for other in flow.project.words.using(name, _CHANGED)
        if other is not file
        and other.has_uses(name, _IMPORTED, 1)
        and any(_imports_from(flow, s, file, name) for s, _ in other.module.uses(name, _IMPORTED))
    ]


def _imports_from(flow: Flow, statement: Statement, file: SourceFile, name: str) -> bool:
    entry = imports(statement).get(name) if statement.keyword == "from" else None
    origin = entry and flow.project.resolve(statement.file, entry.module)
    return bool(origin) and file.name.startswith((f"{origin}.py", f"{origin}{os.sep}"))
