"""Who calls a function: found by its name in the text, then confirmed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import libcst as cst

from pytest_prefixguard.lint.flow import (
    classes,
    containers,
    dispatch,
    expressions,
    parameters,
)
from pytest_prefixguard.lint.flow.engine import At, Call, Flow, Frame, fact
from pytest_prefixguard.lint.flow.hits import Defined
from pytest_prefixguard.lint.flow.want import Want, cost_of
from pytest_prefixguard.lint.index import lexer
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.index.syntax import children, dotted

FEW_FILES = 12
MOST_SITES = 120  # what is called more often than this is plumbing, not a prompt's

_ALIAS = re.compile(r" as (\w+)")


def nodes(at: At) -> Iterator[tuple[cst.CSTNode, At]]:
    """Every node of a statement, with the comprehension and lambda variables that it sees."""
    tree = at.flow.syntax.tree(at.statement)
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
def calls_in(flow: Flow, statement: Statement) -> list[Call]:
    found = nodes(At(flow, statement))
    return [dispatch.call_of(node, at) for node, at in found if type(node) is cst.Call]


def passing(flow: Flow, scope: Scope, name: str, want: Want) -> list[tuple[Frame, Want]]:
    """The calls of `scope` that may pass the parameter `name`."""
    parameter = scope.parameters[name]
    position = parameter.position
    if position is not None:
        position -= parameters.receiver_of(scope) is not None
    built = classes.built_by(flow, scope) if scope.owner and scope.name == "__init__" else []
    frames = []
    for callee in (scope, *built):
        for call, kind, far in calling(
            flow, callee, "" if parameter.star else name, position, want
        ):
            frames.append((parameters.enter(scope, call, kind != "function"), far))
    return frames


def few_callers(flow: Flow, function: Scope) -> list[Call]:
    """The calls of a function, if there are only a few."""
    return [call for call, _, _ in calling(flow, function, "", None, Want("", reach=2))]


def calling(
    flow: Flow, callee: Scope, keyword: str, position: int | None, want: Want
) -> Iterator[tuple[Call, str, Want]]:
    """Calls of a function or class that have `keyword`, `position` or a spread argument."""
    sites = [
        (word, statement)
        for word, statement, keywords, positionals in _mentions(flow, callee)
        if not keyword
        or not keywords.isdisjoint((keyword, "**"))
        or (position is not None and positionals > position)
    ]
    farther = want.spread(cost_of(len(sites)))
    if farther is None:
        return
    for word, statement in dict.fromkeys(sites):
        for call in calls_in(flow, statement):
            if dotted(call.func).rpartition(".")[2] == word:
                targets = dispatch.callees(call)
                for kind in ("function", "method", "class"):
                    if Defined(kind, callee) in targets:
                        yield call, kind, farther


@fact
def _mentions(flow: Flow, callee: Scope) -> list[tuple[str, Statement, set[str], int]]:
    if callee.name == "__init__" and callee.owner:
        inside = classes.descendants(flow, callee.owner)
        sites = [("__init__", *site) for cls in inside for site in _sites(cls, "__init__")]
    elif callee.scope.keyword == "def":
        sites = list(_named(flow, callee.name, [callee.file]))
    else:
        sites = list(islice(_named(flow, callee.name, _likely_files(flow, callee)), MOST_SITES + 1))
        if callee.keyword == "class":
            sites += [("cls", *site) for site in _sites(callee, "cls")]
    found = []
    for word, file, offset in sites if len(sites) <= MOST_SITES else ():
        statement = file.module.at(offset)
        if statement.keyword not in ("def", "class", "from") and offset < statement.end:
            found.append((word, statement, *_arguments(file, offset + len(word), statement)))
    return found


def _likely_files(flow: Flow, callee: Scope) -> list[SourceFile]:
    """A name that many define, such as `get`, is sought only where its class or module is named."""
    words, name = flow.project.words, callee.name
    files = words.having(name)
    if words.definers(name) <= 2 and name not in flow.models.common_methods:
        return files
    if len(files) <= FEW_FILES:
        return files
    homes = [c.name for c in classes.ancestry(flow, callee.owner)] if callee.owner else []
    homes = homes or [callee.file.path.stem, callee.file.path.parent.name]
    near = {callee.file}.union(*map(words.having, homes))
    return [file for file in files if file in near]


def _sites(scope: Scope, word: str) -> Iterator[tuple[SourceFile, int]]:
    return ((scope.file, offset) for offset in scope.occurrences(word, "{}("))


def _named(flow: Flow, name: str, files: list[SourceFile]) -> Iterator[tuple[str, SourceFile, int]]:
    for file in files:
        text = file.text
        for offset in file.occurrences(name):
            after = text[offset + len(name) : offset + len(name) + 1]
            if (after == "(" and not text.endswith(("def ", "class "), 0, offset)) or (
                after == ","
                and flow.models.invoker_before.search(text, max(offset - 90, 0), offset)
            ):
                yield name, file, offset
            elif after == " " and (alias := _ALIAS.match(text, offset + len(name))):
                yield from ((alias[1], file, at) for at in file.occurrences(alias[1], "{}("))


def _arguments(file: SourceFile, offset: int, statement: Statement) -> tuple[set[str], int]:
    """The keywords and the number of positional arguments of the call that starts at `offset`."""
    masked = file.masked
    if masked[offset : offset + 1] == lexer.STRING:  # in a replacement field, or only text
        line = file.text[max(offset - 200, statement.start) : offset]
        in_field = line.rfind("{") > line.rfind("}") and masked[statement.start] != lexer.STRING
        return ({"**"}, 0) if in_field and statement.end - statement.start < 50_000 else (set(), 0)
    return lexer.arguments(masked, offset, statement.end)
