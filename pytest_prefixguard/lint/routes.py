"""From a flow to a finding: its places, its severity, and which flows are one fault."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from pytest_prefixguard.lint.findings import Finding, Place
from pytest_prefixguard.lint.flow import formatting
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.flow.hits import Source, Timing, Trace
from pytest_prefixguard.lint.flow.sinks import KINDS, Sink
from pytest_prefixguard.lint.index.outline import Statement
from pytest_prefixguard.lint.rules import RULES


class Route(NamedTuple):
    """One way from a source to a sink."""

    finding: Finding
    prompts: frozenset[object]  # routes from one source that share any of these are one fault
    sink: object
    passes: frozenset[object]
    by_name: bool


def route_of(flow: Flow, source: Source, trace: Trace, sink: Sink) -> Route:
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
    message = f"{rule.subject} reaches {KINDS[sink.kind].target}"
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
