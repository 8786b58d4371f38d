"""The searches of one run, and which of them still hold."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.index.ledger import Look
from pytest_prefixguard.lint.reuse.looks import EVERYWHERE, Looks, Sight
from pytest_prefixguard.lint.routes import Route


class Search(NamedTuple):
    start: Place  # of its statement; the note says which sinks that has
    bit: int  # in each sight of its batch
    routes: list[Route]

    def moved(self, move: Callable[[Place], Place]) -> Search:
        return Search(move(self.start), self.bit, [route.moved(move) for route in self.routes])


class Batch(NamedTuple):
    searches: list[Search]
    sights: dict[str, list[Sight]]
    lines: dict[str, dict[str, int]]  # where each piece that was seen starts, by file

    @classmethod
    def record(cls, searches: list[Search], reliance: Mapping[Look, int], looks: Looks) -> Batch:
        sights = looks.taken(reliance)
        return cls(searches, sights, {path: looks.pieces.lines.get(path, {}) for path in sights})

    def after_edits(self, edited: Collection[str], looks: Looks) -> tuple[Batch, set[str]]:
        """The searches that hold, at their new lines; and the files of those that do not."""
        paths = self.sights.keys() & edited
        stale = looks.changed(EVERYWHERE, self.sights.get(EVERYWHERE, ()))
        lines, shifts = dict(self.lines), {}
        for path in paths:
            now = looks.lines(path)
            kept = sorted((at, now[name]) for name, at in lines[path].items() if name in now)
            stale |= looks.changed(path, self.sights[path])
            if [new for _, new in kept] != sorted(new for _, new in kept):
                # Order decides what reaches what, and no single look shows it.
                stale = reduce(or_, (int(sight[0], 16) for sight in self.sights[path]), stale)
            lines[path] = {name: now[name] for name in lines[path] if name in now}
            shifts[path] = [(0, 0), *kept]
        move = partial(_moved, shifts)
        holding = [search.moved(move) for search in self.searches if not stale >> search.bit & 1]
        lost = {search.start.path for search in self.searches if stale >> search.bit & 1}
        return Batch(holding, self.sights, lines), lost

    def keeping(self, searches: list[Search]) -> Batch:
        kept = sum({1 << search.bit for search in searches})
        sights = {
            path: [sight for sight in sights if int(sight[0], 16) & kept]
            for path, sights in self.sights.items()
        }
        sights = {path: some for path, some in sights.items() if some}
        return Batch(searches, sights, {path: self.lines[path] for path in sights})

    @classmethod
    def from_json(cls, searches: Any, sights: Any, lines: Any) -> Batch:
        found = [
            Search(Place(*start), bit, [Route.from_json(*row) for row in routes])
            for start, bit, routes in searches
        ]
        return cls(found, sights, lines)


def _moved(shifts: Mapping[str, list[tuple[int, int]]], place: Place) -> Place:
    """`shifts` has the old and the new first line of each piece."""
    if starts := shifts.get(place.path):
        old, new = starts[bisect_right(starts, place.line, key=lambda pair: pair[0]) - 1]
        return place._replace(line=place.line + new - old)
    return place
