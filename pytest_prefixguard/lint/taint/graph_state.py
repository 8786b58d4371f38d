"""The state that a framework carries through a conversation, such as LangGraph's or ADK's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal, walk
from pytest_prefixguard.lint.taint import formatting, sources, stores, templates
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Step, then, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, cached_query, fact

_FEW_FILES = 8
_MOST_FILES = 40
_PLACEHOLDER = re.compile(r"\{((?:(?:app|user|temp):)?[^\W\d]\w*)\??\}")
_MAY_WRITE = re.compile(r"\]\s*[+=.]|(state|deps|context)\.|^return\b|\bCommand\(|\boutput_key\b")


class Write(NamedTuple):
    statement: Statement
    value: cst.BaseExpression | None  # None for an agent's answer


@cached_query
def updates(solver: Solver, module: Scope, query: Query) -> Hits:
    """Trace a key of a graph's state, which a node writes by returning it."""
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


@fact
def writes(solver: Solver, reader: SourceFile, key: str) -> list[Write]:
    """The writes of a key in the reader's own top package, which is taken to be one agent."""
    word = key.rpartition(":")[2]
    home = _top_package(solver, reader)
    words = dict.fromkeys((word, word.upper(), *_constants(solver, home, word)))
    found: list[Write] = []
    for each in words:
        files = [file for file in solver.project.words.having(each) if file.name.startswith(home)]
        for file in files if len(files) <= _MOST_FILES else [reader]:
            for statement in dict.fromkeys(s for s, _ in file.module.uses(each, ANYHOW)):
                if _MAY_WRITE.search(statement.code):
                    found += _writes_in(solver, statement, {key, each.lower()})
    return found


def _top_package(solver: Solver, file: SourceFile) -> str:
    folder = os.path.dirname(file.name)
    while (outer := os.path.dirname(folder)) != folder and (
        solver.project.file_of(outer) or solver.project.file_of(os.path.dirname(outer))
    ):
        folder = outer
    return os.path.join(folder, "")


def _constants(solver: Solver, home: str, word: str) -> list[str]:
    """The names of constants that hold this key."""
    files = [file for file in solver.project.words.having(word) if file.name.startswith(home)]
    pattern = rf"""(?m)^([A-Z_]+)\s*=\s*["']{word}["']"""
    return [name for file in files[:_MOST_FILES] for name in file.matches(pattern)]


def _writes_in(solver: Solver, statement: Statement, keys: set[str]) -> Iterator[Write]:
    for name, written in stores.stores_of(solver, statement).items():
        for store in written:
            steps = (name, *store.steps)
            holders = [holder for holder, step in pairwise(steps) if step in keys]
            if store.value and any(_is_state(solver, each, statement.scope) for each in holders):
                yield Write(statement, store.value)
    is_update = re.search(r"\bCommand *\(|state\.update *\(", statement.code) or (
        statement.keyword == "return" and "state" in statement.scope.parameters
    )
    tree = solver.syntax.tree(statement)
    for node in walk(tree) if tree else ():
        if isinstance(node, cst.DictElement) and is_update and literal(node.key) in keys:
            yield Write(statement, node.value)
        elif isinstance(node, cst.Arg) and node.keyword and node.keyword.value == "output_key":
            yield from [Write(statement, None)] if literal(node.value) in keys else []


def _is_state(solver: Solver, name: str, scope: Scope) -> bool:
    return bool(
        solver.models.holds_graph_state(name)
        or re.search(rf"\b{re.escape(name)}\s*:\s*State\b", scope.code)
    )


def placeholders(instruction: cst.BaseExpression, at: At, query: Query) -> Hits:
    """Trace each `{key}` of an instruction, which ADK fills from the session's state."""
    solver, statement = at.solver, at.statement
    if not (statement.file.has("google.adk") and re.search(r"instruction\s*=", statement.code)):
        return NOTHING
    if dotted(instruction).endswith(".format()"):  # the program has filled them in
        return NOTHING
    found: list[Hits] = []
    hooks = {kind: hook for kind in sorted(query.kinds) if (hook := solver.hooks[kind].placeholder)}
    carried = query.without(set(hooks)).printed()
    for text in templates.texts(instruction, at, 2):
        # The last one first: what agents keep is mostly listed at the end. One finding is enough.
        for match in reversed(list(_PLACEHOLDER.finditer(text.content))):
            if not (written := writes(solver, statement.file, match[1])):
                continue
            place = text.place(solver, text.content.count("\n", 0, match.start()) + 1, match[0])
            filled = Step(statement, place, f"ADK fills in `{match[0]}` from the session's state")
            for write in written:
                inner = At(solver, write.statement)
                hits = inner.trace(write.value, carried)
                hits = inner.step(hits, None, f"it is stored in the state as `{match[1]}`")
                found.append(formatting.built(then(hits, filled), instruction, at))
            for kind in [kind for kind, is_source in hooks.items() if is_source(at, written)]:
                found.append(sources.found(kind, place, at, query))
                del hooks[kind]
    return union(*found)
