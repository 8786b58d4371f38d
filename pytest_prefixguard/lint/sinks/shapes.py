"""All the shapes of sink, and the sinks of one statement."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.sinks.ahead import MessageAheadOfHistory
from pytest_prefixguard.lint.sinks.arguments import CallArgument
from pytest_prefixguard.lint.sinks.builders import BuilderResult
from pytest_prefixguard.lint.sinks.fields import AssignedField, DictEntry
from pytest_prefixguard.lint.sinks.sink import KINDS, Shape, Sink
from pytest_prefixguard.lint.sinks.system_messages import SystemMessage
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.taint import callers
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

__all__ = ["KINDS", "Sink", "shapes", "sinks_in"]

_SHAPES = (
    CallArgument,
    SystemMessage,
    MessageAheadOfHistory,
    DictEntry,
    AssignedField,
    BuilderResult,
)


@fact
def shapes(solver: Solver) -> list[Shape]:
    return [shape(solver) for shape in _SHAPES]


@fact
def _by_node(solver: Solver) -> dict[type, list[Shape]]:
    types = {node for shape in _SHAPES for node in shape.nodes}
    return {node: [shape for shape in shapes(solver) if node in shape.nodes] for node in types}


def sinks_in(solver: Solver, statement: Statement) -> Iterator[Sink]:
    by_node, name = _by_node(solver), statement.scope.name
    doubt = ""
    if solver.models.only_measures(name) and not requests.calls_a_model(solver, statement):
        doubt = f"{name}() seems only to measure the prompt"
    for node, at in callers.nodes(At(solver, statement)):
        for shape in by_node.get(type(node), ()):
            for sink in shape.match(node, at):
                yield sink._replace(doubt=doubt) if doubt else sink
