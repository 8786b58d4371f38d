"""One line for each finding, for editors and hooks."""

from collections.abc import Sequence

import click

from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.formats import plain, shown, with_sink


def write(findings: Sequence[Finding]) -> None:
    for finding in findings:
        where = f"{shown(finding.source.path)}:{finding.source.line}:{finding.source.column}"
        click.echo(plain(f"{where}: {finding.code} [{finding.severity}] {with_sink(finding)}"))
