"""GitLab's Code Quality report."""

import json
import os

from pytest_prefixguard.lint.report.findings import Report
from pytest_prefixguard.lint.report.formats import described, shown
from pytest_prefixguard.lint.report.identity import fingerprints
from pytest_prefixguard.lint.report.positions import in_file

_SEVERITIES = {"error": "major", "warning": "minor"}


def write(report: Report) -> None:
    findings = report.findings
    issues = [
        {
            "description": f"{finding.code}: {described(finding)}",
            "check_name": finding.code,
            "fingerprint": fingerprint,
            "severity": "info" if finding.doubt else _SEVERITIES[finding.severity],
            "location": {
                "path": shown(finding.source.path, os.environ.get("CI_PROJECT_DIR")),
                "lines": {"begin": in_file(finding.source).line},
            },
        }
        for finding, fingerprint in zip(findings, fingerprints(findings), strict=True)
    ]
    print(json.dumps(issues, indent=2))
