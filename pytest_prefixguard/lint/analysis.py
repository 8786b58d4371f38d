"""From sinks to findings."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

import libcst as cst

from pytest_prefixguard.lint.findings import Finding, Place
from pytest_prefixguard.lint.flow import formatting, parameters, sinks
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.flow.expressions import handlers
from pytest_prefixguard.lint.flow.hits import Source, Timing, Trace
from pytest_prefixguard.lint.flow.sinks import Sink
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.settings import Settings

PREFIX_CODES = frozenset(code for code in RULES if code < "PG2")
_ROLES = {"prompt": w.TEXT, "description": w.TEXT, "tools": w.TOOLS}
_TARGETS = {
    "prompt": "the system prompt",
    "description": "a tool definition",
    "tools": "the tool definitions",
}
_T = TypeVar("_T")


class Route(NamedTuple):
    """One way from a source to a sink."""

    finding: Finding
    prompts: frozenset[object]  # routes from one source that share any of these are one fault
    sink: object
    passes: frozenset[object]
    by_name: bool


def start_flow(project: Project, settings: Settings) -> Flow:
    return Flow(project, Models(settings), dict(handlers()))


def deeply(work: Callable[[], _T]) -> _T:
    """Run `work` with room to recurse as far as a flow is long."""
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    stack = threading.stack_size(512 << 20)
    sys.setrecursionlimit(400_000)
    gc.disable()  # the analysis frees next to nothing
    outcome: Future[_T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=attempt, daemon=True).start()  # Ctrl-C must not wait for it
        return outcome.result()
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


def analyse(project: Project, settings: Settings) -> list[Finding]:
    flow = start_flow(project, settings)
    candidates = Candidates(flow)

    def search() -> list[Route]:
        return [route for file in project.files for route in _routes(flow, candidates, file)]

    return [*one_for_each_prompt(deeply(search)), *_unreadable(project.files)]


def _routes(flow: Flow, candidates: Candidates, file: SourceFile) -> Iterator[Route]:
    for statement in candidates.in_file(file):
        for sink in sinks.sinks_in(flow, statement):
            for source, trace in reaching(sink):
                yield _route(flow, source, trace, sink)


def reaching(sink: Sink) -> Iterator[tuple[Source, Trace]]:
    want = w.Want(_ROLES[sink.kind], PREFIX_CODES, sink.path, w.COVERED * sink.covered, w.REACH)
    for hit, trace in parameters.close(sink.at.flow, sink.at.trace(sink.value, want)).items():
        if isinstance(hit, Source):
            yield hit, trace


def _route(flow: Flow, source: Source, trace: Trace, sink: Sink) -> Route:
    rule, statement = RULES[source.code], sink.at.statement
    origin = flow.syntax.place(source.statement, source.node, rule.changes)
    end = flow.syntax.place(statement, sink.value, sink.label)
    steps: dict[tuple[str, int], Place] = {}
    for step in trace:
        if step.note:
            place = flow.syntax.place(step.statement, step.node, step.note)
            steps[place[:2]] = place
    between = tuple(p for line, p in steps.items() if line not in (origin[:2], end[:2]))
    severity = "error" if rule.within_conversation and _is_fresh(trace) else "warning"
    message = f"{rule.subject} reaches {_TARGETS[sink.kind]}"
    finding = Finding(origin, end, source.code, severity, message, between)
    built = [step.node for step in trace if step.note == formatting.BUILT]
    prompts: set[object] = {built[-1]} if built else set()
    if sink.by_name or (not built and not isinstance(sink.value, cst.BaseString)):
        prompts.add((statement.scope, sink.label) if sink.by_name else sink.kind)
    passes = frozenset(step.statement for step in trace) - {statement}
    return Route(finding, frozenset(prompts), statement, passes, sink.by_name)


def _is_fresh(trace: Trace) -> bool:
    """Whether the source is read again for each request, rather than kept."""
    kept, lazy = None, False
    for step in trace:
        if step.timing is Timing.LAZY:
            lazy, kept = True, None if step.statement is trace[0].statement else kept
        elif step.timing is Timing.DEFAULT:
            lazy, kept = True, Timing.INIT
        elif step.timing is Timing.BUILT:
            lazy, kept = False, None if kept is Timing.INIT else kept
        elif step.timing and not lazy and kept is not Timing.IMPORT:
            kept = step.timing
    return kept is None


def one_for_each_prompt(routes: Sequence[Route]) -> Iterator[Finding]:
    """A prompt passes several sinks on its way out. Report it once, at the surest of them."""
    by_source: dict[tuple[str, Place], list[list[Route]]] = {}
    for route in routes:
        groups = by_source.setdefault((route.finding.code, route.finding.source), [])
        joined = [group for group in groups if any(_same_prompt(route, r) for r in group)]
        groups[:] = [group for group in groups if not any(group is j for j in joined)]
        groups.append([route, *(member for group in joined for member in group)])
    for groups in by_source.values():
        for group in groups:
            yield min(group, key=_preference).finding


def _same_prompt(a: Route, b: Route) -> bool:
    return (
        a.sink == b.sink or a.sink in b.passes or b.sink in a.passes or bool(a.prompts & b.prompts)
    )


def _preference(route: Route) -> tuple[object, ...]:
    finding = route.finding
    return (finding.severity != "error", route.by_name, len(finding.trace), finding.sink)


def _unreadable(files: Sequence[SourceFile]) -> Iterator[Finding]:
    for file in files:
        for offset, reason in file.faults.items():
            place = file.place(offset)
            yield Finding(place, place, "PG999", "error", f"cannot read this code: {reason}")
