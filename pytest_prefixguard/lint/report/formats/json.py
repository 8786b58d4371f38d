"""One JSON document, for programs."""

import json
from collections.abc import Sequence

from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.formats import shown
from pytest_prefixguard.lint.syntax.place import Place


def write(findings: Sequence[Finding]) -> None:
    print(json.dumps({"version": 1, "findings": [_finding(f) for f in findings]}, indent=2))


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "confidence": finding.confidence,
        "message": finding.message,
        "source": _place(finding.source),
        "sink": _place(finding.sink),
        "trace": [_place(place) for place in finding.trace],
    }


def _place(place: Place) -> dict[str, object]:
    return {
        "path": shown(place.path),
        "line": place.line,
        "column": place.column,
        "note": place.note,
    }
