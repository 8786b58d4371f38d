"""One line for each finding, for editors and hooks."""

import click

from pytest_prefixguard.lint.report.findings import Report
from pytest_prefixguard.lint.report.formats import described, plain, where


def write(report: Report) -> None:
    for finding in report.findings:
        start = f"{where(finding.source)}:{finding.source.column}"
        click.echo(plain(f"{start}: {finding.code} [{finding.severity}] {described(finding)}"))
