"""Annotations for GitHub Actions, at each finding's source."""

import os
from collections.abc import Sequence

import click

from pytest_prefixguard.github import annotation
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.formats import plain, shown, with_sink
from pytest_prefixguard.lint.rules import RULES


def write(findings: Sequence[Finding]) -> None:
    for finding in findings:
        source = finding.source
        line = annotation(
            finding.severity,
            f"{plain(with_sink(finding))}\nhelp: {RULES[finding.code].help}",
            file=shown(source.path, os.environ.get("GITHUB_WORKSPACE")),
            line=source.line,
            col=source.column,
            endColumn=source.column + source.width,
            title=f"prefixguard {finding.code}",
        )
        click.echo(line.encode(errors="replace"))
