"""Time the pre-commit hook's command on agno, after each one-file change.

    python benchmarks/lint_edits.py

The real changes are those of three releases, applied one file at a time. The others are harder: a
statement more in a function on a reported flow, and a base more for a class that all flows use.
"""

import json
import os
import random
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from lint_speed import OURS, measure, unpacked

FIRST, *LATER = (f"agno==3.1.{patch}" for patch in range(7, 11))


def findings(root, *options):
    result = subprocess.run([*OURS, *options], cwd=root, capture_output=True, check=False)
    return json.loads(result.stdout)["findings"]


def released_changes(root, scratch):
    for release in (unpacked(requirement, scratch) for requirement in LATER):
        for new in sorted(release.rglob("*.py")):
            path = root / new.relative_to(release)
            if not path.exists() or path.read_bytes() != new.read_bytes():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(new.read_bytes())
                yield path


def changes_on_flows(root, count=20):
    chance = random.Random(0)
    for _ in range(count):
        steps = [step for finding in findings(root) for step in finding["trace"]]
        step = chance.choice([step for step in steps if "assigned" in step["note"]])
        path = root / step["path"]
        rows = path.read_bytes().splitlines(keepends=True)
        rows.insert(step["line"] - 1, b" " * (step["column"] - 1) + b"edited = True\n")
        path.write_bytes(b"".join(rows))
        yield path


def changes_of_bases(root):
    for name in ("agent/agent", "team/team", "models/message", "tools/function", "tools/toolkit"):
        path = root / "agno" / f"{name}.py"
        header = rf"(?m)^(class {path.stem.title()})(?:\((.*)\))?:"
        code, count = re.subn(header, r"\1(Timer, \2):", path.read_text(encoding="utf-8"))
        assert count == 1
        code = code.replace("\nfrom agno", "\nfrom agno.utils.timer import Timer\nfrom agno", 1)
        path.write_text(code, encoding="utf-8")
        yield path


def report(title, changed_paths, root):
    seconds = [measure([*OURS[:2], path], root)[0] for path in changed_paths]
    assert findings(root) == findings(root, "--no-cache")
    quick = sum(second < 1 for second in seconds)
    median, slowest = statistics.median(seconds), max(seconds)
    print(f"| {title} | {median:.2f} s | {slowest:.2f} s | {quick} of {len(seconds)} |", flush=True)


with tempfile.TemporaryDirectory() as folder:
    os.environ["PREFIXGUARD_CACHE_DIR"] = os.path.join(folder, "cache")
    project = unpacked(FIRST, Path(folder))
    (project / "pyproject.toml").touch()
    findings(project)
    print("| Change | Median | Slowest | Under 1 s |\n|---|---|---|---|")
    report(
        "each file that three releases changed", released_changes(project, Path(folder)), project
    )
    report("a line on a reported flow", changes_on_flows(project), project)
    report("a new base for a central class", changes_of_bases(project), project)
