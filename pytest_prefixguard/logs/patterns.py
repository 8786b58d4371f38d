"""The shapes that collapses make within a conversation. Each points to a kind of fault."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from pytest_prefixguard.logs.rows import Row
from pytest_prefixguard.prefix.cause import HEAD_CAUSES, Cause

MEANINGS = {
    "constant-read": "each miss reads the same, so the fork is in the tools or system prompt",
    "drifting-fork": "the fork moves, so the history is being rewritten",
    "periodic": "the prefix changes on a timer, which points to a TTL cache in your code",
    "flip-flop": "the prefix returns to an earlier value, as a status with few values does",
}
_ENOUGH = 3
_NO_CHANGE = (Cause.EXPIRED, Cause.ENDPOINT)


class Pattern(NamedTuple):
    kind: str
    conversation: str
    period_seconds: float | None = None


def patterns_in(rows: Sequence[Row]) -> list[Pattern]:
    conversations = defaultdict(list)
    for row in rows:
        conversations[row.conversation_number].append(row)
    return [
        Pattern(kind, own[0].conversation, period)
        for own in conversations.values()
        if len(own) >= _ENOUGH
        for kind, period in _kinds(own)
    ]


def _kinds(rows: list[Row]) -> Iterator[tuple[str, float | None]]:
    unexplained = [row for row in rows if row.collapsed and row.head is None]
    reads = [row.usage.read for row in rows if row.cause in HEAD_CAUSES and row.collapsed]
    reads += [row.usage.read for row in unexplained]
    middle = statistics.median_low(reads or [0])
    is_constant = sum(abs(read - middle) <= 0.02 * middle for read in reads) >= max(
        _ENOUGH, 0.8 * len(reads)
    )
    if is_constant:
        yield "constant-read", None
    rewrites = sum(row.cause == Cause.HISTORY_REWRITTEN for row in rows)
    if rewrites >= _ENOUGH or (len(unexplained) >= _ENOUGH and not is_constant):
        yield "drifting-fork", None
    if period := _period(rows, _changes_head) or _period(rows, _begins_to_collapse):
        yield "periodic", period
    states = [state for state, _ in groupby(row.head for row in rows if row.head)]
    swings = [state for state, _ in groupby(row.collapsed for row in rows[1:] if not row.head)]
    if len(set(states)) < len(states) or len(swings) >= 2 * _ENOUGH:
        yield "flip-flop", None


def _changes_head(earlier: Row, row: Row) -> bool:
    return bool(row.head) and row.head != earlier.head


def _begins_to_collapse(earlier: Row, row: Row) -> bool:
    """Whether a collapse starts at `row`.

    A value that soon changes back makes two changes, but only one collapse.
    """
    return row.collapsed and not earlier.collapsed and row.cause not in _NO_CHANGE


def _period(rows: list[Row], is_change: Callable[[Row, Row], bool]) -> float | None:
    """Return the period of the changes, if they have one.

    A cache that expires may give the same value again, so gaps are multiples of its TTL.
    """
    timed = [(row.time, row) for row in rows if row.time is not None]
    changes = [time for (_, earlier), (time, row) in pairwise(timed) if is_change(earlier, row)]
    gaps = [later - earlier for earlier, later in pairwise(changes)]
    if len(gaps) < _ENOUGH:
        return None
    pace = statistics.median(later - earlier for (earlier, _), (later, _) in pairwise(timed))
    shortest = min(gaps)
    period = statistics.median(gap for gap in gaps if gap <= 1.5 * shortest)
    if period <= 1.4 * pace:  # a change on every request has no rhythm of its own
        return None
    multiples = [max(round(gap / period), 1) for gap in gaps]
    slack = min(pace, 0.25 * period)
    regular = sum(abs(gap - n * period) <= slack for gap, n in zip(gaps, multiples, strict=True))
    is_periodic = regular >= 0.8 * len(gaps) and 2 * multiples.count(1) >= len(gaps) - 1
    return round(period, 1) if is_periodic else None
