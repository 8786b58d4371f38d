"""Who calls a function: found by its name in the text, then confirmed."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_prefixguard.lint.flow import calls, classes, containers, expressions, parameters
from pytest_prefixguard.lint.flow.engine import At, Call, Flow, Frame, fact
from pytest_prefixguard.lint.flow.hits import Defined
from pytest_prefixguard.lint.flow.want import Want, cost_of
from pytest_prefixguard.lint.index import lexer
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.index.syntax import children, dotted

_CALLED_OR_PASSED = re.compile(r"\s*(\(|,|as\s+(\w+))")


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
    return [calls.call_of(node, at) for node, at in found if type(node) is cst.Call]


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
                targets = calls.callees(call)
                for kind in ("function", "method", "class"):
                    if Defined(kind, callee) in targets:
                        yield call, kind, farther


@fact
def _mentions(flow: Flow, callee: Scope) -> list[tuple[str, Statement, set[str], int]]:
    found = []
    if callee.name == "__init__" and callee.owner:
        inside = classes.descendants(flow, callee.owner)
        sites = [("__init__", *site) for cls in inside for site in _sites(cls, "__init__")]
    else:
        sites = _named(flow, callee.name)
        if callee.keyword == "class":
            sites = sites + [("cls", *site) for site in _sites(callee, "cls")]
        elif callee.scope.keyword == "def":
            sites = [site for site in sites if site[1] is callee.file]
    for word, file, offset in sites:
        statement = file.module.at(offset)
        if statement.keyword not in ("def", "class", "from") and offset < statement.end:
            found.append((word, statement, *_arguments(file, offset + len(word), statement)))
    return found


def _sites(scope: Scope, word: str) -> Iterator[tuple[SourceFile, int]]:
    for match in re.compile(rf"\b{word}\(").finditer(scope.file.masked, scope.end, scope.stop):
        yield scope.file, match.start()


@fact
def _named(flow: Flow, name: str) -> list[tuple[str, SourceFile, int]]:
    found = []
    for file, offset in flow.project.uses(name, _CALLED_OR_PASSED):
        match = _CALLED_OR_PASSED.match(file.text, offset + len(name))
        assert match
        if match[2]:
            found += [(match[2], file, at) for at in file.followed_by(match[2], _CALLED_OR_PASSED)]
        elif match[1] == "(" or flow.models.invoker_before.search(
            file.text[max(offset - 90, 0) : offset]
        ):
            found.append((name, file, offset))
    return [site for site in found if not site[1].text.endswith("def ", 0, site[2])]


def _arguments(file: SourceFile, offset: int, statement: Statement) -> tuple[set[str], int]:
    """The keywords and the number of positional arguments of the call that starts at `offset`."""
    masked = file.masked
    if masked[offset : offset + 1] == lexer.STRING:  # in a replacement field, or only text
        is_prose = not statement.code.strip(lexer.STRING + " \n")
        return (set(), 0) if is_prose else ({"**"}, 0)
    keywords: set[str] = set()
    positionals = 0
    start, named = offset + 1, False
    for end in lexer.separators(masked, start, statement.end):
        text = masked[start:end].strip()
        if masked[end] == "=":
            keywords.add(text)
            named = True
        elif masked[end] != ":":
            if text.startswith("*"):
                keywords.add("**")
            positionals += bool(text) and not named
            start, named = end + 1, False
    return keywords, positionals
