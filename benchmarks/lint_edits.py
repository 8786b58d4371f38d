"""Time the pre-commit hook's command after one-line edits to a large package.

    python benchmarks/lint_edits.py [--edits N] [PACKAGE==VERSION]

Each edit adds a statement to one function, and stays for the next, as commits do. The last
result is compared with that of a run without the cache.
"""

import argparse
import ast
import json
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from lint_speed import OURS, measure, unpacked


def statements(path):
    """The line and column of each statement that stands directly in a function."""
    tree = ast.parse(path.read_bytes())
    functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    return [
        (node.lineno, node.col_offset)
        for function in functions
        for node in function.body[1:]
        if not getattr(node, "decorator_list", None)
    ]


def edit(path, near):
    line, column = min(statements(path), key=lambda place: abs(place[0] - near))
    rows = path.read_bytes().splitlines(keepends=True)
    rows.insert(line - 1, b" " * column + b"edited = True\n")
    path.write_bytes(b"".join(rows))


def findings(root, *options):
    result = subprocess.run([*OURS, *options], cwd=root, capture_output=True, check=False)
    return json.loads(result.stdout)["findings"]


def report(title, places, root):
    seconds = []
    for path, line in places:
        edit(path, line)
        seconds.append(measure([*OURS[:2], path], root)[0])
    quick = sum(second < 1 for second in seconds)
    median, slowest = statistics.median(seconds), max(seconds)
    print(f"| {title} | {median:.2f} s | {slowest:.2f} s | {quick} of {len(seconds)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", nargs="?", default="agno==3.1.10")
    parser.add_argument("--edits", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["PREFIXGUARD_CACHE_DIR"] = os.path.join(name, "cache")
        root = unpacked(options.package, Path(name))
        (root / "pyproject.toml").touch()
        found, chance = findings(root), random.Random(0)
        files = sorted(root.rglob("*.py"))
        anywhere = [(path, line) for path in files for line, _ in statements(path)]
        editable = {path for path, _ in anywhere}
        steps = {(root / s["path"], s["line"]) for f in found for s in (*f["trace"], f["sink"])}
        on_flows = sorted(step for step in steps if step[0] in editable)
        print("| Edit | Median | Slowest | Under 1 s |\n|---|---|---|---|")
        report("anywhere", chance.sample(anywhere, options.edits), root)
        if on_flows:
            report("on a reported flow", chance.choices(on_flows, k=options.edits // 4), root)
        assert findings(root) == findings(root, "--no-cache")


if __name__ == "__main__":
    main()
