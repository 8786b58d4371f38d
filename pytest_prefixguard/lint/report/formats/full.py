"""Each finding with its source line, its steps and its sink, for people."""

import linecache
from collections.abc import Iterator, Sequence

import click

from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.formats import plain, shown
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.syntax.place import Place

_COLOURS = {"error": "red", "warning": "yellow"}
_WIDEST = 120


def write(findings: Sequence[Finding]) -> None:
    for finding in findings:
        click.echo("\n".join(_lines(finding)) + "\n")
    errors = sum(finding.severity == "error" for finding in findings)
    counts = (("error", errors), ("warning", len(findings) - errors))
    told = " and ".join(f"{n} {word}{'s' * (n != 1)}" for word, n in counts if n)
    click.echo(f"Found {told}." if findings else "No findings.")


def _lines(finding: Finding) -> Iterator[str]:
    source, sink, colour = finding.source, finding.sink, _COLOURS[finding.severity]
    margin = " " * len(str(max(source.line, sink.line)))
    title = click.style(f"{finding.severity}[{finding.code}]", fg=colour, bold=True)
    yield f"{title}: {click.style(plain(finding.message), bold=True)}"
    yield f"{margin}--> {_position(source)}:{source.column}"
    yield from _excerpt(source, source.note and f"source: {source.note}", margin, colour)
    for number, step in enumerate(finding.trace, 1):
        yield f"{margin} = step {number}: {_position(step)}  {step.note}"
    if sink != source:
        if finding.trace:
            yield f"{margin} |"
        yield f"{margin}::: {_position(sink)}:{sink.column}"
        yield from _excerpt(sink, f"sink: {plain(sink.note)}", margin, "cyan")
    yield f"{margin} = help: {RULES[finding.code].help}"
    yield f"{margin} = more: prefixguard explain {finding.code}"


def _position(place: Place) -> str:
    return f"{plain(shown(place.path))}:{place.line}"


def _line(place: Place) -> str:
    linecache.checkcache(place.path)
    return linecache.getline(place.path, place.line).rstrip()


def _excerpt(place: Place, label: str, margin: str, colour: str) -> Iterator[str]:
    line = plain(_line(place))
    skipped = max(place.column - _WIDEST // 2, 0) if len(line) > _WIDEST else 0
    column = place.column - 1 - skipped
    marks = "^" * max(min(place.width, _WIDEST - column), 1)
    yield f"{margin} |"
    yield f"{place.line:>{len(margin)}} | {line[skipped : skipped + _WIDEST]}"
    yield f"{margin} | {' ' * column}{click.style(f'{marks} {label}'.rstrip(), fg=colour)}"
    yield f"{margin} |"
