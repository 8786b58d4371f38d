"""Runs the marker and the linter on both agents; exits 0 only if each did what it should."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).parent


def step(title, command, exit_code, *expected):
    """Show a command and its output, and say whether it ended as expected."""
    print(f"\n{'#' * 80}\n# {title}\n$ {command}", flush=True)
    program, *arguments = command.split()
    result = subprocess.run(
        [shutil.which(program, path=sysconfig.get_path("scripts")) or program, *arguments],
        cwd=HERE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(result.stdout)
    problems = [f"{text!r} is not in the output" for text in expected if text not in result.stdout]
    if result.returncode != exit_code:
        problems.append(f"it exited with {result.returncode}, not {exit_code}")
    for problem in problems:
        print(f"UNEXPECTED: {problem}")
    return not problems


def main():
    lines = (HERE / "broken_agent.py").read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if "subprocess.run(" in line)
    culprit = f"broken_agent.py:{number}"
    steps = [
        step(
            "The broken agent has git status in its system prompt. The marker fails its test.",
            "pytest -q --tb=short test_broken_agent.py",
            1,
            *("1 failed", "system-changed", "git-dirty", "git-timeout", culprit),
        ),
        step(
            "The linter finds the same line without running anything.",
            "prefixguard lint --no-cache broken_agent.py",
            1,
            *("PG004", culprit),
        ),
        step(
            "The fixed agent fetches git status with a tool. The same test passes.",
            "pytest -q --tb=short test_fixed_agent.py",
            0,
            "1 passed",
        ),
        step("The linter agrees.", "prefixguard lint --no-cache fixed_agent.py", 0),
    ]
    if not all(steps):
        sys.exit("The demo did not go as it should; see UNEXPECTED above.")
    print(f"Both caught {culprit}, and both pass the fixed agent.")


if __name__ == "__main__":
    main()
