"""The page of `analyze`. Its overview is plain HTML, so it can be read where scripts are off."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from pytest_prefixguard.cost.prices import Prices
from pytest_prefixguard.logs import wording
from pytest_prefixguard.logs.answers import Answers, Party, answers_for, sum_in_words, waste_of
from pytest_prefixguard.logs.page import write_page
from pytest_prefixguard.logs.page.details import details_of
from pytest_prefixguard.logs.page.periods import over_time
from pytest_prefixguard.logs.report import Report
from pytest_prefixguard.logs.tool_audit import ToolAudit
from pytest_prefixguard.prefix.excerpt import excerpt

_MEANINGS = {
    Party.CODE: "changed or did not cache a prompt",
    Party.PAUSES: "outlasted the cache's lifetime",
    Party.PROVIDER: "missed although nothing changed",
    Party.UNKNOWN: "the log has no text to compare",
}


def write_report(
    path: Path, report: Report, files: Sequence[str], audit: ToolAudit, prices: Prices
) -> None:
    answers, tools = answers_for(report), audit.tools()
    drawn, periods = ([], None) if report.is_blind else over_time(report)
    write_page(
        path,
        "analysis.html",
        quotes_prompts=True,
        title="Prompt cache report",
        scope=_scope(report, files),
        report=report,
        answers=answers,
        waste_in_context=_waste_in_context(report, answers),
        parties=_parties(report, answers),
        details=details_of(report),
        charts=drawn,
        periods=periods,
        patterns=wording.patterns_table(report.patterns),
        tools=wording.tools_table(tools),
        tools_saving=tools and wording.saving_line(tools, wording.saving(audit, tools, prices)),
    )


def _scope(report: Report, files: Sequence[str]) -> str:
    names = excerpt(", ".join(Path(name).name or name for name in files))
    parts = ["standard input" if names == "-" else names]
    if times := [row.time for row in report.analysis.rows if row.time is not None]:
        start, end = (datetime.fromtimestamp(time, UTC) for time in (min(times), max(times)))
        until = f"{end:%H:%M}" if start.date() == end.date() else f"{end:%Y-%m-%d %H:%M}"
        parts.append(f"{start:%Y-%m-%d %H:%M} to {until} UTC")
    return " · ".join(parts)


def _waste_in_context(report: Report, answers: Answers) -> str:
    total, costs = report.summary, [row.cost_usd for row in report.analysis.rows]
    if report.is_blind or not total["input_usd"]:
        return ""
    spent = f"{sum_in_words(costs)} spent on input"
    if None in costs or not answers.shares:
        return f"of {spent}"
    share = total["wasted_usd"] / total["input_usd"]
    return f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of the {spent}"


def _parties(report: Report, answers: Answers) -> list[dict[str, object]]:
    """Those without a miss are listed too: that the provider is not to blame is an answer."""
    rows = {share.party: share.rows for share in answers.shares}
    requests = report.analysis.rows
    can_be_seen = {
        Party.CODE: any(row.head for row in requests),
        Party.PAUSES: any(row.time is not None for row in requests),
        Party.PROVIDER: any(row.head and not row.estimated for row in requests),
    }
    nothing = {
        party: "no misses" if seen else "the log cannot show" for party, seen in can_be_seen.items()
    }
    blameless = [party for party in nothing if party not in rows]
    return [
        {
            "name": party,
            "colour": party.name.lower(),
            "meaning": _MEANINGS[party],
            "requests": len(rows.get(party, [])),
            "amount": waste_of(rows[party]) if party in rows else nothing[party],
        }
        for party in (*rows, *blameless)
    ]
