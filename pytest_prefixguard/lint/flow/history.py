"""Sources in a list of messages: a window that slides, and old results that are rewritten."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_prefixguard.lint.flow import sources
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Flow
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.outline import Statement
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.index.syntax import dotted, integer, walk

_FEW_FILES = 30
_HISTORY_WORDS = frozenset(b"messages history _messages _history role turns conversation".split())
_HISTORY_NAME = re.compile(
    rb"(?i)message|msgs|histor|runs|turns|conversation|chat|context|memory|dialog"
)
_DEFINITION = re.compile(rb"def (\w+)")
# Text that a window cannot do without. Each begins with a literal, which makes the search quick.
_WINDOWS = [
    re.compile(pattern)
    for pattern in (
        rb"\[(?:-[^\]:\n]+|len\([^\n]*-[^\n]*):\s*\]",
        rb"\.pop(?:\([01]\)|left)",
        rb"del \S+\[(?:[01]\]|\d?:)",
        rb"deque\([^)]|trim_messages",
    )
]
_ALL_BUT_NEWEST = [re.compile(r"\[\d?\s*:\s*(?:-(?!1\])|len\()"), re.compile(r"<\s*len\([^\n]*-")]
_RESULT_WORDS = frozenset(
    b"tool tool_result ToolMessage toolResult function_call_output ToolReturnPart".split()
)

_LIMIT = re.compile(r"len\(([^()]*)\)\s*>=?\s*([^:]+?)\s*(?::|\band\b)")
_OVER_BUDGET = re.compile(
    r"\b(?:if|while)\b[^\n]*(?:token|trigger|threshold|budget|_size\(|chars)[^\n]*[<>]|\b(?:if|while)\b[^\n]*[<>][^\n]*(?:token|trigger|threshold|budget|chars)",
    re.IGNORECASE,
)
_REWRITE = re.compile(
    r"""\[["'](?:content|output)["']\]\s*=[^=]|\.content\s*=[^=]|\w\[\w+\]\s*=[^=]|["']content["']\s*:"""
)
_TOOL_RESULT = re.compile(
    r"""["']tool["']|tool_result|ToolMessage|toolResult|function_call_output|ToolReturn"""
)


def files_near_windows(flow: Flow) -> set[SourceFile]:
    """The files that cut a history, and those that name the functions that do."""
    project, found = flow.project, set()
    for file in project.files:
        if file.words.isdisjoint(_HISTORY_WORDS):
            continue
        for match in (m for pattern in _WINDOWS for m in pattern.finditer(file.data)):
            line = file.data[file.data.rfind(b"\n", 0, match.start()) + 1 : match.end()]
            if _HISTORY_NAME.search(line) or len(project.files) < _FEW_FILES:
                found.add(file)
                defined = _DEFINITION.findall(file.data, 0, match.start())[-3:]
                for name in defined[-1:] + [n for n in defined if _HISTORY_NAME.search(n)]:
                    users = project.having(name.decode(errors="replace"))
                    found.update(users if len(users) < _FEW_FILES else ())
    return found


def window(node: cst.Subscript, part: cst.Slice, at: At, want: Want) -> Hits:
    """`history[-n:]`"""
    if want.role != w.HISTORY or want.head not in ("", w.ORDER) or part.upper is not None:
        return NOTHING
    size = _kept(part.lower)
    if size is None or integer(size) == 1 or _is_rare(at.statement, node.value, size):
        return NOTHING
    return sources.found("PG201", node, at, want)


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
    scope, masked = statement.scope, statement.file.masked
    if re.search("compact|summar|compress|condens|overflow", scope.name, re.IGNORECASE):
        return True
    before = masked[scope.end : statement.start]
    limits = [limit for _, limit in _LIMIT.findall(before + statement.code)]
    limits += re.findall(r"len\([^()]*\)\s*<=?\s*([^:]+?)\s*:", before)
    own = {part for node in walk(size) if (part := _atom(node))}
    has_slack = any(
        not own & set(re.findall(r"\w+", limit)) - {"self"}
        or re.search(r"[*+]", limit)
        or "//" in statement.code
        for limit in limits
    ) and not any(
        re.sub(r"\s", "", limit) in re.sub(r"\s", "", statement.code).partition("[-")[2]
        and "//" not in statement.code
        for limit in limits
    )
    name = dotted(history).rpartition(".")[2]
    is_stored = re.match(
        rf"(del )?[\w.]*\b{re.escape(name)}(\[[^\]]*\])?\s*(=[^=]|$)", statement.code
    )
    is_parameter = dotted(history) in scope.parameters and statement.keyword == "return"
    return bool(is_stored or is_parameter) and (has_slack or bool(_OVER_BUDGET.search(before)))


def _atom(node: cst.CSTNode) -> str:
    if isinstance(node, cst.Attribute):
        return node.attr.value
    return node.value if isinstance(node, cst.Name | cst.Integer) else ""


def eviction(node: cst.BaseExpression | None, at: At, want: Want | None) -> Hits:
    """`history.pop(0)` or `del history[:-n]`, each time that the history is too long."""
    if want is None or want.role != w.HISTORY or want.head not in ("", w.ORDER):
        return NOTHING
    if isinstance(node, cst.Subscript) and isinstance(part := node.slice[0].slice, cst.Slice):
        size = _kept(part.upper)
        if size is not None:
            slides = not _is_rare(at.statement, node.value, size)
            return sources.found("PG201", node, at, want) if slides else NOTHING
    one_turn = re.search(r"pop\([01]\)|popleft|\[[01]\]|\[\d?:[23]\]", at.statement.code)
    guards = [s for s in at.statement.ancestors() if s.keyword in ("if", "while")]
    limited = [s for s in guards if re.search(r"\).*>=? *(?![01]\b)\w", s.code)]
    # `if len(h) > 100: while len(h) > 50: h.pop(0)` evicts a block.
    return sources.found("PG201", node, at, want) if one_turn and len(limited) == 1 else NOTHING


def rewrites(flow: Flow, file: SourceFile) -> Iterator[tuple[Statement, Statement]]:
    """Where all but the newest tool results are chosen, and where they are then replaced."""
    if file.words.isdisjoint(_RESULT_WORDS):
        return
    for match in (m for pattern in _ALL_BUT_NEWEST for m in pattern.finditer(file.text)):
        chosen = file.module.at(match.start())
        scope = chosen.scope
        if scope.keyword != "def" or file.masked[match.start()] != match[0][0]:
            continue
        if not _TOOL_RESULT.search(file.text, scope.start, scope.stop):
            continue
        edit = next(_edits(chosen), None)
        if edit and (
            not _OVER_BUDGET.search(file.masked, scope.end, edit.start) or _on_a_copy(flow, chosen)
        ):
            yield chosen, edit


def _edits(chosen: Statement) -> Iterator[Statement]:
    blocks = [chosen] if chosen.body else []
    if name := re.match(r"(\w+)\s*=", chosen.code):
        later = [s for s in chosen.scope.mentions(name[1]) if s.start > chosen.start]
        blocks = [s for s in later if s.keyword in ("for", "if") and _loops(s)]
    for block in filter(_loops, blocks):
        for statement in block.descendants():
            if _REWRITE.search(statement.text) and _PLACEHOLDER.search(statement.text):
                yield statement


_PLACEHOLDER = re.compile(
    r"""placeholder|cleared|stub|omitted|truncat|elided|removed|redacted|pruned|=\s*["'][^"']*["']\s*$|\[:\w+\]""",
    re.IGNORECASE,
)


def _loops(statement: Statement) -> bool:
    return any(s.keyword == "for" for s in (statement, *statement.ancestors()))


def _on_a_copy(flow: Flow, chosen: Statement) -> bool:
    """An edit of a copy is forgotten, so past its threshold it is made anew on each turn."""
    scope, masked = chosen.scope, chosen.file.masked
    if re.search(r"deepcopy\(", masked[scope.end : chosen.start]):
        return True
    for offset in chosen.file.occurrences(scope.name, "{}("):
        caller = chosen.file.module.at(offset)
        copies = re.findall(
            r"(\w+) = (?:copy\.)?deepcopy\(", masked[caller.scope.end : caller.start]
        )
        if any(re.search(rf"\b{copy}\b", caller.code) for copy in copies):
            return True
    return False
