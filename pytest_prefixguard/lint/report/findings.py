"""What the linter reports, for every output format."""

from __future__ import annotations

from typing import Any, NamedTuple

from pytest_prefixguard.lint.syntax.place import Place


class Finding(NamedTuple):
    source: Place
    sink: Place
    code: str
    severity: str  # "error" changes within a conversation, "warning" between them
    message: str
    trace: tuple[Place, ...] = ()
    doubt: str = ""  # why the confidence is low; empty where it is high

    @property
    def confidence(self) -> str:
        return "low" if self.doubt else "high"

    @classmethod
    def from_json(cls, *row: Any) -> Finding:
        found = cls(*row)
        source, sink, *trace = map(Place._make, (found.source, found.sink, *found.trace))
        return found._replace(source=source, sink=sink, trace=tuple(trace))
