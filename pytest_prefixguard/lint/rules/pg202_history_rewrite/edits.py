"""Old tool results that are replaced on each turn."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_prefixguard.lint.rules.pg201_sliding_window.cuts import OVER_BUDGET
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.source import SourceFile
from pytest_prefixguard.lint.taint.answers import Hits, Source
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_ALL_BUT_NEWEST = [re.compile(r"\[\d?\s*:\s*(?:-(?!1\])|len\()"), re.compile(r"<\s*len\([^\n]*-")]
KIND = "rewrite"
_RESULT_WORDS = (
    "tool tool_result ToolMessage toolResult function_call_output ToolReturnPart".split()
)
_REWRITE = re.compile(
    r"""\[["'](?:content|output)["']\]\s*=[^=]|\.content\s*=[^=]|\w\[\w+\]\s*=[^=]|["']content["']\s*:"""
)
_TOOL_RESULT = re.compile(
    r"""["']tool["']|tool_result|ToolMessage|toolResult|function_call_output|ToolReturn"""
)
_PLACEHOLDER = re.compile(
    r"""placeholder|cleared|stub|omitted|truncat|elided|removed|redacted|pruned|=\s*["'][^"']*["']\s*$|\[:\w+\]""",
    re.IGNORECASE,
)


def search(solver: Solver, file: SourceFile) -> Iterator[tuple[Sink, Hits]]:
    for chosen, edit in _rolling_edits(file) if file in _with_results(solver) else ():
        sink = Sink("history", cst.Name("history"), At(solver, edit), "the result is replaced")
        yield sink, {Source(KIND, chosen, None): ()}


@fact
def _with_results(solver: Solver) -> set[SourceFile]:
    return set().union(*map(solver.project.words.having, _RESULT_WORDS))


def _rolling_edits(file: SourceFile) -> Iterator[tuple[Statement, Statement]]:
    """Where all but the newest tool results are chosen, and where they are then replaced."""
    for match in (m for pattern in _ALL_BUT_NEWEST for m in pattern.finditer(file.text)):
        chosen = file.module.at(match.start())
        scope = chosen.scope
        if scope.keyword != "def" or file.masked[match.start()] != match[0][0]:
            continue
        if not _TOOL_RESULT.search(file.text, scope.start, scope.stop):
            continue
        edit = next(_edits(chosen), None)
        if edit and (
            not OVER_BUDGET.search(file.masked, scope.end, edit.start) or _on_a_copy(chosen)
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


def _loops(statement: Statement) -> bool:
    return any(s.keyword == "for" for s in (statement, *statement.ancestors()))


def _on_a_copy(chosen: Statement) -> bool:
    """An edit of a copy is forgotten, so past its threshold it is made anew on each turn."""
    scope, masked = chosen.scope, chosen.file.masked
    if re.search(r"deepcopy\(", masked[scope.end : chosen.start]):
        return True
    for caller, _ in chosen.file.module.uses(scope.name, CALLED):
        copies = re.findall(
            r"(\w+) = (?:copy\.)?deepcopy\(", masked[caller.scope.end : caller.start]
        )
        if any(re.search(rf"\b{copy}\b", caller.code) for copy in copies):
            return True
    return False
