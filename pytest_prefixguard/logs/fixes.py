"""The misses of a log, grouped by the change that would mend them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pytest_prefixguard.logs.rows import Row, total_of
from pytest_prefixguard.prefix.cause import HEAD_CAUSES

UNEXPLAINED, FLIP_FLOP = "unexplained", "flip-flop"
_ADVICE = {
    UNEXPLAINED: "log the request bodies, or use record(), to see what changed",
    FLIP_FLOP: "keep to one prefix; each return to an earlier one pays again for the turns between",
}


class Fix(NamedTuple):
    cause: str
    advice: str
    rows: Sequence[Row]
    """The requests that it would mend."""
    wasted_tokens: int
    wasted_usd: float | None
    replay: str | None = None
    """`1h`, `breakpoints` or `breakpoints+1h`, where the dollars are a replay's net saving."""

    @property
    def example(self) -> Row:
        """The dearest request that shows the change."""
        return max(self.rows, key=lambda r: (bool(r.miss), r.wasted_usd or 0, r.wasted_tokens))


def fixes_for(rows: Iterable[Row]) -> list[Fix]:
    """Group the misses into fixes. Each request is under one fix at most, so the savings add up."""
    groups, replayed = defaultdict(list), defaultdict(list)
    latest_change: dict[int, tuple[str, str, str]] = {}
    for row in rows:
        if saving := row.saving:
            replayed[saving.cause, saving.advice, saving.replay].append(row)
        elif is_miss(row):
            key = cause_of(row), _advice(row), row.site
            if row.cause in HEAD_CAUSES:
                latest_change[row.conversation_number] = key
            elif cause_of(row) == FLIP_FLOP:  # mending a change also ends the returns from it
                key = latest_change.get(row.conversation_number, key)
            groups[key].append(row)
    fixes = [_fix(cause, advice, own) for (cause, advice, _), own in groups.items()]
    return dearest_first([*fixes, *(_replayed(*key, own) for key, own in replayed.items())])


def by_cause(rows: Iterable[Row]) -> list[Fix]:
    """Sum the waste by cause, with the advice that is most often given for each."""
    groups = defaultdict(list)
    for row in filter(is_miss, rows):
        groups[cause_of(row)].append(row)
    return dearest_first(
        _fix(cause, Counter(map(_advice, own)).most_common(1)[0][0], own)
        for cause, own in groups.items()
    )


def dearest_first(fixes: Iterable[Fix]) -> list[Fix]:
    return sorted(fixes, key=lambda fix: (fix.wasted_usd or 0, fix.wasted_tokens), reverse=True)


def _fix(cause: str, advice: str, rows: list[Row]) -> Fix:
    tokens = sum(row.wasted_tokens for row in rows)
    usd = total_of([row.wasted_usd for row in rows if row.wasted_tokens])
    return Fix(cause, advice, rows, tokens, usd)


def _replayed(cause: str, advice: str, replay: str, rows: list[Row]) -> Fix:
    savings = [row.saving for row in rows if row.saving]
    tokens, usd = sum(each.tokens for each in savings), total_of([each.usd for each in savings])
    return Fix(cause, advice, rows, tokens, usd, replay)


def is_miss(row: Row) -> bool:
    return bool(row.miss or row.wasted_tokens)


def cause_of(row: Row) -> str:
    return row.cause or (FLIP_FLOP if row.head else UNEXPLAINED)


def _advice(row: Row) -> str:
    return row.miss.advice if row.miss else _ADVICE[cause_of(row)]
