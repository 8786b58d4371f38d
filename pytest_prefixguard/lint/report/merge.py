"""From a flow to a finding: its places, its severity, and which flows are one fault."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.report.confidence import doubt
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import formatting, volatility
from pytest_prefixguard.lint.taint.answers import Source, Timing, Trace


class TaintPath(NamedTuple):
    """One path from a source to a sink."""

    finding: Finding
    prompts: frozenset[Place]  # paths from one source that share any of these are one fault
    sink: Place
    passes: frozenset[Place]
    by_name: bool
    is_aside: bool  # a request of its own, such as for a title, and not the conversation's
    topic: str  # of live state that is known by its name, such as "memories"
    is_read: bool  # the source is a call, rather than a name that stands in for one


def taint_path_of(rule: Rule, source: Source, trace: Trace, sink: Sink) -> TaintPath:
    solver, statement = sink.at.solver, sink.at.statement
    place = solver.syntax.place
    origin = place(source.statement, source.node, rule.changes)
    end = place(statement, sink.value, sink.label)
    steps: dict[tuple[str, int], Place] = {}
    for step in trace:
        if step.note:
            is_one_line = not isinstance(step.node, Place) and "\n" not in step.statement.text
            passed = place(step.statement, None if is_one_line else step.node, step.note)
            steps[passed[:2]] = passed
    between = tuple(p for line, p in steps.items() if line not in (origin[:2], end[:2]))
    is_fresh = source.kind in (volatility.STATE, volatility.TURN, volatility.WINDOW) or _is_fresh(
        trace
    )
    severity = (
        "error"
        if rule.within_conversation and is_fresh and source.kind != volatility.PROCESS
        else "warning"
    )
    message = f"{rule.subject} reaches {sink.target}"
    unsure = doubt(source, trace, sink) or (rule.doubt(source, trace, sink) if rule.doubt else "")
    if sink.is_turn and not is_fresh:
        unsure = unsure or "a message may hold a value that is fixed for its conversation"
    finding = Finding(origin, end, rule.code, severity, message, between, unsure)
    built = [step for step in trace if step.note == formatting.BUILT]
    prompts = {place(step.statement, step.node, sink.kind) for step in built}
    if sink.by_name:
        prompts.add(start_of(statement.scope, sink.label))
    if sink.kind != "prompt" or not (built or isinstance(sink.value, cst.BaseString)):
        kind = "tools" if sink.kind in ("listed", "description") else sink.kind
        prompts.add(Place("", 0, 0, note=kind))  # any such prompt of the project
    passes = frozenset(start_of(step.statement) for step in trace) - {start_of(statement)}
    is_aside = bool(solver.models.is_side_request(statement.scope.name)) or (
        requests.has_no_history(solver, statement, sink.value)
    )
    topic, is_read = _topic(source, solver.models), isinstance(source.node, cst.Call)
    where = frozenset(prompts), start_of(statement), passes
    return TaintPath(finding, *where, sink.by_name, is_aside, topic, is_read)


def _topic(source: Source, models: Models) -> str:
    if source.kind not in (volatility.STATE, volatility.TURN):
        return ""
    name = dotted(source.node) if isinstance(source.node, cst.CSTNode) else ""
    name = name.removesuffix("()").rpartition(".")[2]
    return name.rpartition("_")[2].lower() if models.is_state(name) else ""


def start_of(statement: Statement, note: str = "") -> Place:
    file = statement.file
    line, column = (0, 0) if statement.keyword == "module" else file.position(statement.start)
    return Place(file.name, line, column, note=note)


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


def one_for_each_prompt(taint_paths: Sequence[TaintPath]) -> Iterator[Finding]:
    """Report a source once for each prompt that must be mended, at that prompt's main request.

    A prompt passes several sinks on its way out. Where a source reaches a main request, its ways
    to lesser sinks join that finding: mending it usually mends them too.
    """
    for same_source in _connected(
        _without_repeated_names(taint_paths), lambda path: {_origin(path)}
    ):
        first, *rest = sorted(_by_prompt(same_source), key=lambda g: min(map(_preference, g)))
        groups, main = [first], min(first, key=_preference)
        for group in rest:
            if all(_is_lesser(path, main) for path in group):
                first |= group
            else:
                groups.append(group)
        for group in groups:
            best = min(group, key=_preference).finding
            others = {path.finding.sink for path in group} - {best.sink}
            yield best._replace(other_sinks=tuple(sorted(others)))


def _is_lesser(path: TaintPath, main: TaintPath) -> bool:
    if path.finding.doubt:
        return True
    is_surer = path.is_aside > main.is_aside or path.by_name > main.by_name
    return is_surer and path.finding.message == main.finding.message


def _origin(path: TaintPath) -> Hashable:
    return path.finding.code, *path.finding.source[:2]


def _without_repeated_names(taint_paths: Sequence[TaintPath]) -> list[TaintPath]:
    """Keep one source for a name such as `memories`, which recurs on the way to a prompt."""
    by_topic: dict[tuple[str, Place], list[TaintPath]] = {}
    for path in taint_paths:
        if path.topic and not path.finding.doubt:
            by_topic.setdefault((path.topic, path.sink), []).append(path)
    echoes: set[TaintPath] = set()
    for same in by_topic.values():
        first = min(same, key=lambda path: (not path.is_read, path.finding.source))
        echoes |= {r for r in same if not r.is_read and _origin(r) != _origin(first)}
    echoing = set(map(_origin, echoes))
    return [r for r in taint_paths if r not in echoes and not (r.by_name and _origin(r) in echoing)]


def _by_prompt(taint_paths: set[TaintPath]) -> Iterator[set[TaintPath]]:
    """Group the paths that share a prompt or a sink, or where one passes another's sink."""
    sinks = {path.sink for path in taint_paths}
    return _connected(taint_paths, lambda path: {path.sink, *path.prompts, *(path.passes & sinks)})


def _connected(
    taint_paths: Iterable[TaintPath], links_of: Callable[[TaintPath], set[Hashable]]
) -> Iterator[set[TaintPath]]:
    links = {path: links_of(path) for path in taint_paths}
    sharing: dict[Hashable, list[TaintPath]] = {}
    for path, places in links.items():
        for place in places:
            sharing.setdefault(place, []).append(path)
    while links:
        path, places = links.popitem()
        group, pending = {path}, list(places)
        while pending:
            for other in sharing.pop(pending.pop(), ()):
                group.add(other)
                pending += links.pop(other, ())
        yield group


def _preference(path: TaintPath) -> tuple[object, ...]:
    finding = path.finding
    return (
        bool(finding.doubt),
        path.is_aside,
        finding.severity != "error",
        path.by_name,
        len(finding.trace),
        finding,
    )
