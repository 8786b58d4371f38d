"""Whether a value is, or is computed from, the newest user turn."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import children, dotted, integer, literal, walk
from pytest_prefixguard.lint.taint import callers, parameters, stores, variables
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_HISTORY = re.compile(r"(?i)(messages|msgs|history|conversation)$")
_MAY_BE_A_TURN = re.compile("(?i)user|human")
_BEHIND_A_LIST = re.compile(r"([\w.]+)(?:\.append\s*\(|\s*\+=?\s*\[)|\*\s*([\w.]+)\s*,")
_STEPS_BACK = 5  # assignments and calls


def is_newest_text(node: cst.BaseExpression, at: At) -> bool:
    """Whether a value is the text itself, as in `word in message.lower()`."""
    name = re.sub(r"(\.(lower|casefold|strip|split)\(\))+$", "", dotted(node))
    scope = at.statement.scope
    return _is_sent(at.solver, scope, name) or bool(at.solver.models.is_question(name))


def _is_last_content(node: cst.CSTNode) -> bool:
    """`anything[-1]["content"]`"""
    match node:
        case cst.Subscript(
            cst.Subscript(_, [cst.SubscriptElement(cst.Index(place))]),
            [cst.SubscriptElement(cst.Index(key))],
        ):
            return integer(place) == -1 and literal(key) == "content"
    return False


def is_newest(node: cst.CSTNode, at: At, steps: int = _STEPS_BACK) -> bool:
    name = dotted(node)
    if name == "input()" or _is_last_content(node):
        return True
    if isinstance(node, cst.Name | cst.Attribute):
        if _HISTORY.search(name) or _is_sent(at.solver, at.statement.scope, name):
            return True
        if isinstance(node, cst.Name):
            return _holds_newest(at.solver, at.statement.scope, name, steps)
        if at.solver.models.is_question(node.attr.value) and not name.startswith("self."):
            return True
        if node.attr.value in ("embedding", "embeddings"):
            return any(is_newest(n, at, steps) for n in walk(node) if isinstance(n, cst.Call))
        # A field of the last message. Another field of a request, such as its user, stays.
        return node.attr.value in ("content", "text") and is_newest(node.value, at, steps)
    if isinstance(node, cst.Subscript) and isinstance(index := node.slice[0].slice, cst.Index):
        key = stores.key_step(index.value)
        if key == "[0]" and _HISTORY.search(name):
            return False
        is_named = bool(at.solver.models.is_question(key) or _HISTORY.search(key))
        return is_named or is_newest(node.value, at, steps)
    if isinstance(node, cst.Call):
        receiver = [node.func.value] if isinstance(node.func, cst.Attribute) else []
        return any(is_newest(v, at, steps) for v in [*receiver, *(a.value for a in node.args)])
    return any(is_newest(child, at, steps) for child in children(node))


@fact
def _is_sent(solver: Solver, scope: Scope, name: str) -> bool:
    """Whether this function makes a user's message of the value."""
    return next(_sending(solver, scope, name), None) is not None


@fact
def continues_a_history(solver: Solver, scope: Scope, name: str) -> bool:
    """Whether a parameter becomes the next turn of a history that this function did not start."""
    holders = {
        match[1] or match[2]
        for statement in _sending(solver, scope, name)
        for match in _BEHIND_A_LIST.finditer(statement.code)
    }
    code = scope.file.masked[scope.end : scope.stop]
    return any(
        not re.search(rf"\b{re.escape(holder)}(: [^=\n]*)? *= *\[(?!.*\*)|\.clear *\(", code)
        and (holder in scope.parameters or "." in holder)
        for holder in holders
    )


def is_sent_by(solver: Solver, statement: Statement, name: cst.Name) -> bool:
    """Whether this very mention of a variable is in a user's message, or is put in one."""
    if re.match(r"[\w.]+\s*\[\s*-\s*1\s*\]", statement.code):
        return True
    around = requests.enclosing(solver.syntax.tree(statement), name)
    return any(_content(node) is not None for node in around)


def _sending(solver: Solver, scope: Scope, name: str) -> Iterator[Statement]:
    if name in ("self", "cls") or not (root := name.partition(".")[0]).isidentifier():
        return
    for statement, _ in scope.uses(root, ANYHOW):
        if _MAY_BE_A_TURN.search(statement.text) and (tree := solver.syntax.tree(statement)):
            contents = [content for node in walk(tree) if (content := _content(node))]
            if any(name == dotted(part) for content in contents for part in _pieces(content)):
                yield statement


def _content(node: cst.CSTNode) -> cst.BaseExpression | None:
    """The text of a user's message, if `node` is one."""
    if isinstance(node, cst.Dict):
        named = {literal(getattr(each, "key", None)): each.value for each in node.elements}
        return named.get("content") if _is_user(named.get("role")) else None
    if isinstance(node, cst.Tuple) and len(node.elements) == 2:
        return node.elements[1].value if _is_user(node.elements[0].value) else None
    if not isinstance(node, cst.Call) or not node.args:
        return None
    given = {arg.keyword and arg.keyword.value: arg.value for arg in node.args}
    is_user = _is_user(given.get("role") or node.args[0].value)
    if is_user or re.search(r"(?i)(user|human)_?message\w*$", dotted(node.func)):
        return given.get("content") or node.args[-1].value
    return None


def _is_user(role: cst.BaseExpression | None) -> bool:
    written = role and (literal(role) or dotted(role).rpartition(".")[2])
    return written in ("user", "human", "USER", "HUMAN")


def _pieces(content: cst.BaseExpression) -> list[cst.BaseExpression]:
    """Of an f-string, its last field: what comes before is mostly a label or a time."""
    fields = [
        part.expression for part in getattr(content, "parts", ()) if hasattr(part, "expression")
    ]
    return fields[-1:] or [content]


@fact
def _holds_newest(solver: Solver, scope: Scope, name: str, steps: int) -> bool:
    if not steps or name in ("self", "cls") or name.isupper():
        return False
    writers = variables.writers(solver, scope, name, "").statements
    given = [(store.value, s) for s in writers for store in _assignments(solver, s, name)]
    if name in scope.parameters:
        parameter = scope.parameters[name]
        frames = callers.passing(solver, scope, name, q.Query("", reach=2))
        given += [(parameters.argument_for(f, parameter), f.call.at.statement) for f, _ in frames]
    if any(value and is_newest(value, At(solver, s), steps - 1) for value, s in given):
        return True
    # The usual name stands in, unless the value is seen to be a constant.
    is_constant = bool(given) and all(stores.is_fixed_text(value) for value, _ in given)
    return bool(solver.models.is_question(name)) and not is_constant


def _assignments(solver: Solver, statement: Statement, name: str) -> list[stores.Store]:
    found = stores.stores_of(solver, statement).get(name, ())
    return [store for store in found if store.kind == stores.ASSIGN and not store.steps]
