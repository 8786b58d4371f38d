from pathlib import Path
from typing import Any

import click

from pytest_prefixguard.cli import _logs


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
    from pytest_prefixguard.cli._analysis_text import lines_of
    from pytest_prefixguard.config import ConfigError
    from pytest_prefixguard.cost.prices import Prices
    from pytest_prefixguard.logs.analysis import Analyst
    from pytest_prefixguard.logs.fixes import fixes_for
    from pytest_prefixguard.logs.report import Report
    from pytest_prefixguard.logs.tool_audit import ToolAudit

    reading, audit, known = _logs.start_reading(api), ToolAudit(), Prices(prices)
    analysis = Analyst(known, audit if html else None).read(_logs.entries(files, reading))
    if not analysis.rows:
        raise ConfigError(f"{', '.join(files)}: every model call in it failed")
    analysis.skipped, notes = reading.skipped, [*reading.notes, *analysis.notes]
    report = Report(analysis, fixes_for(analysis.rows), notes, reading.unread_requests)
    if html:
        from pytest_prefixguard.logs.page.analysis import write_report

        write_report(html, report, files, audit, known)
    if output_format == "json":
        _logs.show_json(report.as_json())
    else:
        click.echo("\n".join(lines_of(report)))
    if fail_on_break and reading.unread_requests:
        raise ConfigError(f"{reading.unread_requests:,} of the model requests could not be read")
    _gate(report.summary, min_hit_rate, fail_on_break)


def _gate(summary: dict[str, Any], min_hit_rate: float | None, fail_on_break: bool) -> None:
    rate = summary["weighted_hit_rate"]
    if min_hit_rate is not None and rate < min_hit_rate:
        raise click.ClickException(f"the hit rate, {rate:.1%}, is below {min_hit_rate:.1%}")
    if fail_on_break and summary["breaks"]:
        raise click.ClickException(f"{summary['breaks']:,} of the requests broke their prefix")
