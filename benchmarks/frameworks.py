"""How long a passing `assert_append_only` takes on LangChain, start-up included.

    python benchmarks/frameworks.py [OTHER_PYTHON]

The test is the recipe in examples/frameworks, with default options. Given another interpreter,
such as one with an earlier release, the two take turns, and the exit status is 1 if this one is
slower. Each needs langchain, langchain-anthropic and langgraph-checkpoint-sqlite. CPU time counts
the child processes too, and depends less on what else the machine is doing.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RECIPES = Path(__file__).parents[1] / "examples" / "frameworks"
TEST = "test_langchain.py::test_append_only"
RUNS = 3


def cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def measure(python, folder):
    started, cpu_before = time.perf_counter(), cpu_seconds()
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", TEST]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode or "1 check: 1 stable" not in result.stdout:
        sys.exit(result.stdout + result.stderr)
    return time.perf_counter() - started, cpu_seconds() - cpu_before


def main():
    pythons = [sys.executable, *map(os.path.abspath, sys.argv[1:2])]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("conftest.py", "pytest.ini", "test_langchain.py"):
            shutil.copy(RECIPES / name, folder)
        rounds = [[measure(python, folder) for python in pythons] for _ in range(RUNS)]
    print(f"| Interpreter | Wall time, median of {RUNS} | CPU time |")
    print("|---|---|---|")
    walls = []
    for python, samples in zip(pythons, zip(*rounds, strict=True), strict=True):
        wall, cpu = map(statistics.median, zip(*samples, strict=True))
        walls.append(wall)
        print(f"| {python} | {wall:.1f} s | {cpu:.1f} s |")
    sys.exit(walls[0] > walls[-1])


if __name__ == "__main__":
    main()
