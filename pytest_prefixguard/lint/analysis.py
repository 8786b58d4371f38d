"""One analysis of a project: each sink, followed back to its sources."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import libcst as cst

from pytest_prefixguard.lint.cache import Analysis
from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.flow import (
    dispatch,
    parameters,
    rewrites,
    templates,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import At, Flow
from pytest_prefixguard.lint.flow.expressions import handlers
from pytest_prefixguard.lint.flow.hits import Source, Timing, Trace
from pytest_prefixguard.lint.flow.sinks import KINDS, Sink
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.routes import Route, one_for_each_prompt, route_of
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.workers import deeply, side_by_side

# The two halves of the work. Each has a memo of its own, so one core and two give one result.
_SHARES = (
    frozenset({"prompt", "fills", "key"}),
    frozenset({"tools", "listed", "description", "history"}),
)
_MOST_FUNCTIONS = 10
_WORTH_TWO_PROCESSES = 500_000  # bytes


class Share(NamedTuple):
    routes: list[Route]
    faults: list[Finding]
    templates: list[str]


def start_flow(project: Project, settings: Settings) -> Flow:
    return Flow(project, Models(settings), dict(handlers()))


def analyse(project: Project, settings: Settings) -> Analysis:
    flow = start_flow(project, settings)
    searches = [partial(_search, flow, kinds) for kinds in _SHARES]
    if sum(len(file.data) for file in project.files) < _WORTH_TWO_PROCESSES:
        results = [search() for search in searches]
    else:
        project.vocabulary  # noqa: B018 (built once, before the fork)
        results = side_by_side(searches)
    routes = [route for share in results for route in share.routes]
    faults = sorted({fault for share in results for fault in share.faults})
    templates = sorted({path for share in results for path in share.templates})
    return [*one_for_each_prompt(routes), *faults], templates


def _search(flow: Flow, kinds: frozenset[str]) -> Share:
    flow, files = flow.afresh(), flow.project.files
    candidates = Candidates(flow, kinds)
    routes = deeply(lambda: [route for file in files for route in _routes(flow, candidates, file)])
    return Share(routes, list(_unreadable(files)), list(flow.project.resources.read))


def _routes(flow: Flow, candidates: Candidates, file: SourceFile) -> Iterator[Route]:
    for sink in candidates.sinks_in(file):
        flow.syntax.check(sink.at.statement.scope)
        reached = dict(reaching(sink))
        for source, trace in reached.items():
            # A listing that changes is the fault, whatever its order.
            is_minor = source.code == "PG102" and source._replace(code="PG005") in reached
            if not is_minor and (sink.kind != "key" or _churns(source, trace, sink)):
                yield route_of(flow, source, trace, sink)
    for chosen, edit in rewrites.rolling_edits(file) if "history" in candidates.kinds else ():
        sink = Sink("history", cst.Name("history"), At(flow, edit), "the result is replaced")
        yield route_of(flow, Source("PG202", chosen, None), (), sink)


def reaching(sink: Sink) -> Iterator[tuple[Source, Trace]]:
    role, codes, _ = KINDS[sink.kind]
    flags = w.COVERED * sink.covered | w.DEFINITION * (
        sink.kind in ("tools", "listed", "description")
    )
    flags |= w.EXACT * (bool(sink.path) and sink.path[0].isidentifier())
    flags |= w.KEYS_SORTED * (sink.by_name and sink.kind == "prompt")  # a dict of several prompts
    want = w.Want(role, codes, sink.path, flags, w.REACH)
    sink.at.flow.begin_sink()
    if sink.kind == "fills" and isinstance(sink.value, cst.Call):
        hits = templates.filled_in(dispatch.call_of(sink.value, sink.at), want)
    else:
        hits = sink.at.trace(sink.value, want)
    for hit, trace in parameters.close(sink.at.flow, hits).items():
        if isinstance(hit, Source) and not (hit.far and _is_roundabout(trace)):
            yield hit, trace


def _is_roundabout(trace: Trace) -> bool:
    """A flow that is both wide and long has nearly always mixed up two objects on its way."""
    return len({step.statement.scope for step in trace}) > _MOST_FUNCTIONS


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


def _unreadable(files: Sequence[SourceFile]) -> Iterator[Finding]:
    for file in files:
        for offset, reason in file.faults.items():
            place = file.place(offset)
            yield Finding(place, place, "PG999", "error", f"cannot read this code: {reason}")
