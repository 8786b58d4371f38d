"""One analysis of a project: each sink, followed back to its sources."""

from functools import partial
from typing import NamedTuple

from pytest_prefixguard.lint import search
from pytest_prefixguard.lint.cache import Analysis
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.merge import Route, one_for_each_prompt
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.workers import deeply, side_by_side

# The two halves of the work. Each has a memo of its own, so one core and two give one result.
_SHARDS = (
    frozenset({"prompt", "fills", "key"}),
    frozenset({"tools", "listed", "description", "history"}),
)


class Outcome(NamedTuple):
    routes: list[Route]
    unreadable: list[Finding]
    templates: list[str]
    cut_short: list[Place]


def analyse(project: Project, settings: Settings) -> Analysis:
    works = [partial(deeply, partial(_search, project, settings, kinds)) for kinds in _SHARDS]
    outcomes = side_by_side(works, project.size)
    routes = [route for outcome in outcomes for route in outcome.routes]
    unreadable = sorted({finding for outcome in outcomes for finding in outcome.unreadable})
    templates = sorted({path for outcome in outcomes for path in outcome.templates})
    cut_short = sorted({place for outcome in outcomes for place in outcome.cut_short})
    return Analysis([*one_for_each_prompt(routes), *unreadable], templates, cut_short)


def _search(project: Project, settings: Settings, kinds: frozenset[str]) -> Outcome:
    solver = search.start_solver(project, settings)
    candidates, routes = search.candidates_for(solver, kinds), list[Route]()
    cut_short = []
    for file in project.files:
        for sink in candidates.sinks_in(file):
            solver.start_search()
            routes += search.routes_to(sink)
            if solver.is_cut_short:
                cut_short.append(solver.syntax.place(sink.at.statement, sink.value, sink.label))
        if "history" in kinds:
            routes += search.routes_of_own_searches(solver, file)
    unreadable = [
        Finding(place, place, "PG999", "error", f"cannot read this code: {reason}")
        for file in project.files
        for offset, reason in file.faults.items()
        for place in [file.place(offset)]
    ]
    return Outcome(routes, unreadable, list(project.resources.read), cut_short)
