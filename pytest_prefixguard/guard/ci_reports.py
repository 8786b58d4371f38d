"""The checks of a session for CI: a JSON report, and GitHub's annotations and job summary.

None of them holds any prompt text.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_prefixguard.github import annotation
from pytest_prefixguard.guard.pricing import cost_of_input, cost_of_loss
from pytest_prefixguard.outputs import REPORT
from pytest_prefixguard.system.paths import relative

VERSION = 1
_FIELDS = ("outcome", "model", "tokens", "digest", "mutations", "cause", "problem", "tokens_lost")
_MOST_ROWS = 500  # GitHub refuses a summary over 1 MiB

Check = dict[str, Any]
Notes = Mapping[str, Sequence[Mapping[str, Any]]]


def check_report_path(config: pytest.Config) -> None:
    """Stop before any test runs if the report would replace a file of the user's."""
    try:
        REPORT.check(config.invocation_params.dir / config.option.prefixguard_report)
    except OSError as error:
        pytest.exit(f"--prefixguard-report: {error}", returncode=2)


def publish(notes: Notes, config: pytest.Config) -> list[str]:
    """Write the files that were asked for, and give the lines for the terminal."""
    checks = _checks(notes, config.rootpath)
    if name := config.option.prefixguard_report:
        document = json.dumps({"version": VERSION, "checks": checks}, indent=2)
        REPORT.write(config.invocation_params.dir / name, document.encode() + b"\n")
    if checks and (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(name, "a", encoding="utf-8", errors="replace") as summary:
            summary.write(_job_summary(checks))
    return list(_annotations(checks, config.rootpath)) if os.environ.get("GITHUB_ACTIONS") else []


def _checks(notes: Notes, root: Path) -> list[Check]:
    checks = []
    for test in sorted(notes):
        for note in notes[test]:
            origin = note.get("origin")
            check = {"test": test, **{field: note.get(field) for field in _FIELDS}}
            check["usd_per_break"] = cost_of_loss(note)
            check["prefixes"] = list(map(_priced, note.get("prefixes", [])))
            check["fingerprints"] = note.get("fingerprints", [])
            check["origin"] = origin and {"path": relative(origin[0], root), "line": origin[1]}
            checks.append(check)
    return checks


def _priced(prefix: Mapping[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in prefix.items() if key not in ("bills", "is_too_short")}
    return fields | {"input_usd": cost_of_input(prefix)}


def _annotations(checks: Sequence[Check], root: Path) -> Iterator[str]:
    """Make one annotation for each blamed line, however many tests failed on it."""
    failed: dict[tuple[str, int], list[Check]] = {}
    for check in checks:
        if check["outcome"] == "changed" and check["origin"]:
            failed.setdefault((check["origin"]["path"], check["origin"]["line"]), []).append(check)
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root)
    for (path, line), (first, *others) in failed.items():
        more = f" and {len(others)} more" if others else ""
        message = f"{first['problem']}\nin {first['test']}{more}"
        file = relative(root / path, workspace)
        yield annotation("error", message, file=file, line=line, title="prefixguard")


def _job_summary(checks: Sequence[Check]) -> str:
    lines = ["### prefixguard", "", "| Test | Prefix | Tokens | Cost of a break | Origin |"]
    lines.append("|---|---|--:|--:|---|")
    for check in sorted(checks, key=lambda check: check["outcome"] == "stable")[:_MOST_ROWS]:
        lost, usd, origin = check["tokens_lost"], check["usd_per_break"], check["origin"]
        cells = [
            check["test"],
            ": ".join(filter(None, (check["outcome"], check["problem"]))),
            f"{check['tokens']:,}" if check["tokens"] else "",
            (f"{lost:,} tokens" if lost else "") + (f", ${usd:.6f}" if usd else ""),
            f"{origin['path']}:{origin['line']}" if origin else "",
        ]
        lines.append(f"| {' | '.join(map(_as_text, cells))} |")
    left_out = f" {len(checks) - _MOST_ROWS:,} more are left out." * (len(checks) > _MOST_ROWS)
    lines += ["", f"Tokens are estimates. A break also re-bills the history behind it.{left_out}"]
    return "\n".join(["", *lines, ""])


def _as_text(text: str) -> str:
    return re.sub(
        r"[\\`*_\[\]<>|&~@#$]", lambda match: f"&#{ord(match[0])};", " ".join(text.split())
    )
