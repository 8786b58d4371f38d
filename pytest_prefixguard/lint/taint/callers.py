"""Who calls a function: found by its name in the text, then confirmed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from operator import attrgetter

from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import CALLED, Usage
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile, Statement, Use
from pytest_prefixguard.lint.syntax.trees import children, dotted
from pytest_prefixguard.lint.taint import (
    call_graph,
    classes,
    containers,
    expressions,
    parameters,
)
from pytest_prefixguard.lint.taint.answers import Defined
from pytest_prefixguard.lint.taint.query import REACH, Query, cost_of
from pytest_prefixguard.lint.taint.solver import At, Call, Frame, Solver, fact

FEW_FILES = 12
MOST_SITES = 120  # a function with more calls is a general utility, not part of a prompt

_NAME = attrgetter("name")
_CALLED_OR_HANDED_ON = r"(?<!\)\.__init__) *\(| +as +\w|\s*(,)"
_ALIAS = re.compile(r" +as +(\w+)")


def nodes(at: At) -> Iterator[tuple[cst.CSTNode, At]]:
    """Every node of a statement, with the comprehension and lambda variables that it sees."""
    tree = at.solver.syntax.tree(at.statement)
    pending = [(tree, at)] if tree else []
    while pending:
        node, at = pending.pop()
        yield node, at
        if type(node) is cst.Lambda:
            at = expressions.inside_lambda(node, at)
        elif type(node) in (cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp):
            at = containers.inside(node, at)[0]  # type: ignore[arg-type]
        pending += [(child, at) for child in reversed(children(node))]


@fact
def calls_in(solver: Solver, statement: Statement) -> list[Call]:
    found = nodes(At(solver, statement))
    return [call_graph.call_of(node, at) for node, at in found if type(node) is cst.Call]


def passing(solver: Solver, scope: Scope, name: str, query: Query) -> list[tuple[Frame, Query]]:
    """The calls of `scope` that may pass the parameter `name`."""
    parameter = scope.parameters[name]
    position = parameter.position
    if position is not None:
        position -= parameters.receiver_of(scope) is not None
    built = classes.built_by(solver, scope) if scope.owner and scope.name == "__init__" else []
    frames = []
    for callee in (scope, *built):
        for call, kind, far in calling(
            solver, callee, "" if parameter.star else name, position, query
        ):
            frames.append((parameters.enter(scope, call, kind != "function"), far))
    return frames


def few_callers(solver: Solver, function: Scope) -> list[Call]:
    """The calls of a function, if there are only a few."""
    return [call for call, _, _ in calling(solver, function, "", None, Query("", reach=2))]


def calling(
    solver: Solver, callee: Scope, keyword: str, position: int | None, query: Query
) -> Iterator[tuple[Call, str, Query]]:
    """Calls of a function or class that have `keyword`, `position` or a spread argument."""
    mentions = _mentions(solver, callee)
    if mentions is None and query.volatile and not query.path and query.reach >= REACH:
        solver.leave_out()  # farther from a sink, such a function is taken for a general utility
    sites = [
        (word, statement)
        for word, statement, keywords, positionals in mentions or ()
        if not keyword
        or not keywords.isdisjoint((keyword, "**"))
        or (position is not None and positionals > position)
    ]
    farther = query.spread(cost_of(len(sites)))
    if farther is None:
        return
    for call, kind in _confirmed(solver, callee, sites):
        yield call, kind, farther


def callers_among(
    solver: Solver, function: Scope, counts: Callable[[SourceFile], bool]
) -> list[Call]:
    """The calls of a function in the files that count, if there are only a few."""
    sites = [(word, s) for word, s, _, _ in _mentions(solver, function) or () if counts(s.file)]
    return (
        [call for call, _ in _confirmed(solver, function, sites)] if cost_of(len(sites)) < 3 else []
    )


def _confirmed(
    solver: Solver, callee: Scope, sites: list[tuple[str, Statement]]
) -> Iterator[tuple[Call, str]]:
    for word, statement in dict.fromkeys(sites):
        for call in calls_in(solver, statement):
            if dotted(call.func).rpartition(".")[2] == word:
                targets = call_graph.callees(call)
                for kind in ("function", "method", "class"):
                    if Defined(kind, callee) in targets:
                        yield call, kind


@fact
def _mentions(solver: Solver, callee: Scope) -> list[tuple[str, Statement, set[str], int]] | None:
    """Find the places that may call the function. Return None if there are too many."""
    if callee.name == "__init__" and callee.owner:
        inside = classes.descendants(solver, callee.owner)
        sites = [("__init__", use) for cls in inside for use in cls.uses("__init__", CALLED)]
    else:
        if (named := _named(solver, callee)) is None:
            return None
        sites = named
        if callee.keyword == "class":
            sites += [("cls", use) for use in callee.uses("cls", CALLED)]
    if len(sites) > MOST_SITES:
        return None
    return [
        (word, statement, *_arguments(statement.file, offset + len(word), statement))
        for word, (statement, offset) in sites
        if statement.keyword not in ("def", "class", "from")
    ]


def _named(solver: Solver, callee: Scope) -> list[tuple[str, Use]] | None:
    name, words = callee.name, solver.project.words
    usage = Usage(after=_CALLED_OR_HANDED_ON, lead=solver.models.invoker_before)
    others = (
        [] if callee.scope.keyword == "def" else words.using(name, usage, _homes(solver, callee))
    )
    counts = {
        file: len(file.offsets(name, usage)) for file in sorted({callee.file, *others}, key=_NAME)
    }
    if sum(counts.values()) > MOST_SITES:
        return None
    sites = []
    for file in counts:
        for use in file.module.uses(name, usage):
            if alias := _ALIAS.match(file.text, use.offset + len(name)):
                sites += [(alias[1], other) for other in file.module.uses(alias[1], CALLED)]
            else:
                sites.append((name, use))
    return sites


def _homes(solver: Solver, callee: Scope) -> tuple[str, ...]:
    """Return words of which a calling file must have one, or none if any file may call.

    A name that many define, such as `get`, is sought only where its class or module is named.
    """
    words, name = solver.project.words, callee.name
    is_distinctive = words.definers(name) <= 2 and name not in solver.models.common_methods
    if is_distinctive or words.spread(name) <= FEW_FILES:
        return ()
    if callee.owner:
        return tuple(cls.name for cls in classes.ancestry(solver, callee.owner))
    return callee.file.path.stem, callee.file.path.parent.name


def _arguments(file: SourceFile, offset: int, statement: Statement) -> tuple[set[str], int]:
    """The keywords and the number of positional arguments of the call that starts at `offset`."""
    masked = file.masked
    if masked[offset : offset + 1] == lexer.STRING:  # in a replacement field, or only text
        line = file.text[max(offset - 200, statement.start) : offset]
        in_field = line.rfind("{") > line.rfind("}") and masked[statement.start] != lexer.STRING
        return ({"**"}, 0) if in_field and statement.end - statement.start < 50_000 else (set(), 0)
    while masked.startswith(" ", offset):
        offset += 1
    return lexer.arguments(masked, offset, statement.end)
