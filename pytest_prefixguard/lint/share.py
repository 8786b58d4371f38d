"""The searches for some kinds of sink: what one process does, and what it stores for the next."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_prefixguard.lint.cache import Edits
from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.index.concordance import Recalled
from pytest_prefixguard.lint.index.ledger import Basis
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.reuse.batch import Batch, Search
from pytest_prefixguard.lint.reuse.looks import Looks
from pytest_prefixguard.lint.routes import Route
from pytest_prefixguard.lint.search import Task, tasks_in

_MOST_BITS = 1024  # past that, neighbours share one, so that the cache grows only with the code


class Outcome(NamedTuple):
    routes: list[Route]
    faults: list[Finding]
    templates: list[str]
    stored: bytes


class Share:
    def __init__(self, flow: Flow, kinds: frozenset[str]) -> None:
        self._flow, self._project, self._kinds = flow.afresh(), flow.project, kinds
        self._looks = Looks(self._project)

    def search_all(self, *, store: bool) -> Outcome:
        candidates = Candidates(self._flow, self._kinds)
        searches, bases = self._run(self._tasks(candidates, self._project.files))
        faults, templates = list(_unreadable(self._project.files)), self._project.resources.read
        outcome = Outcome(_routes(searches), faults, list(templates), b"")
        if not store:
            return outcome
        batch = self._batch(searches, bases)
        return self._stored(outcome, [batch], candidates, self._flow.has_blown_fuse)

    def search_again(self, stored: bytes, edits: Edits) -> Outcome | None:
        """The same outcome as `search_all`, or None where only that can give it."""
        project, earlier = self._project, json.loads(stored)
        project.words.recalled = Recalled(earlier["selections"], edits.unchanged, edits.changed)
        candidates = Candidates(self._flow, self._kinds)
        if sorted(candidates.kinds) != earlier["kinds"]:
            return None
        paths = edits.paths | ({f.name for f in candidates.near_windows} ^ {*earlier["windows"]})
        batches, count = [], 0
        for row in earlier["batches"]:
            batch, lost = Batch.from_json(*row).after_edits(edits.paths, self._looks)
            batches.append(batch)
            paths, count = paths | lost, count + len(row[0])
        tasks = self._tasks(candidates, [file for file in project.files if file.name in paths])
        starts = {task.start for task in tasks}
        batches = [
            b.keeping([s for s in b.searches if s.start in starts or s.start.path not in paths])
            for b in batches
        ]
        done = {search.start for batch in batches for search in batch.searches}
        tasks = [task for task in tasks if task.start not in done]
        faults = [Finding.from_json(*row) for row in earlier["faults"]]
        # Neither a fault nor a search that was cut short belongs to one search alone.
        if (faults or earlier["cut_short"]) and (
            tasks or len(done) < count or any(fault.source.path in paths for fault in faults)
        ):
            return None
        batches.append(self._batch(*self._run(tasks)))
        if self._flow.has_blown_fuse or any(file.faults for file in project.files):
            return None
        templates = {*earlier["templates"], *project.resources.read} & {*project.resources.paths}
        routes = _routes(search for batch in batches for search in batch.searches)
        outcome = Outcome(routes, faults, sorted(templates), b"")
        return self._stored(outcome, batches, candidates, earlier["cut_short"])

    def _tasks(self, candidates: Candidates, files: Sequence[SourceFile]) -> list[Task]:
        candidates.learn_names(self._project.words.vocabulary(files))
        return [task for file in files for task in tasks_in(file, candidates)]

    def _run(self, tasks: list[Task]) -> tuple[list[Search], list[Basis]]:
        self._flow.begin_searches()
        searches, bases = [], []
        for number, task in enumerate(tasks):
            bit = number * _MOST_BITS // max(len(tasks), _MOST_BITS)
            searches.append(Search(task.start, bit, list(task.run())))
            bases.append(self._project.ledger.close([]))
        return searches, bases

    def _batch(self, searches: list[Search], bases: list[Basis]) -> Batch:
        bits = zip((search.bit for search in searches), bases, strict=True)
        return Batch.record(searches, self._project.ledger.reliance(bits), self._looks)

    def _stored(
        self, outcome: Outcome, batches: list[Batch], candidates: Candidates, cut_short: bool
    ) -> Outcome:
        number = {file: index for index, file in enumerate(self._project.files)}.__getitem__
        selections = self._project.words.selections
        entry: dict[str, Any] = {
            "kinds": sorted(candidates.kinds),
            "windows": [file.name for file in candidates.near_windows],
            "selections": {key: list(map(number, files)) for key, files in selections.items()},
            "batches": [batch for batch in batches if batch.searches],
            "faults": outcome.faults,
            "templates": outcome.templates,
            "cut_short": cut_short,
        }
        text = json.dumps(entry, default=list, separators=(",", ":"), check_circular=False)
        return outcome._replace(stored=text.encode())


def _routes(searches: Iterable[Search]) -> list[Route]:
    return [route for search in searches for route in search.routes]


def _unreadable(files: Sequence[SourceFile]) -> Iterator[Finding]:
    for file in files:
        for offset, reason in file.faults.items():
            place = file.place(offset)
            yield Finding(place, place, "PG999", "error", f"cannot read this code: {reason}")
