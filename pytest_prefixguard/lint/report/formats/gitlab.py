"""GitLab's Code Quality report."""

import json
import os
from collections.abc import Sequence

from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.formats import shown, with_sink
from pytest_prefixguard.lint.report.identity import fingerprints

_SEVERITIES = {"error": "major", "warning": "minor"}


def write(findings: Sequence[Finding]) -> None:
    issues = [
        {
            "description": f"{finding.code}: {with_sink(finding)}",
            "check_name": finding.code,
            "fingerprint": fingerprint,
            "severity": _SEVERITIES[finding.severity],
            "location": {
                "path": shown(finding.source.path, os.environ.get("CI_PROJECT_DIR")),
                "lines": {"begin": finding.source.line},
            },
        }
        for finding, fingerprint in zip(findings, fingerprints(findings), strict=True)
    ]
    print(json.dumps(issues, indent=2))
