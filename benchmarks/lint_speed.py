"""Time `prefixguard lint` beside its peers, on released packages and on a ten-file project.

    python -m pip install cachedrift==0.1.0 pcdlint==0.3.0
    python benchmarks/lint_speed.py [--runs N] [--cpu] [PACKAGE==VERSION...]

Wheels are downloaded and unpacked, never installed or run. Each figure is the median of the runs,
which take turns so that a busy spell hits all tools alike.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

PACKAGES = [
    "agno==3.1.10",
    "homeassistant==2025.1.4",
    "crewai==1.15.30",
    "litellm==1.115.1",
    "hermes-agent==0.19.0",
]
BIN = Path(sys.executable).parent
OURS = [BIN / "prefixguard", "lint", ".", "--output-format=json"]
COMMANDS = {
    "cold": OURS,  # into an empty cache
    "warm": OURS,
    "cachedrift": [BIN / "cachedrift", ".", "--format", "json"],
    "pcdlint": [BIN / "pcdlint", "check", ".", "--format", "json"],
}
PATIENCE = 120  # seconds


def unpacked(requirement, scratch):
    folder = scratch / requirement.replace("==", "-")
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder]
    any_python = ["--only-binary=:all:", "--python-version=3.12", "--ignore-requires-python"]
    subprocess.run([*download, *any_python, requirement], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "tree")
    return folder / "tree"


def ten_files(scratch):
    root = scratch / "ten-files"
    root.mkdir()
    filler = "".join(f"def other_{n}(text):\n    return text.strip() * {n}\n\n" for n in range(60))
    (root / "m0.py").write_text(f"import time\n{filler}def part():\n    return time.time()\n")
    for n in range(1, 10):
        name = "build_system_prompt" if n == 9 else "part"
        body = f"def {name}():\n    return f'{n}: {{m{n - 1}.part()}}'\n"
        (root / f"m{n}.py").write_text(f"import m{n - 1}\n{filler}{body}")
    return root


def measure(command, root, cpu=False):
    """Seconds on the clock or of all its processes' CPU, and the largest one's peak in MiB."""
    started = time.perf_counter()
    limited = ["timeout", str(PATIENCE), *command]
    quiet = None if command[0] == OURS[0] else subprocess.DEVNULL
    process = subprocess.Popen(limited, cwd=root, stdout=subprocess.DEVNULL, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if command[0] == OURS[0] and process.returncode not in (0, 1):
        sys.exit(f"prefixguard exited {process.returncode} in {root}")
    seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - started
    return seconds, usage.ru_maxrss / 1024


def report(name, root, runs, cpu):
    samples = {tool: [] for tool in COMMANDS}
    for run in range(runs):
        shutil.rmtree(os.environ["PREFIXGUARD_CACHE_DIR"], ignore_errors=True)
        for tool, command in COMMANDS.items():
            if tool != "pcdlint" or not run:  # far the slowest: once is enough
                samples[tool].append(measure(command, root, cpu))
    seconds = {tool: statistics.median(s for s, _ in rows) for tool, rows in samples.items()}
    lines = sum(path.read_bytes().count(b"\n") for path in root.rglob("*.py"))
    peer = min(seconds["cachedrift"], seconds["pcdlint"])
    cells = [
        name,
        f"{lines:,}",
        f"{seconds['cold']:.2f} s ({peer / seconds['cold']:.1f}x)",
        f"{seconds['warm']:.2f} s ({peer / seconds['warm']:.0f}x)",
        f"{max(memory for _, memory in samples['cold']):.0f} MiB",
        f"{seconds['cachedrift']:.2f} s",
        f"{seconds['pcdlint']:.2f} s",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=PACKAGES)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["PREFIXGUARD_CACHE_DIR"] = str(scratch / "cache")
        print("| Project | Lines | Cold | Warm | Peak memory | cachedrift | pcdlint |")
        print("|---|---|---|---|---|---|---|")
        report("ten files", ten_files(scratch), options.runs, options.cpu)
        for requirement in options.packages:
            report(
                requirement.replace("==", " "),
                unpacked(requirement, scratch),
                options.runs,
                options.cpu,
            )


if __name__ == "__main__":
    main()
