"""What the linter reports, for every output format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pytest_prefixguard.lint.syntax.place import Place

CONFIDENCES = ("high", "low")

FORMER_CODES = {"PG007": "PG006"}
"""What an earlier release called some findings of a rule, in baselines and suppressions."""


class Finding(NamedTuple):
    source: Place
    sink: Place
    code: str
    severity: str  # "error" changes within a conversation, "warning" between them
    message: str
    trace: tuple[Place, ...] = ()
    doubt: str = ""  # why the confidence is low; empty where it is high
    other_sinks: tuple[Place, ...] = ()  # of the flows that were merged into this one

    @property
    def places(self) -> tuple[Place, ...]:
        return (self.source, *self.trace, self.sink, *self.other_sinks)

    @property
    def confidence(self) -> str:
        return "low" if self.doubt else "high"

    @classmethod
    def from_json(cls, *row: Any) -> Finding:
        found = cls(*row)
        source, sink, *trace = map(Place._make, (found.source, found.sink, *found.trace))
        others = tuple(map(Place._make, found.other_sinks))
        return found._replace(source=source, sink=sink, trace=tuple(trace), other_sinks=others)


class Report(NamedTuple):
    """The result of a run."""

    findings: list[Finding]
    hidden: list[Finding]  # of less confidence than the settings ask for
    cut_short: list[Place]  # the sinks whose search reached its limit
    unread: dict[str, str]  # why, for each file that was asked for and passed over
    covers: Callable[[str, Sequence[str]], bool]
    """Whether this run would have seen a finding with this code, from and to these files."""
