"""Edits of old messages that are chosen by their distance from the end of the history."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from pytest_prefixguard.lint.rules.history import evidence, guards, positions, room
from pytest_prefixguard.lint.rules.history.flow import sink_at
from pytest_prefixguard.lint.rules.history.listed import listed_calls
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    origins,
    tree_of,
)
from pytest_prefixguard.lint.rules.pg202_history_rewrite import edits
from pytest_prefixguard.lint.rules.pg202_history_rewrite.choices import Choice, choice_of
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.taint.answers import Hits, Source, Step
from pytest_prefixguard.lint.taint.solver import Solver

KIND = "rewrite"

# Text that a choice of old messages cannot do without. A literal first makes the search quick.
_MARKS = [
    re.compile(pattern)
    for pattern in (
        rb"reversed\s*\(",
        rb":\s*-",
        rb"\[\s*-\s*(?!1\s*\])",
        rb"-\s*1\s*,\s*-\s*1",
        rb"len\s*\([^\n]*-",
        rb"enumerate\s*\(",
        rb"-=",
        rb"<=?[\w. ]+-",
    )
]
_CONTENT = re.compile(r"(?i)content|output|image|screenshot|observation|tool")
_HISTORY = re.compile(r"(?i)messages|history|memory")
_LARGE = 150  # logical lines: of such a function, only the loop at a mark is read


def search(solver: Solver, file: SourceFile) -> Iterator[tuple[Sink, Hits]]:
    for call, _ in listed_calls(solver, file, KIND):
        sink = sink_at(call, "old results are cleared")
        yield sink, {Source(KIND, call.statement, call.node): ()}
    for block in _blocks(solver, file):
        for edit, choice in islice(_rolling_edits(solver, block), 1):
            place = choice.place
            source = Source(KIND, place.statement, place.node, doubt=_doubt(edit))
            steps = [Step(each, None, "chooses the old messages") for each in choice.through]
            yield sink_at(edit, "the message is rewritten"), {source: tuple(steps)}


def _blocks(solver: Solver, file: SourceFile) -> Iterator[Statement]:
    """The functions, or loops of large ones, that may choose old messages."""
    blocks: dict[Statement, None] = {}
    for mark in evidence.candidates(solver, file, _MARKS):
        scope = mark.scope
        if scope.keyword == "def" and scope.size < _LARGE:
            blocks[scope] = None
        else:
            loops = (s for s in (mark, *mark.parent.body[mark.index :][:6]) if s.keyword == "for")
            blocks[next(loops, mark)] = None
    for block in blocks:
        text = evidence.text_of(block)
        if _CONTENT.search(text) and (evidence.ROLES.search(text) or _HISTORY.search(text)):
            yield block


def _rolling_edits(solver: Solver, block: Statement) -> Iterator[tuple[Value, Choice]]:
    for statement in (block, *block.descendants()):
        if statement.keyword not in ("", "del", "return", "continue"):
            continue
        is_repeated = guards.loops_around(statement) or "for" in statement.code
        if is_repeated and edits.may_edit(statement):
            edit = edits.edit_in(tree_of(solver, statement))
            choice = edit and choice_of(edit)
            if edit and choice and _edits_messages(edit, choice) and not _is_rare(edit, choice):
                yield edit, choice


def _edits_messages(edit: Value, choice: Choice) -> bool:
    scope = edit.statement.scope
    text = " ".join(evidence.text_of(s) for s in {scope, choice.place.statement.scope})
    return bool(
        edits.BULKY.search(text) or (evidence.ROLES.search(text) and not choice.is_last_turn)
    )


def _is_rare(edit: Value, choice: Choice) -> bool:
    """Whether the edit waits for a batch, an error, or a size that it then stays below."""
    solver = edit.solver
    if choice.bound and positions.moves_in_steps(choice.bound):
        return True
    outermost = [edit.statement, *guards.loops_around(edit.statement)][-1]
    if room.follows_an_error(solver, outermost):
        return True
    return room.waits(solver, outermost, choice.target) and not _is_on_a_copy(edit)


def _is_on_a_copy(edit: Value) -> bool:
    """An edit of a copy is forgotten, so past its threshold it is made anew on each turn."""
    scope = edit.statement.scope
    if re.search(r"deepcopy\s*\(", edit.statement.preceding):
        return True
    sites = [statement for statement, _ in scope.file.module.uses(scope.name, CALLED)]
    return any(
        called(part.node) == "deepcopy"
        for site in sites
        for part in origins(tree_of(edit.solver, site))
    )


def _doubt(edit: Value) -> str:
    outermost = [edit.statement, *guards.loops_around(edit.statement)][-1]
    return "it may be part of a compaction" * room.may_be_compaction(edit.solver, outermost)
