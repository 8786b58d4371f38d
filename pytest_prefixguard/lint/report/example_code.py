"""Findings in examples have low confidence, unless examples are all that the user asked about."""

import re
from collections.abc import Sequence
from pathlib import Path

from pytest_prefixguard.lint.report.findings import Finding

IN_AN_EXAMPLE = "the source or the request is in an example"
_FOLDER = re.compile(r"(?:^|/)(?:(?:\w+[_-])?examples|example|cookbooks?)/")


def is_example(path: str) -> bool:
    return bool(_FOLDER.search(path))


def with_examples_shown(findings: list[Finding], paths: Sequence[Path]) -> list[Finding]:
    """Give findings in examples high confidence, if every path that was named is an example."""
    if not all(is_example(f"{path.absolute().as_posix()}/") for path in paths):
        return findings
    return [each._replace(doubt="") if each.doubt == IN_AN_EXAMPLE else each for each in findings]
