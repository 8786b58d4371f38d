"""What the analysis of a log says of each request, and the totals of that."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.prefix import Cause, Difference
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.cause import BREAKS
from pytest_prefixguard.prefix.excerpt import both_sides, excerpt
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.contents import is_opaque

FIRST = "first-request"
_LEADING_WORD = re.compile(r"\W*([^\W\d]+)\W")
_LOOKS = {
    "clock-in-prefix": re.compile(r"(?<!\d)\d\d?:\d\d(:\d\d(\.\d+)?)?(?!\d)"),
    "id-in-prefix": re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"),
}


class Explanation(NamedTuple):
    where: str
    before: str | None
    after: str | None
    advice: str


class Saving(NamedTuple):
    """A request's part in what a replay of the log saves."""

    replay: str
    cause: str
    advice: str
    tokens: int
    usd: float | None
    """Net of its share in the added cost of writes."""


class Row(NamedTuple):
    index: int  # type: ignore[assignment]
    conversation: str
    conversation_number: int
    """This tells apart a conversation and its sub-agents, which have one name."""
    source: str
    time: float | None
    model: str
    usage: Usage
    estimated: bool
    predicted_hit: bool | None
    cause: str | None
    collapsed: bool
    head: str | None
    miss: Explanation | None
    site: str
    """Where the text changed, without what differs from one such change to the next."""
    wasted_tokens: int
    wasted_usd: float | None
    cost_usd: float | None
    """Of its whole input."""
    saving: Saving | None = None

    @property
    def hit_rate(self) -> float:
        return min(self.usage.read / max(self.usage.input_tokens, 1), 1)


@dataclass
class Analysis:
    rows: list[Row] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    """How many records were not read, by the reason."""

    @property
    def counted(self) -> list[Row]:
        """Return the rows with reported usage, or all rows if none has it.

        The two are never mixed.
        """
        return [row for row in self.rows if not row.estimated] or self.rows

    def summary(self) -> dict[str, object]:
        rows, wasting = self.counted, [row for row in self.rows if row.wasted_tokens]
        total, read = sum(r.usage.input_tokens for r in rows), sum(r.usage.read for r in rows)
        return {
            "requests": len(self.rows),
            "input_tokens": total,
            "cache_read_tokens": read,
            "weighted_hit_rate": min(read / max(total, 1), 1),
            "median_hit_rate": statistics.median([row.hit_rate for row in rows] or [0]),
            "collapses": sum(row.collapsed for row in rows),
            "breaks": sum(row.cause in BREAKS for row in self.rows),
            "wasted_usd": total_of([row.wasted_usd for row in wasting]),
            "input_usd": total_of([row.cost_usd for row in self.rows]),
            "unpriced_requests": sum(row.wasted_usd is None for row in wasting),
            "skipped": self.skipped.total(),
            "estimated": all(row.estimated for row in rows),
            "estimated_requests": sum(row.estimated for row in self.rows),
        }


def total_of(amounts: list[float | None]) -> float | None:
    """The sum of those that have a price. If none has, it is unknown, which is not zero."""
    priced = [usd for usd in amounts if usd is not None]
    return round(sum(priced), 6) if priced or not amounts else None


def explained(fault: Miss, request: Request | None) -> Explanation:
    difference, advice = fault.difference, ADVICE[_closer_advice(fault)]
    if difference is None or request is None:
        return Explanation(fault.detail, None, None, advice)
    if is_opaque(request) and difference.block != "model":
        return Explanation(excerpt(difference.block), None, None, advice)
    place = ", ".join(
        filter(None, (difference.block, difference.json_path, f"line {difference.line}"))
    )
    kind = "" if difference.kind == "changed" else f" ({difference.kind})"
    return Explanation(excerpt(place) + kind, *both_sides(difference), advice)


def _closer_advice(fault: Miss) -> str:
    """Refine the advice if the changed text looks like a time or an id."""
    if fault.advice == "state-in-system" and (difference := fault.difference):
        for advice, pattern in _LOOKS.items():
            found = pattern.finditer(difference.after)
            if any(match.start() <= difference.column < match.end() for match in found):
                return advice
    return fault.advice


def site_of(difference: Difference | None) -> str:
    """Return a key that is equal for all changes that one line of code is likely to have made."""
    if difference is None or difference.kind != "changed":
        return ""
    if difference.cause == Cause.HISTORY_REWRITTEN:
        return "messages"
    word = _LEADING_WORD.match(difference.after[: difference.column])
    place = re.sub(r"\[\d+\]", "", f"{difference.block} {difference.json_path or ''}")
    return f"{place} {word[1] if word else ''}"
