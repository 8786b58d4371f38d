"""One analysis of a project: each sink, followed back to its sources."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from pytest_prefixguard.lint import search, workers
from pytest_prefixguard.lint.cache import Analysis
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.merge import TaintPath, one_for_each_prompt
from pytest_prefixguard.lint.report.repeats import without_repeats
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.sinks.shapes import KINDS, Sink
from pytest_prefixguard.lint.syntax.outline import SourceFile
from pytest_prefixguard.lint.syntax.place import Place

_BYTES_FOR_A_TASK = 60_000  # the sinks of a larger file are split, so that workers can share them
# Prompts and tools are built by different code. If each worker searches one of the two, fewer
# queries are computed in both.
_PROMPTS = frozenset({"prompt", "fills"})
_OTHERS = frozenset(KINDS) - _PROMPTS


class Task(NamedTuple):
    """One of the equal parts of a file's sinks."""

    file: SourceFile
    kinds: frozenset[str]  # of sink
    part: int
    parts: int


class Shard(NamedTuple):
    """What one worker found."""

    taint_paths: dict[int, list[TaintPath]]  # by the number of the task
    cut_short: set[Place]
    unreadable: set[Finding]
    templates: set[str]


def analyse(project: Project, settings: Settings) -> Analysis:
    tasks = list(_tasks(project))
    work = Searches(project, settings, tasks).run
    with warnings.catch_warnings(action="ignore"):  # the parser's, about the user's code
        shards = workers.share(
            lambda own: workers.deeply(partial(work, own)), len(tasks), project.size
        )
    by_task = {
        number: taint_paths for shard in shards for number, taint_paths in shard.taint_paths.items()
    }
    taint_paths = [path for number in sorted(by_task) for path in by_task[number]]
    unreadable = sorted({finding for shard in shards for finding in shard.unreadable})
    templates = sorted({path for shard in shards for path in shard.templates})
    cut_short = sorted({place for shard in shards for place in shard.cut_short})
    findings = without_repeats(one_for_each_prompt(taint_paths), project)
    return Analysis([*findings, *unreadable], templates, cut_short)


def _tasks(project: Project) -> Iterator[Task]:
    for kinds, file in product((_PROMPTS, _OTHERS), project.files):
        parts = len(file.data) // _BYTES_FOR_A_TASK + 1
        yield from (Task(file, kinds, part, parts) for part in range(parts))


class Searches:
    """Runs tasks in any order, in any process: the solver's answers do not depend on either."""

    def __init__(self, project: Project, settings: Settings, tasks: list[Task]) -> None:
        self._tasks = tasks
        self._solver = search.start_solver(project, settings)
        self._candidates = search.candidates_for(self._solver)
        self._sinks_in = cache(self._find_sinks)

    def run(self, numbers: Iterable[int]) -> Shard:
        project, cut_short = self._solver.project, set[Place]()
        taint_paths = {
            number: list(self._taint_paths(self._tasks[number], cut_short)) for number in numbers
        }
        return Shard(taint_paths, cut_short, set(_unreadable(project)), set(project.resources.read))

    def _find_sinks(self, file: SourceFile, kinds: frozenset[str]) -> list[Sink]:
        self._solver.start_search()
        return list(self._candidates.sinks_in(file, kinds))

    def _taint_paths(self, task: Task, cut_short: set[Place]) -> Iterator[TaintPath]:
        solver, (file, kinds, part, parts) = self._solver, task
        sinks = self._sinks_in(file, kinds)
        for sink in sinks[len(sinks) * part // parts : len(sinks) * (part + 1) // parts]:
            solver.start_search()
            yield from search.taint_paths_to(sink)
            if solver.is_cut_short:
                cut_short.add(solver.syntax.place(sink.at.statement, sink.value, sink.label))
        if part == 0 and "history" in kinds:
            solver.start_search()
            yield from search.taint_paths_of_own_searches(solver, file)
            if solver.is_cut_short:
                cut_short.add(file.place(0))


def _unreadable(project: Project) -> Iterator[Finding]:
    for file in project.files:
        for offset, reason in file.faults.items():
            place = file.place(offset)
            yield Finding(place, place, "PG999", "error", f"cannot read this code: {reason}")
