"""What the linter reports, for every output format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Place(NamedTuple):
    path: str  # absolute
    line: int
    column: int
    width: int = 0
    note: str = ""


class Finding(NamedTuple):
    source: Place
    sink: Place
    code: str
    severity: str  # "error" changes within a conversation, "warning" between them
    message: str
    trace: tuple[Place, ...] = ()

    @classmethod
    def from_json(cls, *row: Any) -> Finding:
        return cls(*row).moved(Place._make)

    def moved(self, move: Callable[[Place], Place]) -> Finding:
        trace = tuple(map(move, self.trace))
        return self._replace(source=move(self.source), sink=move(self.sink), trace=trace)
