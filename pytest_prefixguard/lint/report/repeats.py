"""Merge the findings at one sink that are one fault, and lower the confidence of distant ones."""

import re
from collections.abc import Hashable, Iterable, Iterator

from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.place import Place

_ONE_EDIT_FOR_A_FUNCTION = frozenset({"PG006", "PG007", "PG201", "PG202", "PG203"})
_ASSIGNS = re.compile(r"(\w+)\s*=(?!=)")
_FAR_STEPS = 12
_FAR_BEHIND = "the flow is long, and a much nearer value changes the same prompt anyway"


def without_repeats(findings: Iterable[Finding], project: Project) -> Iterator[Finding]:
    at_sink: dict[Place, list[Finding]] = {}
    for finding in findings:
        at_sink.setdefault(finding.sink, []).append(finding)
    for same_sink in at_sink.values():
        same_sink.sort(key=lambda finding: (len(finding.trace), finding))
        yield from _with_distant_ones_doubted(list(_joined(same_sink, project)))


def _with_distant_ones_doubted(findings: list[Finding]) -> Iterator[Finding]:
    """Long flows are the least sure. Once the nearer fault is mended, the next one is shown."""
    errors = [each for each in findings if each.severity == "error" and not each.doubt]
    most_steps = max(_FAR_STEPS, 2 * len(errors[0].trace) if errors else 0)
    far = {each for each in errors if len(each.trace) > most_steps}
    return (each._replace(doubt=_FAR_BEHIND) if each in far else each for each in findings)


def _joined(findings: list[Finding], project: Project) -> Iterator[Finding]:
    """Merge findings such as the two lookups of one retrieval, as steps of the first."""
    groups: dict[Hashable, list[Finding]] = {}
    through: dict[Hashable, Hashable] = {}  # the fault of each line that is a source
    for finding in findings:
        kind = finding.code, finding.confidence
        # A lookup inside a lookup reaches the prompt by way of the outer one.
        passed = finding.trace if finding.code == "PG007" else ()
        outer = (through.get((kind, *step[:2])) for step in passed)
        fault = next(filter(None, outer), None) or _fault(finding, project)
        through[kind, *finding.source[:2]] = fault
        groups.setdefault(fault, []).append(finding)
    for first, *others in groups.values():
        also = [other.source._replace(note="this takes the same way") for other in others]
        yield first._replace(trace=(*also, *first.trace))


def _fault(finding: Finding, project: Project) -> Hashable:
    """Return a key that is equal for the findings which one edit would mend."""
    statement = _statement_at(finding.source, project)
    function = _function_of(statement)
    if statement is None or function is None:
        return finding
    if finding.code == "PG001" and statement.parent.keyword in ("try", "except"):
        # `now = ...` in `try` and again in `except` is one value.
        variable = _ASSIGNS.match(statement.code)
        return (finding.confidence, function, variable[1]) if variable else finding
    if finding.code not in _ONE_EDIT_FOR_A_FUNCTION:
        return finding
    # Values that the sink's own function puts in are separate edits, and easily told apart.
    sink_function = _function_of(_statement_at(finding.sink, project))
    if finding.code.startswith("PG0") and function is sink_function:
        return finding
    return finding.code, finding.confidence, function


def _statement_at(place: Place, project: Project) -> Statement | None:
    file = project.by_name.get(place.path)
    return file.module.at(file.offset_of(place)) if file else None


def _function_of(statement: Statement | None) -> Scope | None:
    return statement.scope if statement and statement.scope.keyword == "def" else None
