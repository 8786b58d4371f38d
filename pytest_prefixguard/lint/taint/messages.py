"""What the shape of a message or block says about its place in the cached prefix."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal, walk
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import Named
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_TURN_ROLES = frozenset({"user", "human", "assistant", "ai", "model", "tool", "function"})
_IS_SYSTEM = re.compile(
    r"""(\w+)(?:\[-?\w+\])?(?:\.role|\[["']role["']\]|\.get\(["']role["']\))(?:\.value)?"""
    r"""\s*(?:==|is|in)\s*[(\[{]?[\w."']*(?i:system)|isinstance\((\w+)[^,]*,\s*[\w.]*System"""
)
_BREAKPOINT_KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")


def role_of(node: cst.CSTNode | None) -> str:
    """A role, written as a string, an enum member or a setting such as `self.system_role`."""
    if node is None:
        return ""
    if isinstance(node, cst.IfExp):
        return max(role_of(node.body), role_of(node.orelse), key="system".__eq__)
    written = literal(node)
    name = (written or dotted(node).removesuffix(".value").rpartition(".")[2]).lower()
    words = [name] if written else name.split("_")
    if "system" in words or "developer" in words:
        return "system"
    return "turn" if _TURN_ROLES.intersection(words) else ""


def is_conversation_turn(fields: Mapping[str, cst.BaseExpression]) -> bool:
    return role_of(fields.get("role")) == "turn"


@fact
def known_as_system(solver: Solver, statement: Statement) -> frozenset[str]:
    """The variables that a condition around `statement` has found to be system messages."""
    if statement is statement.scope or statement.parent is statement.scope:
        return frozenset()
    header = statement.parent
    tested = _IS_SYSTEM.findall(header.text) if header.keyword in ("if", "elif") else []
    return known_as_system(solver, header) | {by_role or by_class for by_role, by_class in tested}


def has_breakpoint(node: cst.CSTNode, at: At) -> bool:
    """Whether a block, or any block of a list, may carry a cache breakpoint."""
    for part in walk(node):
        keyword = part.keyword if isinstance(part, cst.Arg) else None
        if (keyword.value if keyword else literal(part)) in _BREAKPOINT_KEYS:
            return True
    if isinstance(node, cst.Dict | cst.BaseString):
        return False
    paths = [path for key in _BREAKPOINT_KEYS[:2] for path in ((key,), (q.EACH, key))]
    return any(
        Named("builtin", "dict") in at.trace(node, Query(q.NAMES, path=path)) for path in paths
    )


def counts_breakpoints(at: At, query: Query) -> bool:
    if query.role != q.TEXT or query.path or query.flags & (q.COVERED | q.PRINTED):
        return False
    return any(map(at.statement.file.has, (*_BREAKPOINT_KEYS, "CACHE", "cached")))


def follows_last_breakpoint(
    elements: Sequence[cst.BaseElement], index: int, at: At, query: Query
) -> bool:
    if not index or not counts_breakpoints(at, query):
        return False
    marked = [has_breakpoint(element.value, at) for element in elements]
    return any(marked[:index]) and not any(marked[index:])
