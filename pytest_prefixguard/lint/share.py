"""The searches for some kinds of sink: what one process does, and what it stores for the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson

from pytest_prefixguard.lint.cache import Edits
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.index.concordance import Recalled
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.reuse.faults import Fault, faults_met, faults_standing
from pytest_prefixguard.lint.reuse.memory import Memory, Search
from pytest_prefixguard.lint.routes import Route
from pytest_prefixguard.lint.search import Task, tasks_in


class Outcome(NamedTuple):
    routes: list[Route]
    faults: list[Fault]
    templates: list[str]
    stored: bytes


class Share:
    def __init__(self, flow: Flow, kinds: frozenset[str]) -> None:
        self._flow, self._project, self._kinds = flow.afresh(), flow.project, kinds

    def search_all(self, *, store: bool) -> Outcome:
        flow, project = self._flow, self._project
        memory, candidates = Memory(flow, {}, ()), Candidates(flow, self._kinds)
        tasks, before_searches = self._tasks(candidates, project.files), flow.ledger.last
        searches = self._run(tasks)
        faults = faults_met(flow.ledger, before_searches)
        outcome = Outcome(_routes(searches), faults, list(project.resources.read), b"")
        if not store:
            return outcome
        needed = memory.beneath(searches)
        # Recalled answers are not counted against a sink. While the whole has grown by less
        # than the largest search had to spare, a full run would cut none short either.
        bounds = {"cut_short": flow.has_blown_fuse, "most": len(needed) + flow.least_room}
        return self._stored(outcome, candidates, memory.to_json(searches, needed) | bounds)

    def search_again(self, stored: bytes, edits: Edits) -> Outcome | None:
        """The same outcome as `search_all`, or None where only that can give it."""
        flow, project, earlier = self._flow, self._project, orjson.loads(stored)
        project.words.recalled = Recalled(earlier["selections"], edits.unchanged, edits.changed)
        memory, candidates = Memory(flow, earlier, edits.paths), Candidates(flow, self._kinds)
        if sorted(candidates.kinds) != earlier["kinds"]:
            return None
        other_sinks = {file.name for file in candidates.near_windows} ^ {*earlier["windows"]}
        paths = edits.paths | memory.lost | other_sinks
        tasks = self._tasks(candidates, [file for file in project.files if file.name in paths])
        starts = {task.start for task in tasks}
        searches = [s for s in memory.holding if s.start in starts or s.start.path not in paths]
        done = {search.start for search in searches}
        tasks = [task for task in tasks if task.start not in done]
        # What a search that was cut short finds depends on all searches before it.
        if earlier["cut_short"] and (tasks or flow.answers or len(done) < len(earlier["searches"])):
            return None
        searches += self._run(tasks)
        needed = memory.beneath(searches)
        faults = faults_standing(earlier["faults"], flow.ledger, needed, edits.paths)
        if faults is None or any(fault.finding.source.path in other_sinks for fault in faults):
            return None
        if flow.has_blown_fuse or (flow.answers and len(needed) > earlier["most"]):
            return None
        templates = {*earlier["templates"], *project.resources.read} & {*project.resources.paths}
        outcome = Outcome(_routes(searches), faults, sorted(templates), b"")
        return self._stored(outcome, candidates, earlier | memory.to_json(searches, needed))

    def _tasks(self, candidates: Candidates, files: Sequence[SourceFile]) -> list[Task]:
        candidates.learn_names(self._project.words.vocabulary(files))
        return [task for file in files for task in tasks_in(file, candidates)]

    def _run(self, tasks: list[Task]) -> list[Search]:
        ledger, searches = self._project.ledger, []
        ledger.seen = []  # what was looked at to find the sinks, each run looks at anew
        for task in tasks:
            routes = list(task.run())
            searches.append(Search(task.start, ledger.close([]), routes))
        return searches

    def _stored(self, outcome: Outcome, candidates: Candidates, kept: dict[str, object]) -> Outcome:
        number = {file: index for index, file in enumerate(self._project.files)}.__getitem__
        selections = self._project.words.selections
        entry = kept | {
            "kinds": sorted(candidates.kinds),
            "windows": [file.name for file in candidates.near_windows],
            "selections": {key: list(map(number, files)) for key, files in selections.items()},
            "faults": outcome.faults,
            "templates": outcome.templates,
        }
        try:
            return outcome._replace(stored=orjson.dumps(entry, default=list))
        except orjson.JSONEncodeError:  # a file's name is no Unicode
            return outcome


def _routes(searches: Iterable[Search]) -> list[Route]:
    return [route for search in searches for route in search.routes]
