"""SARIF 2.1.0, for code scanning."""

import json
import os
import re
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from pytest_prefixguard.lint.report.findings import Finding, Report
from pytest_prefixguard.lint.report.formats import described, shown
from pytest_prefixguard.lint.report.identity import fingerprints
from pytest_prefixguard.lint.report.positions import in_file
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.syntax.place import Place


def write(report: Report) -> None:
    print(document(report))


def document(report: Report) -> str:
    findings = report.findings
    notes = [
        {"level": "note", "message": _message("the search was cut short"), "locations": [at]}
        for at in map(_location, report.cut_short)
    ]
    driver = {
        "name": "prefixguard",
        "version": version("pytest-prefixguard"),
        "rules": list(map(_rule, RULES.values())),
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": list(map(_result, findings, fingerprints(findings))),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.code,
        "shortDescription": {"text": rule.name},
        "fullDescription": {"text": " ".join(rule.what.split())},
        "help": {"text": rule.help, "markdown": rule.page},
    }


def _result(finding: Finding, fingerprint: str) -> dict[str, object]:
    steps = [{"location": _location(p)} for p in (finding.source, *finding.trace, finding.sink)]
    return {
        "ruleId": finding.code,
        "ruleIndex": list(RULES).index(finding.code),
        "level": "note" if finding.doubt else finding.severity,
        "properties": {"confidence": finding.confidence},
        "message": _message(described(finding)),
        "locations": [_location(finding.source)],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}],
        "partialFingerprints": {"prefixguard/v1": fingerprint},
    }


def _location(place: Place) -> dict[str, object]:
    place = in_file(place)
    path = shown(place.path, os.environ.get("GITHUB_WORKSPACE"))
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(os.fsencode(path))
    end = place.column + max(place.width, 0)
    region = {"startLine": place.line, "startColumn": place.column, "endColumn": end}
    physical = {"artifactLocation": {"uri": uri}, "region": region}
    return {"physicalLocation": physical, "message": _message(place.note or "here")}


def _message(text: str) -> dict[str, str]:
    """Escape a message. In SARIF, brackets make a link and braces a placeholder."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\[\]\\]", r"\\\g<0>", text))}
