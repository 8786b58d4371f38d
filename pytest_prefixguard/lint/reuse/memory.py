"""All that one share of the analysis keeps from run to run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.index.ledger import Basis
from pytest_prefixguard.lint.reuse.anchors import Anchors
from pytest_prefixguard.lint.reuse.answers import Answers
from pytest_prefixguard.lint.reuse.looks import Looks
from pytest_prefixguard.lint.reuse.notation import Notation
from pytest_prefixguard.lint.reuse.record import Record
from pytest_prefixguard.lint.routes import Route


class Search(NamedTuple):
    start: Place  # of its statement; the note says which sinks that has
    basis: Basis
    routes: list[Route]

    def moved(self, move: Callable[[Place], Place]) -> Search:
        return Search(move(self.start), self.basis, [route.moved(move) for route in self.routes])


class Memory:
    """From here on, `flow` recalls the stored answers that still hold."""

    def __init__(self, flow: Flow, stored: Mapping[str, Any], edited: Collection[str]) -> None:
        looks = Looks(flow.project)
        self._record = Record(flow.ledger, looks, stored.get("record", {}))
        self._anchors = Anchors(flow.project, looks.pieces, stored.get("anchors", {}), edited)
        self._notation = Notation(self._anchors, flow.syntax, stored.get("notation", {}))
        stale = self._record.stale
        self._answers = Answers(flow, self._notation, stored.get("answers", {}), stale)
        self._record.follow(edited, self._answers.confirm)
        self.holding: list[Search] = []  # at their new lines
        self.lost: set[str] = set()  # the files of the other searches
        for start, basis, rows in stored.get("searches", ()):
            if basis in stale:
                self.lost.add(Place(*start).path)
            else:
                search = Search(Place(*start), basis, [Route.from_json(*row) for row in rows])
                self.holding.append(search.moved(self._record.moved))

    def beneath(self, searches: Sequence[Search]) -> set[Basis]:
        return self._record.beneath(search.basis for search in searches)

    def to_json(self, searches: Sequence[Search], needed: Collection[Basis]) -> dict[str, Any]:
        # In this order: writing answers numbers steps and statements, and that names pieces.
        return {
            "searches": searches,
            "answers": self._answers.to_json(needed),
            "notation": self._notation.to_json(),
            "anchors": self._anchors.to_json(),
            "record": self._record.to_json(needed),
        }
