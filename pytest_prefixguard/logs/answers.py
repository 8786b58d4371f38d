"""The first answers about a log: is anything wrong, whose fault is it, and what does it cost."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from pytest_prefixguard.logs.fixes import FLIP_FLOP, UNEXPLAINED, Fix, cause_of, is_miss
from pytest_prefixguard.logs.report import Report, has_hit_rate
from pytest_prefixguard.logs.rows import Row, total_of
from pytest_prefixguard.logs.wording import counted, dollars, printable
from pytest_prefixguard.prefix.cause import BREAKS, Cause
from pytest_prefixguard.prefix.excerpt import excerpt


class Party(StrEnum):
    CODE = "Your code"
    PAUSES = "Pauses"
    PROVIDER = "The provider"
    UNKNOWN = "Unexplained"


PARTIES: dict[str, Party] = {
    **dict.fromkeys((*BREAKS, FLIP_FLOP), Party.CODE),
    Cause.EXPIRED: Party.PAUSES,
    Cause.ENDPOINT: Party.PROVIDER,
    UNEXPLAINED: Party.UNKNOWN,
}
"""Whose fault each cause is. A cause that is not here is nobody's."""

_HEADLINES = {
    Party.CODE: "Your code made {} miss the cache",
    Party.PAUSES: "Pauses let the cache expire before {}",
    Party.PROVIDER: "The provider missed the cache on {}",
    Party.UNKNOWN: "{} missed the cache, and the log does not show why",
}


class Share(NamedTuple):
    """The misses that are one party's fault."""

    party: Party
    rows: Sequence[Row]
    tokens: int
    usd: float | None


class Answers(NamedTuple):
    level: str
    """`good`, `warning`, `bad` or `unknown`."""
    headline: str
    detail: str
    waste: str
    shares: Sequence[Share]
    """Dearest first."""
    caveats: Sequence[str]
    """What the totals leave out or only estimate."""
    first_fix: int | None
    """The position of the dearest fix that is in the user's hands."""


def answers_for(report: Report) -> Answers:
    shares, waste = _shares(report.analysis.rows), _waste(report)
    first = next((at for at, fix in enumerate(report.fixes) if _is_for_the_user(fix)), None)
    return Answers(*_verdict(report, shares, waste), waste, shares, _caveats(report), first)


def _is_for_the_user(fix: Fix) -> bool:
    return bool(fix.replay) or PARTIES.get(fix.cause) is Party.CODE


def party_of(row: Row) -> Party | None:
    return PARTIES.get(cause_of(row)) if is_miss(row) else None


def sum_in_words(amounts: Sequence[float | None], *, is_partial: bool = False) -> str:
    """A sum that leaves something out says so, and is never called zero."""
    total = total_of(list(amounts))
    if None in amounts and not total:
        return dollars(None)
    return "at least " * bool(total and (is_partial or None in amounts)) + dollars(total)


def waste_of(rows: Sequence[Row], *, is_partial: bool = False) -> str:
    return sum_in_words([r.wasted_usd for r in rows if r.wasted_tokens], is_partial=is_partial)


def amount_of(fix: Fix) -> str:
    """Format a fix's dollars.

    A replay's dollars are a net saving, which is less than the waste of its requests.
    """
    if not fix.replay:
        return waste_of(fix.rows)
    return dollars(None) if fix.wasted_usd is None else f"saves about {dollars(fix.wasted_usd)}"


def totals(report: Report) -> list[str]:
    """The totals as the terminal shows them. Scripts may read these lines."""
    total = report.summary
    if report.is_blind:
        return [f"{counted(total['requests'], 'request')}; hit rate and waste unknown"]
    waste = _waste(report)
    wasted = "the waste has no price" if waste == dollars(None) else f"{waste} wasted"
    return [
        f"Hit rate {total['weighted_hit_rate']:.1%} weighted, "
        f"{total['median_hit_rate']:.1%} median",
        f"{counted(total['requests'], 'request')} read {total['cache_read_tokens']:,} of "
        f"{total['input_tokens']:,} input tokens from the cache"
        + ", estimated"
        * total["estimated"],
        f"{counted(total['breaks'], 'break')}, {counted(total['collapses'], 'collapse')}, {wasted}",
    ]


def _waste(report: Report) -> str:
    if report.is_blind:
        return "unknown"
    return waste_of(report.analysis.rows, is_partial=_unchecked(report) > 0)


def _unchecked(report: Report) -> int:
    """How many requests may hide a miss."""
    return report.unread_requests + sum(not has_hit_rate(row) for row in report.analysis.rows)


def _shares(rows: Sequence[Row]) -> list[Share]:
    groups: dict[Party, list[Row]] = {}
    for row in rows:
        if party := party_of(row):
            groups.setdefault(party, []).append(row)
    shares = [
        Share(party, own, sum(r.wasted_tokens for r in own), total_of([r.wasted_usd for r in own]))
        for party, own in groups.items()
    ]
    return sorted(shares, key=lambda share: (share.usd or 0, share.tokens), reverse=True)


def _verdict(report: Report, shares: Sequence[Share], waste: str) -> tuple[str, str, str]:
    if report.is_blind:
        return (
            "unknown",
            "This log cannot show whether the cache works",
            "It has neither request bodies nor counts of cached tokens. Log either of them.",
        )
    if not shares:
        return _without_misses(report)
    requests = counted(report.summary["requests"], "request")
    headline = _HEADLINES[shares[0].party].format(f"{len(shares[0].rows):,} of {requests}")
    tokens = sum(share.tokens for share in shares)
    detail = f"In all, {tokens:,} tokens were paid for again instead of being read from the cache"
    detail += "." if waste == dollars(None) else f", which wasted {waste}."
    is_yours = any(share.party is Party.CODE for share in shares)
    return "bad" if is_yours else "warning", headline, detail


def _without_misses(report: Report) -> tuple[str, str, str]:
    if replayed := [fix for fix in report.fixes if fix.replay]:
        usd = total_of([fix.wasted_usd for fix in replayed])
        tokens = sum(fix.wasted_tokens for fix in replayed)
        saving = "." if usd is None else f", and saves about {dollars(usd)}."
        return (
            "warning",
            "Nothing breaks the cache, but it could be used better",
            f"A replay with other cache settings reads {tokens:,} more tokens{saving}",
        )
    if unchecked := _unchecked(report):
        return (
            "unknown",
            "Nothing is wrong in the requests that could be checked",
            f"{counted(unchecked, 'other request')} could not be checked.",
        )
    if not report.summary["cache_read_tokens"]:
        return (
            "unknown",
            "Nothing was read from the cache, and no miss was found",
            "As far as the log shows, no request repeats enough of an earlier one to be cached.",
        )
    return (
        "good",
        "Nothing is wrong",
        "No request was seen to miss the cache, so nothing is wasted.",
    )


def _caveats(report: Report) -> list[str]:
    total, rows, caveats = report.summary, report.analysis.rows, []
    if total["estimated"] and not report.is_blind:
        caveats.append("Estimated: the log has no counts of cached tokens, so we replayed a cache.")
    elif not total["estimated"] and total["estimated_requests"]:
        caveats.append(
            f"No counts of cached tokens: {counted(total['estimated_requests'], 'request')}. "
            "The hit rate leaves them out, and their waste is estimated if they have a body."
        )
    if unpriced := [row.model for row in rows if row.cost_usd is None]:
        models = excerpt(", ".join(model or "no model named" for model in dict.fromkeys(unpriced)))
        caveats.append(
            f"No price: {counted(len(unpriced), 'request')} ({models}). "
            "Give one with --price MODEL=IN,OUT."
        )
    caveats += [
        f"Skipped {counted(count, 'record')}: {printable(reason)}."
        for reason, count in report.analysis.skipped.most_common()
    ]
    return caveats
