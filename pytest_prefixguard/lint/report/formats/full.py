"""Each finding with its source line, its steps and its sink, for people."""

from collections.abc import Iterator

import click

from pytest_prefixguard.lint.report.findings import Finding, Report
from pytest_prefixguard.lint.report.formats import left_out, plain, where
from pytest_prefixguard.lint.report.positions import line_and_text
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.syntax.place import Place

_COLOURS = {"error": "red", "warning": "yellow"}
_WIDEST = 120


def write(report: Report) -> None:
    for finding in report.findings:
        click.echo("\n".join(_lines(finding)) + "\n")
    findings = report.findings
    errors = sum(finding.severity == "error" for finding in findings)
    counts = (("error", errors), ("warning", len(findings) - errors))
    told = " and ".join(f"{n} {word}{'s' * (n != 1)}" for word, n in counts if n)
    found = f"Found {told}." if findings else "No findings."
    click.echo(f"{found} {left_out(report)}".rstrip())


def _lines(finding: Finding) -> Iterator[str]:
    source, sink, colour = finding.source, finding.sink, _COLOURS[finding.severity]
    margin = " " * len(str(max(source.line, sink.line)))
    title = click.style(f"{finding.severity}[{finding.code}]", fg=colour, bold=True)
    yield f"{title}: {click.style(plain(finding.message), bold=True)}"
    yield f"{margin}--> {where(source)}:{source.column}"
    yield from _excerpt(source, source.note and f"source: {source.note}", margin, colour)
    for number, step in enumerate(finding.trace, 1):
        yield f"{margin} = step {number}: {where(step)}  {step.note}"
    if sink != source:
        if finding.trace:
            yield f"{margin} |"
        yield f"{margin}::: {where(sink)}:{sink.column}"
        yield from _excerpt(sink, f"sink: {plain(sink.note)}", margin, "cyan")
    if finding.doubt:
        yield f"{margin} = low confidence: {plain(finding.doubt)}"
    yield f"{margin} = help: {RULES[finding.code].help}"
    yield f"{margin} = more: prefixguard explain {finding.code}"


def _excerpt(place: Place, label: str, margin: str, colour: str) -> Iterator[str]:
    number, text = line_and_text(place)
    line = plain(text.rstrip())
    skipped = max(place.column - _WIDEST // 2, 0) if len(line) > _WIDEST else 0
    column = place.column - 1 - skipped
    marks = "^" * max(min(place.width, _WIDEST - column), 1)
    yield f"{margin} |"
    yield f"{number:>{len(margin)}} | {line[skipped : skipped + _WIDEST]}"
    yield f"{margin} | {' ' * column}{click.style(f'{marks} {label}'.rstrip(), fg=colour)}"
    yield f"{margin} |"
