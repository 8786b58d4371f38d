"""Annotations for GitHub Actions, at each finding's source."""

import os

import click

from pytest_prefixguard.github import annotation
from pytest_prefixguard.lint.report.findings import Report
from pytest_prefixguard.lint.report.formats import described, plain, shown
from pytest_prefixguard.lint.report.positions import in_file
from pytest_prefixguard.lint.rules import RULES


def write(report: Report) -> None:
    for finding in report.findings:
        source = in_file(finding.source)
        line = annotation(
            "notice" if finding.doubt else finding.severity,
            f"{plain(described(finding))}\nhelp: {RULES[finding.code].help}",
            file=shown(source.path, os.environ.get("GITHUB_WORKSPACE")),
            line=source.line,
            col=source.column,
            endColumn=source.column + source.width,
            title=f"prefixguard {finding.code}",
        )
        click.echo(line.encode(errors="replace"))
