"""What the plugin costs: unused, for a session, and for one more check.

Run it on an idle machine: python benchmarks/plugin.py
"""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

CHILDREN = 2  # one for the mutations around each render, and one that is born under them
CHECKS = 200
MODULES = {
    "plain": "def test_plain(): pass",
    "one": "def test_one(prefixguard): prefixguard.assert_stable(lambda: 'Be brief.')",
    # Each prompt is its own, of 80 kB or about 20,000 tokens, and costs nothing to render.
    "many": f"""
def test_many(prefixguard):
    for number in range({CHECKS}):
        prompt = f"Shop {{number}}.\\n" + "Answer from the timetable, and be brief\\n" * 2000
        prefixguard.assert_stable(lambda: prompt)
""",
}


def medians(folder: Path, rounds: int, *commands: list[str]) -> list[float]:
    """The commands take turns, so that a slow spell of the machine slows them all."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, taken in zip(commands, times, strict=True):
            start = time.perf_counter()
            pytest = [sys.executable, "-m", "pytest", "-q", *command]
            subprocess.run(pytest, cwd=folder, check=True, capture_output=True)
            taken.append(time.perf_counter() - start)
    return [median(taken[1:]) for taken in times]


def main() -> int:
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with TemporaryDirectory() as name:
        folder = Path(name)
        for module, source in MODULES.items():
            (folder / f"test_{module}.py").write_text(source, encoding="utf-8")
        plain = ["test_plain.py"]
        without, unused = medians(folder, 21, [*plain, "-p", "no:prefixguard"], plain)
        start_up, one, many = medians(folder, 5, plain, ["test_one.py"], ["test_many.py"])
    results = [
        (f"unused ({unused:.3f} s against {without:.3f} s)", unused / without, 1.05, "x"),
        ("fixed cost", one - start_up, CHILDREN * start_up + 1, " s"),
        ("one more check", (many - one) / (CHECKS - 1) * 1000, 20, " ms"),
    ]
    for label, value, target, unit in results:
        print(f"{label}: {value:.2f}{unit} (target: at most {target:.2f}{unit})")
    return int(any(value > target for _, value, target, _ in results))


if __name__ == "__main__":
    sys.exit(main())
