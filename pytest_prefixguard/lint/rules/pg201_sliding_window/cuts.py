"""A window that slides over a list of messages."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cache

import libcst as cst

from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.source import DEFINITION, SourceFile
from pytest_prefixguard.lint.syntax.trees import dotted, integer
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint import sources, volatility
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At
from pytest_prefixguard.lint.taint.stores import REMOVE, Store
from pytest_prefixguard.lint.taint.variables import Variable

_FEW_FILES = 30
_HISTORY_WORDS = "messages history _messages _history role turns conversation".split()
_HISTORY_NAME = re.compile(
    rb"(?i)message|msgs|histor|runs|turns|conversation|chat|context|memory|dialog"
)
# Text that a window cannot do without. Each begins with a literal, which makes the search quick.
_WINDOWS = [
    re.compile(pattern)
    for pattern in (
        rb"\[(?:-[^\]:\n]+|len\([^\n]*-[^\n]*):\s*\]",
        rb"\.pop(?:\([01]\)|left)",
        rb"del \S+\[(?:[01]\]|\d?:)",
        rb"deque\([^)]",
        rb"trim_messages",
    )
]
_LIMIT = re.compile(r"len\([^()]*\)\s*[<>]=?\s*([^:]+?)\s*(?::|\band\b|\belse\b)")
_SIZE = "token|trigger|threshold|budget|chars"
OVER_BUDGET = re.compile(rf"(?i)\b(?:if|while)\b(?=.*[<>]).*(?:{_SIZE})")


def files_near_windows(project: Project) -> set[SourceFile]:
    """The files that cut a history, and those that name the functions that do."""
    words, is_small = project.words, len(project.files) < _FEW_FILES
    likely = set().union(*map(words.having, _HISTORY_WORDS))
    cuts = cache(lambda file: _cuts(file, is_small))
    cutting = [file for file in likely if cuts(file)]
    found = set(cutting)
    for file in cutting:
        starts, names = zip(*_functions(file), strict=True)
        for offset in cuts(file):
            defined = names[: bisect_right(starts, offset)][-3:]
            for name in filter(None, (defined[-1], *filter(_HISTORY_NAME.search, defined))):
                users = words.having(name.decode(errors="replace"))
                found.update(users if len(users) < _FEW_FILES else ())
    return found


def _functions(file: SourceFile) -> list[tuple[int, bytes]]:
    return [(0, b""), *((match.start(), match[1]) for match in DEFINITION.finditer(file.data))]


def _cuts(file: SourceFile, of_any_list: bool) -> list[int]:
    data = file.data
    return [
        match.start()
        for pattern in _WINDOWS
        for match in pattern.finditer(data)
        if of_any_list
        or _HISTORY_NAME.search(data, data.rfind(b"\n", 0, match.start()) + 1, match.end())
    ]


def window(node: cst.Subscript, at: At, query: Query) -> Hits:
    """`history[-n:]`"""
    if not isinstance(part := node.slice[0].slice, cst.Slice):
        return NOTHING
    if query.role != q.HISTORY or query.head not in ("", q.ORDER) or part.upper is not None:
        return NOTHING
    size = _kept(part.lower)
    if size is None or integer(size) == 1 or _is_rare(at.statement, node.value, size):
        return NOTHING
    return sources.found(volatility.WINDOW, node, at, query)


def _kept(bound: cst.BaseExpression | None) -> cst.BaseExpression | None:
    """`n`, of `-n` or `len(history) - n`."""
    match bound:
        case cst.UnaryOperation(operator=cst.Minus()):
            return bound.expression
        case cst.BinaryOperation(operator=cst.Subtract()) if dotted(bound.left) == "len()":
            return bound.right
        case cst.BinaryOperation(operator=cst.Multiply()):
            return _kept(bound.left) and bound
    return None


def _is_rare(statement: Statement, history: cst.BaseExpression, size: cst.BaseExpression) -> bool:
    """Whether the cut is stored, and leaves room to grow until the next: block eviction."""
    scope = statement.scope
    if re.search("compact|summar|compress|condens|overflow", scope.name, re.IGNORECASE):
        return True
    name = re.escape(dotted(history).rpartition(".")[2])
    is_stored = re.match(rf"(del )?[\w.]*\b{name}(\[[^\]]*\])?\s*(=[^=]|$)", statement.code)
    is_handed_back = statement.keyword == "return" and dotted(history) in scope.parameters
    if not (is_stored or is_handed_back):
        return False
    code = statement.preceding
    kept = _terms(cst.Module([]).code_for_node(size))
    limits = [_terms(limit) for limit in _LIMIT.findall(code)]
    # A limit of `n + 1`, for the system message, leaves no room either.
    has_room = bool(limits) and all(
        limit - {"1", "+", "-"} != kept - {"1", "+", "-"} for limit in limits
    )
    return has_room or bool(OVER_BUDGET.search(code))


def _terms(code: str) -> set[str]:
    return set(re.findall(r"\w+|[-+*/]", code)) - {"self"}


def eviction(store: Store, variable: Variable, at: At, query: Query) -> Hits:
    """`history.pop(0)` or `del history[:-n]`, each time that the history is too long."""
    node = store.value
    if store.kind != REMOVE or query.role != q.HISTORY or query.head not in ("", q.ORDER):
        return NOTHING
    if isinstance(node, cst.Subscript) and isinstance(part := node.slice[0].slice, cst.Slice):
        size = _kept(part.upper)
        if size is not None:
            slides = not _is_rare(at.statement, node.value, size)
            return sources.found(volatility.WINDOW, node, at, query) if slides else NOTHING
    one_turn = re.search(r"pop\([01]\)|popleft|\[[01]\]|\[\d?:[23]\]", at.statement.code)
    guards = [s for s in at.statement.ancestors() if s.keyword in ("if", "while")]
    limited = [s for s in guards if re.search(r"\).*>=? *(?![01]\b)\w", s.code)]
    # `if len(h) > 100: while len(h) > 50: h.pop(0)` evicts a block.
    return (
        sources.found(volatility.WINDOW, node, at, query)
        if one_turn and len(limited) == 1
        else NOTHING
    )
