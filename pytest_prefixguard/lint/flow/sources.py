"""Where volatile values begin. The models name the candidates; each rule has the last word."""

from __future__ import annotations

import libcst as cst

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.flow import parameters
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Call
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Named, Source, Step, union
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.syntax import dotted, literal
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.rules.rule import Reading

WORKING_DIRECTORY: Hits = {Named("cwd", ""): ()}


def found(code: str, node: cst.CSTNode | Place | None, at: At, want: Want) -> Hits:
    if code not in want.codes:
        return NOTHING
    return at.step({Source(code, at.statement, node, want.reach <= 1): ()}, node, "")


def strings(node: cst.CSTNode | None, at: At) -> list[str]:
    """The string constants that a value may be made of."""
    hits = parameters.resolve(node, at, Want(w.STRINGS))
    return [hit.text for hit in hits if isinstance(hit, Named)]


def called(call: Call, name: str, want: Want, *, own: bool = False) -> Hits:
    """The project's `own` functions are read rather than modelled, unless the user lists them."""
    at = call.at
    if want.role == w.FOLDER:
        return WORKING_DIRECTORY if at.flow.models.is_cwd(name) else NOTHING
    codes = (at.flow.models.own_sources if own else at.flow.models.sources)(name) & want.codes
    if not codes:
        return NOTHING
    positional = [arg.value for arg in call.args if not arg.keyword or arg.keyword.value == "args"]
    reading = Reading(
        name=name,
        path=want.path,
        clipped=bool(want.flags & w.CLIPPED),
        arguments=len(positional),
        keywords=len(call.args) - len(positional),
        strings=lambda: [text for node in positional for text in strings(node, at)],
        place=f"{at.statement.file.path.stem}.{at.statement.scope.name}",
        near=want.reach >= w.REACH - 1,
        file_matches=at.statement.file.code_matches,
        in_working_directory=lambda: _lists_working_directory(call, name, positional),
    )
    return union(*[found(c, call.node, at, want) for c in sorted(codes) if RULES[c].fires(reading)])


def _lists_working_directory(call: Call, name: str, values: list[cst.BaseExpression]) -> bool:
    is_function = name.startswith(("os.", "glob."))
    if is_function and not values:
        return True
    folder = values[0] if is_function else getattr(call.func, "value", None)
    if name.startswith("glob.") and (literal(folder) or "").startswith(("*", "./*")):
        return True
    return Named("cwd", "") in parameters.resolve(folder, call.at, Want(w.FOLDER, reach=3))


def by_name(node: cst.CSTNode, name: str, at: At, want: Want) -> Hits:
    """A variable, attribute or key that is a source, or is a source's function, called later."""
    models = at.flow.models
    if want.role == w.FOLDER:
        return WORKING_DIRECTORY if models.is_cwd(name) and not want.path else NOTHING
    if not want.volatile:
        return NOTHING
    if want.head == w.CALL and isinstance(node, cst.Name | cst.Attribute):
        identities = at.trace(node, w.IDENTITY)
        names = [hit.text for hit in identities if isinstance(hit, Named)]
        return union(*[called(Call(node, node, (), at), name, want.rest()) for name in names])
    if "PG006" in want.codes and _is_live_state(node, name, at, want):
        return found("PG006", node, at, want)
    if name not in models.attribute_names or not isinstance(node, cst.Attribute):
        return NOTHING
    return union(*[found(code, node, at, want) for code in models.attributes(dotted(node))])


def _is_live_state(node: cst.CSTNode, name: str, at: At, want: Want) -> bool:
    """A local variable is followed instead: its name adds nothing to where its value is from."""
    if want.reach < w.REACH - 1 or "cache" in name or name.isupper():
        return False
    if want.flags & w.DEFINITION and "memor" in name.lower():  # stores that each offer a tool
        return False
    if not at.flow.models.is_state(name) or want.head.isidentifier() or w.TEST in want.path:
        return False
    return not isinstance(node, cst.Name) or name in at.statement.scope.parameters


def unordered(node: cst.CSTNode, at: At, want: Want) -> Hits:
    """A set is a source only where its order shows."""
    shows = not want.path or want.head == w.ORDER or w.is_index(want.head)
    return found("PG101", node, at, want) if shows else NOTHING


def address(call: Call, want: Want) -> Hits:
    """An object without `__repr__` prints its address."""
    hits = found("PG003", call.node, call.at, want)
    note = Step(call.at.statement, call.node, "without __repr__, it is printed as its address")
    return {hit: (*trace, note) for hit, trace in hits.items()}
