"""Edits of old messages that are chosen by their distance from the end of the history."""

from __future__ import annotations

import re
from collections.abc import Iterator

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
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.syntax.source import SourceFile
from pytest_prefixguard.lint.taint.answers import Hits, Source, Step
from pytest_prefixguard.lint.taint.solver import Solver, fact

KIND = "rewrite"

_FROM_THE_END = re.compile(
    r"reversed|:\s*-|-\s*1\s*,\s*-\s*1|len\s*\([^\n]*-|\s-\s|\[\s*-"
    r"|\bif\s+\w+\s+(?:not\s+)?in\s+\w+\s*:|\bnot in\b"
)


def search(solver: Solver, file: SourceFile) -> Iterator[tuple[Sink, Hits]]:
    for call, _ in listed_calls(solver, file, KIND):
        sink = sink_at(call, "old results are cleared")
        yield sink, {Source(KIND, call.statement, call.node): ()}
    reported = set()
    for statement in evidence.candidates(solver, file, edits.MARKS):
        scope = statement.scope
        if scope in reported or scope.keyword != "def":
            continue
        if not guards.loops_around(statement) and not re.search(r"\bfor\b", statement.code):
            continue
        if not _may_choose(solver, scope):
            continue
        edit = edits.edit_in(tree_of(solver, statement))
        choice = edit and choice_of(edit)
        if edit and choice and _edits_messages(edit, choice) and not _is_rare(edit, choice):
            reported.add(scope)
            place = choice.place
            source = Source(KIND, place.statement, place.node, doubt=_doubt(edit))
            steps = [Step(each, None, "chooses the old messages") for each in choice.through]
            yield sink_at(edit, "the message is rewritten"), {source: tuple(steps)}


@fact
def _may_choose(solver: Solver, function: Scope) -> bool:
    """By its text alone, whether a function may choose old messages."""
    text = evidence.text_of(function)
    if not (evidence.ROLES.search(text) or re.search(r"(?i)messages|history", text)):
        return False
    return bool(_FROM_THE_END.search(function.file.masked, function.end, function.stop))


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
