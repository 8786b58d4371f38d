"""Everything that `analyze` found, which the terminal, the JSON and the page each present."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pytest_prefixguard.logs.fixes import Fix, by_cause
from pytest_prefixguard.logs.patterns import Pattern, patterns_in
from pytest_prefixguard.logs.rows import Analysis, Row


@dataclass
class Report:
    analysis: Analysis
    fixes: Sequence[Fix]
    notes: Sequence[str]
    unread_requests: int

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self.analysis.summary() | ({"wasted_usd": None} if self.is_blind else {})

    @cached_property
    def patterns(self) -> list[Pattern]:
        return patterns_in(self.analysis.rows)

    @cached_property
    def conversations(self) -> dict[int, list[Row]]:
        found: dict[int, list[Row]] = {}
        for row in self.analysis.rows:
            found.setdefault(row.conversation_number, []).append(row)
        return found

    @property
    def is_blind(self) -> bool:
        """Whether the log has neither counts of cached tokens nor bodies to replay."""
        return not any(map(has_hit_rate, self.analysis.rows))

    def as_json(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "patterns": [pattern._asdict() for pattern in self.patterns],
            "causes": list(map(_group, by_cause(self.analysis.rows))),
            "fixes": [
                _group(fix) | {"replay": fix.replay, "example": _request(fix.example)}
                for fix in self.fixes
            ],
            "skipped": dict(self.analysis.skipped),
            "notes": self.notes,
            "requests": list(map(_request, self.analysis.rows)),
        }


def has_hit_rate(row: Row) -> bool:
    """Whether its cache reads were reported or could be estimated."""
    return not row.estimated or row.predicted_hit is not None


def _group(fix: Fix) -> dict[str, object]:
    return {
        "cause": fix.cause,
        "requests": len(fix.rows),
        "wasted_tokens": fix.wasted_tokens,
        "wasted_usd": fix.wasted_usd,
        "advice": fix.advice,
    }


def _request(row: Row) -> dict[str, object]:
    return {
        "index": row.index,
        "conversation": row.conversation,
        "source": row.source,
        "input_tokens": row.usage.input_tokens,
        "cache_read_tokens": row.usage.read,
        "cache_write_tokens": row.usage.written,
        "estimated": row.estimated,
        "predicted_hit": row.predicted_hit,
        "cause": row.cause,
        "wasted_usd": row.wasted_usd,
        "difference": row.miss and row.miss._asdict(),
    }
