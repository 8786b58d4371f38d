"""From sinks to findings."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import libcst as cst

from pytest_prefixguard.lint.cache import Analysis
from pytest_prefixguard.lint.findings import Finding, Place
from pytest_prefixguard.lint.flow import calls, formatting, history, parameters, templates
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import At, Flow
from pytest_prefixguard.lint.flow.expressions import handlers
from pytest_prefixguard.lint.flow.hits import Source, Timing, Trace
from pytest_prefixguard.lint.flow.sinks import Sink
from pytest_prefixguard.lint.index.outline import Statement
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.workers import deeply, side_by_side

PREFIX_CODES = frozenset(code for code in RULES if code < "PG2")
# For each kind of sink: what its value is used as, the sources that count, and its name.
_KINDS = {
    "prompt": (w.TEXT, PREFIX_CODES, "the system prompt"),
    "fills": (w.TEXT, PREFIX_CODES, "the system prompt"),
    "description": (w.TEXT, PREFIX_CODES, "a tool definition"),
    "tools": (w.TOOLS, PREFIX_CODES, "the tool definitions"),
    "listed": (w.TOOLS, w.ORDER_CODES, "the tool definitions"),
    "history": (w.HISTORY, frozenset({"PG201"}), "the history that is sent"),
    "key": (w.TEXT, frozenset({"PG001", "PG002", "PG003"}), "the cache key"),
}
# The two halves of the work. Each has a memo of its own, so one core and two give one result.
_SHARES = (
    frozenset({"prompt", "fills", "key"}),
    frozenset({"tools", "listed", "description", "history"}),
)
_MOST_FUNCTIONS = 8
_WORTH_TWO_PROCESSES = 500_000  # bytes


class Route(NamedTuple):
    """One way from a source to a sink."""

    finding: Finding
    prompts: frozenset[object]  # routes from one source that share any of these are one fault
    sink: object
    passes: frozenset[object]
    by_name: bool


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
                yield _route(flow, source, trace, sink)
    for chosen, edit in history.rewrites(flow, file) if "history" in candidates.kinds else ():
        sink = Sink("history", cst.Name("history"), At(flow, edit), "the result is replaced")
        yield _route(flow, Source("PG202", chosen, None), (), sink)


def reaching(sink: Sink) -> Iterator[tuple[Source, Trace]]:
    role, codes, _ = _KINDS[sink.kind]
    flags = w.COVERED * sink.covered | w.DEFINITION * (
        sink.kind in ("tools", "listed", "description")
    )
    flags |= w.EXACT * (bool(sink.path) and sink.path[0].isidentifier())
    flags |= w.KEYS_SORTED * (sink.by_name and sink.kind == "prompt")  # a dict of several prompts
    want = w.Want(role, codes, sink.path, flags, w.REACH)
    if sink.kind == "fills" and isinstance(sink.value, cst.Call):
        hits = templates.filled_in(calls.call_of(sink.value, sink.at), want)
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


def _route(flow: Flow, source: Source, trace: Trace, sink: Sink) -> Route:
    rule, statement = RULES["PG301" if sink.kind == "key" else source.code], sink.at.statement
    place = flow.syntax.place
    origin = place(source.statement, source.node, rule.changes)
    end = place(statement, sink.value, sink.label)
    steps: dict[tuple[str, int], Place] = {}
    for step in trace:
        if step.note:
            is_one_line = not isinstance(step.node, Place) and "\n" not in step.statement.text
            passed = place(step.statement, None if is_one_line else step.node, step.note)
            steps[passed[:2]] = passed
    between = tuple(p for line, p in steps.items() if line not in (origin[:2], end[:2]))
    is_fresh = source.code in ("PG006", "PG201") or _is_fresh(trace)
    severity = "error" if RULES[source.code].within_conversation and is_fresh else "warning"
    message = f"{rule.subject} reaches {_KINDS[sink.kind][2]}"
    finding = Finding(origin, end, rule.code, severity, message, between)
    built = [id(step.node) for step in trace if step.note == formatting.BUILT]
    prompts: set[object] = {(sink.kind, built[-1])} if built else set()
    if sink.by_name:
        prompts.add((_key(statement.scope), sink.label))
    if sink.kind != "prompt" or not (built or isinstance(sink.value, cst.BaseString)):
        prompts.add("tools" if sink.kind in ("listed", "description") else sink.kind)
    passes = frozenset(_key(step.statement) for step in trace) - {_key(statement)}
    return Route(finding, frozenset(prompts), _key(statement), passes, sink.by_name)


def _key(statement: Statement) -> tuple[str, int]:
    return statement.file.name, statement.start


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
    by_source: dict[tuple[object, ...], list[list[Route]]] = {}
    for route in routes:
        groups = by_source.setdefault((route.finding.code, *route.finding.source[:2]), [])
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
    return (finding.severity != "error", route.by_name, len(finding.trace), finding)


def _unreadable(files: Sequence[SourceFile]) -> Iterator[Finding]:
    for file in files:
        for offset, reason in file.faults.items():
            place = file.place(offset)
            yield Finding(place, place, "PG999", "error", f"cannot read this code: {reason}")
