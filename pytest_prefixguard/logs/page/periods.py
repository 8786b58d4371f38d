"""A log's hit rate and waste for each period of time, as charts and as a table."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pytest_prefixguard.logs.answers import Party, party_of, waste_of
from pytest_prefixguard.logs.page import charts
from pytest_prefixguard.logs.page.charts import Chart, Series
from pytest_prefixguard.logs.report import Report, has_hit_rate
from pytest_prefixguard.logs.rows import Row
from pytest_prefixguard.logs.wording import Table, counted

_MOST_PERIODS = 50
_UNITS = (
    ("second", 1, (1, 2, 5, 10, 15, 30), "%H:%M:%S"),
    ("minute", 60, (1, 2, 5, 10, 15, 30), "%H:%M"),
    ("hour", 3600, (1, 2, 3, 6, 12), "%b %d %H:%M"),
)
_DAY = 86_400


class Period(NamedTuple):
    label: str
    rows: list[Row]


def over_time(report: Report) -> tuple[list[Chart], Table]:
    rows = report.analysis.rows
    name, periods = _by_time(rows) if any(row.time for row in rows) else _by_position(rows)
    rates = [_hit_rate(period.rows, report.summary["estimated"]) for period in periods]
    cells = [
        [label, f"{len(own):,}", "unknown" if rate is None else f"{rate:.0%}", _waste(own)]
        for (label, own), rate in zip(periods, rates, strict=True)
    ]
    labels = [period.label for period in periods]
    tips = ["{}: requests {}, hit rate {}, waste {}".format(*each) for each in cells]
    untimed = sum(row.time is None for row in rows)
    left_out = f" Not drawn: {counted(untimed, 'request')} without a time."
    hit_rate = charts.columns(
        f"Hit rate for each {name}",
        "The share of each period's input tokens." + left_out * (0 < untimed < len(rows)),
        [
            Series("Read from the cache", "read", [rate or 0 for rate in rates]),
            Series("Not read", "unread", [0 if rate is None else 1 - rate for rate in rates]),
        ],
        labels,
        tips,
        "{:.0%}".format,
        top=1,
    )
    title, caption, series, format_value = _amounts(report, periods)
    second = charts.columns(f"{title} for each {name}", caption, series, labels, tips, format_value)
    used = [each for each, period in zip(cells, periods, strict=True) if period.rows]
    return [hit_rate, second], Table("Periods", ["From", "Requests", "Hit rate", "Waste"], used)


def _amounts(
    report: Report, periods: Sequence[Period]
) -> tuple[str, str, list[Series], charts.Format]:
    """The waste by party. A log without waste shows its traffic instead."""
    is_priced = not report.summary["unpriced_requests"]
    wasted = {party: [0.0] * len(periods) for party in Party}
    for index, period in enumerate(periods):
        for row in period.rows:
            if party := party_of(row):
                wasted[party][index] += (
                    max(row.wasted_usd or 0, 0) if is_priced else row.wasted_tokens
                )
    series = [Series(party, party.name.lower(), own) for party, own in wasted.items() if any(own)]
    if not series:
        sizes = [sum(row.usage.input_tokens for row in period.rows) for period in periods]
        return "Input tokens", "", [Series("All requests", "read", sizes)], charts.quantity
    if is_priced:
        return "Waste", "In US dollars.", series, charts.money
    return "Waste", "In tokens, since some requests have no price.", series, charts.quantity


def _waste(rows: Sequence[Row]) -> str:
    return "unknown" if rows and not any(map(has_hit_rate, rows)) else waste_of(rows)


def _hit_rate(rows: Sequence[Row], is_estimated: bool) -> float | None:
    """Return the hit rate of the reported rows or of the estimated ones. They are never mixed."""
    usages = [row.usage for row in rows if row.estimated == is_estimated and has_hit_rate(row)]
    total = sum(usage.input_tokens for usage in usages)
    return min(sum(usage.read for usage in usages) / total, 1) if total else None


def _by_position(rows: list[Row]) -> tuple[str, list[Period]]:
    size = math.ceil(len(rows) / _MOST_PERIODS)
    periods = [Period(f"{at + 1:,}", rows[at : at + size]) for at in range(0, len(rows), size)]
    return counted(size, "request").removeprefix("1 "), periods


def _by_time(rows: Sequence[Row]) -> tuple[str, list[Period]]:
    timed = [(row.time, row) for row in rows if row.time is not None]
    start, end = min(time for time, _ in timed), max(time for time, _ in timed)
    # A period is no shorter than the mean gap between requests, or most would be empty.
    name, seconds, form = _length((end - start) / min(_MOST_PERIODS, len(timed)))
    first = int(start // seconds)
    periods = [
        Period(datetime.fromtimestamp(number * seconds, UTC).strftime(form), [])
        for number in range(first, int(end // seconds) + 1)
    ]
    for time, row in timed:
        periods[int(time // seconds) - first].rows.append(row)
    return f"{name.removeprefix('1 ')} (UTC)", periods


def _length(least: float) -> tuple[str, int, str]:
    """The shortest round length of time: its name, its seconds, and the format of its start."""
    for unit, seconds, counts, form in _UNITS:
        for count in counts:
            if count * seconds >= least:
                return counted(count, unit), count * seconds, form
    days = math.ceil(least / _DAY)
    return counted(days, "day"), days * _DAY, "%Y-%m-%d"
