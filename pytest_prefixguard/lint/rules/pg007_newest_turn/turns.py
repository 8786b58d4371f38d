"""Whether a value is, or is computed from, the newest user turn."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import children, dotted
from pytest_prefixguard.lint.taint import callers, parameters, stores, variables
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_HISTORY = re.compile(r"(?i)(messages|msgs|history|conversation)$")
_AS_USER_MESSAGE = re.compile(
    r"""role["']?\s*[:=]\s*(["']|[\w.]*\.)(user|human|USER)\b|\(\s*["'](user|human)["']\s*,"""
    r"|(Human|User)Message\w* *\(|user_message\w* *\("
)
_STEPS_BACK = 5  # assignments and calls


def is_newest(node: cst.CSTNode, at: At, steps: int = _STEPS_BACK) -> bool:
    name = dotted(node)
    if name == "input()":
        return True
    if isinstance(node, cst.Name | cst.Attribute):
        if _HISTORY.search(name) or _is_sent(at.solver, at.statement.scope, name):
            return True
        if isinstance(node, cst.Name):
            return _holds_newest(at.solver, at.statement.scope, name, steps)
        if at.solver.models.is_question(node.attr.value) and not name.startswith("self."):
            return True
        # A field of the last message. Another field of a request, such as its user, stays.
        return node.attr.value in ("content", "text") and is_newest(node.value, at, steps)
    if isinstance(node, cst.Subscript) and isinstance(index := node.slice[0].slice, cst.Index):
        key = stores.key_step(index.value)
        if key == "[0]" and _HISTORY.search(name):
            return False
        return bool(at.solver.models.is_question(key)) or is_newest(node.value, at, steps)
    if isinstance(node, cst.Call):
        receiver = [node.func.value] if isinstance(node.func, cst.Attribute) else []
        return any(is_newest(v, at, steps) for v in [*receiver, *(a.value for a in node.args)])
    return any(is_newest(child, at, steps) for child in children(node))


@fact
def _is_sent(solver: Solver, scope: Scope, name: str) -> bool:
    """Whether this function makes a user's message of the value."""
    if name in ("self", "cls") or not (root := name.partition(".")[0]).isidentifier():
        return False
    content = re.compile(
        rf"""(content["']?\s*[:=]|["'](user|human)["']\s*,|[Mm]essage\w* *\()"""
        rf"""(?:\s|#.*\n)*{re.escape(name)}\s*[,)}}]"""
    )
    return any(
        _AS_USER_MESSAGE.search(statement.text) and content.search(statement.text)
        for statement in scope.mentions(root)
    )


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
