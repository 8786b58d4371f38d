from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pytest_prefixguard.cli import _logs

if TYPE_CHECKING:
    from pytest_prefixguard.logs.fixes import Fix
    from pytest_prefixguard.logs.rows import Row

_MOST_MISSES = 50


@click.command()
@click.argument("files", nargs=-1, required=True)
@_logs.output_format
@_logs.html
@click.option(
    "--min-hit-rate",
    type=click.FloatRange(0, 1),
    help="Exit 1 below this weighted rate, from 0 to 1.",
)
@click.option("--fail-on-break", is_flag=True, help="Exit 1 if any request broke its prefix.")
@_logs.price
@_logs.api
def analyze(
    files: tuple[str, ...],
    output_format: str,
    html: Path | None,
    min_hit_rate: float | None,
    fail_on_break: bool,
    prices: tuple[str, ...],
    api: str | None,
) -> None:
    """Explain and price the cache misses in recorded requests.

    FILES are logs, cassettes or folders of them; `-` is standard input.
    """
    from pytest_prefixguard.config import ConfigError
    from pytest_prefixguard.cost.prices import Prices
    from pytest_prefixguard.logs import wording
    from pytest_prefixguard.logs.analysis import Analyst
    from pytest_prefixguard.logs.fixes import by_cause, fixes_for
    from pytest_prefixguard.logs.patterns import patterns_in
    from pytest_prefixguard.logs.tool_audit import ToolAudit

    reading, audit, known = _logs.start_reading(api), ToolAudit(), Prices(prices)
    analysis = Analyst(known, audit if html else None).read(_logs.entries(files, reading))
    if not analysis.rows:
        raise ConfigError(f"{', '.join(files)}: every model call in it failed")
    analysis.skipped, fixes = reading.skipped, fixes_for(analysis.rows)
    patterns, notes = patterns_in(analysis.rows), [*reading.notes, *analysis.notes]
    summary: dict[str, Any] = analysis.summary()
    lead, misses = wording.lead(analysis), list(wording.misses(analysis))
    tables = [wording.fixes_table(fixes), wording.patterns_table(patterns)]
    if html:
        from pytest_prefixguard.logs import page

        tools = audit.tools()
        saved = [wording.saving_line(tools, wording.saving(audit, tools, known))] if tools else []
        charts = {
            "Tokens per request": page.tokens_chart(analysis.rows),
            "Hit rate": page.hit_rate_chart(analysis.rows),
        }
        every = [*tables, wording.tools_table(tools)]
        page.write_page(
            html,
            "Prompt cache report",
            charts,
            lead=lead,
            tables=every,
            misses=misses,
            notes=[*saved, *notes],
        )
    if output_format == "json":
        _logs.show_json(
            {
                "summary": summary,
                "patterns": [pattern._asdict() for pattern in patterns],
                "causes": list(map(_group, by_cause(analysis.rows))),
                "fixes": [
                    _group(fix) | {"replay": fix.replay, "example": _request(fix.example)}
                    for fix in fixes
                ],
                "skipped": dict(analysis.skipped),
                "notes": notes,
                "requests": list(map(_request, analysis.rows)),
            }
        )
    else:
        click.echo("\n".join([click.style(lead[0], bold=True), *lead[1:]]))
        for table in tables:
            _logs.show_table(table)
        for heading, miss in misses[:_MOST_MISSES]:
            sides = "" if miss.before is None else f"\n  - {miss.before}\n  + {miss.after}"
            click.echo(f"\n{heading}{sides}")
        if len(misses) > _MOST_MISSES:
            click.echo(
                f"\n{len(misses) - _MOST_MISSES:,} more are in the JSON output and the page."
            )
        click.echo("".join(f"\nNote: {note}." for note in notes), nl=bool(notes))
    if fail_on_break and reading.unread_requests:
        raise ConfigError(f"{reading.unread_requests:,} of the model requests could not be read")
    _gate(summary, min_hit_rate, fail_on_break)


def _group(fix: "Fix") -> dict[str, object]:
    return {
        "cause": fix.cause,
        "requests": len(fix.rows),
        "wasted_tokens": fix.wasted_tokens,
        "wasted_usd": fix.wasted_usd,
        "advice": fix.advice,
    }


def _request(row: "Row") -> dict[str, object]:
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


def _gate(summary: dict[str, Any], min_hit_rate: float | None, fail_on_break: bool) -> None:
    rate = summary["weighted_hit_rate"]
    if min_hit_rate is not None and rate < min_hit_rate:
        raise click.ClickException(f"the hit rate, {rate:.1%}, is below {min_hit_rate:.1%}")
    if fail_on_break and summary["breaks"]:
        raise click.ClickException(f"{summary['breaks']:,} of the requests broke their prefix")
