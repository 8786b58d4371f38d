"""One search: from the sinks of a statement back to their sources."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import libcst as cst

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.flow import dispatch, parameters, templates
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import At, Flow
from pytest_prefixguard.lint.flow.expressions import handlers
from pytest_prefixguard.lint.flow.hits import Source, Timing, Trace
from pytest_prefixguard.lint.flow.sinks import KINDS, Sink
from pytest_prefixguard.lint.index.outline import Statement
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.routes import Route, route_of, start_of
from pytest_prefixguard.lint.settings import Settings

_MOST_FUNCTIONS = 10
_MOST_STATEMENTS = 25


class Task(NamedTuple):
    start: Place  # the note tells it from any other search of the same statement
    run: Callable[[], Iterator[Route]]


def start_flow(project: Project, settings: Settings) -> Flow:
    return Flow(project, Models(settings), dict(handlers()))


def tasks_in(file: SourceFile, candidates: Candidates) -> Iterator[Task]:
    for statement, group in groupby(candidates.sinks_in(file), lambda sink: sink.at.statement):
        sinks = list(group)
        note = repr([(s.kind, s.label, s.by_name, s.path, s.covered) for s in sinks])
        yield Task(start_of(statement, note), partial(_routes, statement, sinks))
    for chosen, edit in candidates.rewrites_in(file):
        yield Task(start_of(chosen), partial(_rewritten, chosen, At(candidates.flow, edit)))


def _routes(statement: Statement, sinks: list[Sink]) -> Iterator[Route]:
    flow = sinks[0].at.flow
    statement.note_whole()
    flow.syntax.check(statement.scope)
    for sink in sinks:
        reached = dict(reaching(sink))
        for source, trace in reached.items():
            # A listing that changes is the fault, whatever its order.
            is_minor = source.code == "PG102" and source._replace(code="PG005") in reached
            if not is_minor and (sink.kind != "key" or _churns(source, trace, sink)):
                yield route_of(flow, source, trace, sink)


def _rewritten(chosen: Statement, edit: At) -> Iterator[Route]:
    chosen.note_whole()
    sink = Sink("history", cst.Name("history"), edit, "the result is replaced")
    yield route_of(edit.flow, Source("PG202", chosen, None), (), sink)


def reaching(sink: Sink) -> Iterator[tuple[Source, Trace]]:
    role, codes, _ = KINDS[sink.kind]
    flags = w.COVERED * sink.covered | w.DEFINITION * (
        sink.kind in ("tools", "listed", "description")
    )
    flags |= w.EXACT * (bool(sink.path) and sink.path[0].isidentifier())
    flags |= w.KEYS_SORTED * (sink.by_name and sink.kind == "prompt")  # a dict of several prompts
    want = w.Want(role, codes, sink.path, flags, w.REACH)
    with sink.at.flow.fused():
        if sink.kind == "fills" and isinstance(sink.value, cst.Call):
            hits = templates.filled_in(dispatch.call_of(sink.value, sink.at), want)
        else:
            hits = sink.at.trace(sink.value, want)
        hits = parameters.close(sink.at.flow, hits)
    for hit, trace in hits.items():
        if isinstance(hit, Source) and not (hit.far and _is_roundabout(trace)):
            yield hit, trace


def _is_roundabout(trace: Trace) -> bool:
    """A flow that is both wide and long has nearly always mixed up two objects on its way."""
    lines = {step.statement for step in trace}
    return len(lines) > _MOST_STATEMENTS or len({s.scope for s in lines}) > _MOST_FUNCTIONS


def _churns(source: Source, trace: Trace, sink: Sink) -> bool:
    """A random key for each conversation is the advice, not a fault."""
    if source.code != "PG002":
        return True
    lines = [step.statement.code for step in trace[1:]] + [
        sink.at.statement.code.partition("cache")[2]
    ]
    names_conversation = any(re.search("session|conversation|thread|chat_", line) for line in lines)
    if source.statement.code.startswith("self."):
        return False
    return not names_conversation and all(step.timing is not Timing.INIT for step in trace)
