"""One JSON document, for programs."""

import json

from pytest_prefixguard.lint.report.findings import Finding, Report
from pytest_prefixguard.lint.report.formats import shown
from pytest_prefixguard.lint.report.positions import in_cell
from pytest_prefixguard.lint.syntax.place import Place


def write(report: Report) -> None:
    document = {
        "version": 1,
        "findings": [_finding(finding) for finding in report.findings],
        "hidden": len(report.hidden),
        "cut_short": [_place(place) for place in report.cut_short],
    }
    print(json.dumps(document, indent=2))


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "confidence": finding.confidence,
        "doubt": finding.doubt or None,
        "message": finding.message,
        "source": _place(finding.source),
        "sink": _place(finding.sink),
        "trace": [_place(place) for place in finding.trace],
    }


def _place(place: Place) -> dict[str, object]:
    row = in_cell(place)
    return {
        "path": shown(place.path),
        **({"cell": row.cell, "line": row.line} if row else {"line": place.line}),
        "column": place.column,
        "note": place.note,
    }
