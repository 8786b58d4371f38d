"""Where volatile values begin. The models list the candidates, and each rule's hooks decide."""

from __future__ import annotations

import re
from functools import partial

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW, CALLED
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.syntax.trees import dotted, literal
from pytest_prefixguard.lint.taint import branches, parameters, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, Source, Step, doubted, union
from pytest_prefixguard.lint.taint.hooks import SourceUse
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Call

_TOO_FAR = "the flow passes many callers or long functions"

WORKING_DIRECTORY: Hits = {Named("cwd", ""): ()}


def found(kind: str, node: cst.CSTNode | Place | None, at: At, query: Query) -> Hits:
    if kind not in query.kinds:
        return NOTHING
    doubt = _TOO_FAR if query.reach == q.BEYOND_REACH else ""
    return at.step({Source(kind, at.statement, node, query.reach <= 1, doubt): ()}, node, "")


def strings(node: cst.CSTNode | None, at: At) -> list[str]:
    """The string constants that a value may be made of."""
    hits = parameters.resolve(node, at, Query(q.STRINGS))
    return [hit.text for hit in hits if isinstance(hit, Named)]


def called(call: Call, name: str, query: Query, *, own: bool = False) -> Hits:
    """Return the sources that a call is.

    The project's `own` functions match only if the user lists them; otherwise their code is read.
    """
    at = call.at
    if query.role == q.FOLDER:
        return WORKING_DIRECTORY if at.solver.models.is_cwd(name) else NOTHING
    kinds = (at.solver.models.own_sources if own else at.solver.models.sources)(name) & query.kinds
    if not kinds:
        return NOTHING
    positional = [arg.value for arg in call.args if not arg.keyword or arg.keyword.value == "args"]
    use = SourceUse(
        name=name,
        path=query.path,
        clipped=bool(query.flags & q.CLIPPED),
        arguments=len(positional),
        keywords=len(call.args) - len(positional),
        strings=lambda: [text for node in positional for text in strings(node, at)],
        place=f"{at.statement.file.path.stem}.{at.statement.scope.name}",
        near=query.reach >= q.REACH - 1,
        has_run=partial(_has_run, at),
        in_working_directory=lambda: _lists_working_directory(call, name, positional),
    )
    hits = []
    for kind in sorted(kinds):
        if (hooks := at.solver.hooks[kind]).fires(use):
            hits.append(doubted(found(kind, call.node, at, query), hooks.doubt(use)))
    return branches.if_called(union(*hits), at)


def _has_run(at: At, word: str, pattern: str) -> bool:
    here, words = at.statement, at.solver.project.words
    for statement, _ in here.file.module.uses(word, ANYHOW):
        scope = statement.scope
        if not re.search(pattern, statement.code):
            continue
        if scope is here.scope:
            if statement.start < here.start:
                return True
        elif scope.keyword != "def" or scope.name == "__init__" or words.using(scope.name, CALLED):
            return True
    return False


def _lists_working_directory(call: Call, name: str, values: list[cst.BaseExpression]) -> bool:
    is_function = name.startswith(("os.", "glob."))
    if is_function and not values:
        return True
    folder = values[0] if is_function else getattr(call.func, "value", None)
    if name.startswith("glob.") and (literal(folder) or "").startswith(("*", "./*")):
        return True
    return Named("cwd", "") in parameters.resolve(folder, call.at, Query(q.FOLDER, reach=3))


def by_name(node: cst.CSTNode, name: str, at: At, query: Query) -> Hits:
    """A variable, attribute or key that is a source, or is a source's function, called later."""
    models = at.solver.models
    if query.role == q.FOLDER:
        return WORKING_DIRECTORY if models.is_cwd(name) and not query.path else NOTHING
    if not query.volatile:
        return NOTHING
    if query.head == q.CALL and isinstance(node, cst.Name | cst.Attribute):
        identities = at.trace(node, q.IDENTITY)
        names = [hit.text for hit in identities if isinstance(hit, Named)]
        return union(*[called(Call(node, node, (), at), name, query.rest()) for name in names])
    if name not in models.attribute_names or not isinstance(node, cst.Attribute):
        return NOTHING
    return union(*[found(kind, node, at, query) for kind in models.attributes(dotted(node))])


def unordered(node: cst.CSTNode, at: At, query: Query) -> Hits:
    """Report a set as a source, if the query depends on its order."""
    shows = not query.path or query.head == q.ORDER or q.is_index(query.head)
    return found(volatility.SET_ORDER, node, at, query) if shows else NOTHING


def address(call: Call, query: Query) -> Hits:
    """Report an object without `__repr__` as a source, since it prints its address."""
    hits = found(volatility.PROCESS, call.node, call.at, query)
    note = Step(call.at.statement, call.node, "without __repr__, it is printed as its address")
    return {hit: (*trace, note) for hit, trace in hits.items()}
