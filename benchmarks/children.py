"""What mutated runs cost: where imports dominate, and in a large repository.

Run it on an idle machine, with anthropic, openai and mcp installed: python benchmarks/children.py
"""

import os
import platform
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

FILES = 50_000
SDK_TESTS = """
import anthropic, httpx2, mcp, openai, pytest

REPLY = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [],
         "stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}}

@pytest.mark.prefixguard
@pytest.mark.parametrize("number", range(5))
def test_agent(number):
    mock = httpx2.MockTransport(lambda request: httpx2.Response(200, json=REPLY))
    client = anthropic.Anthropic(api_key="none", http_client=httpx2.Client(transport=mock))
    messages = [{"role": "user", "content": f"Question {number}"}]
    client.messages.create(model="m", max_tokens=9, system="Be brief.", messages=messages)
"""
GIT_TEST = """
import subprocess

def test_agent(prefixguard):
    def render():
        subprocess.run(["git", "status", "--short"], capture_output=True, check=True)
        return "Be brief."
    prefixguard.assert_stable(render)
"""


def measure(folder: Path, *options: str) -> tuple[float, float]:
    """The wall time of one session, and the CPU time of all its processes."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "prefixguard", *options]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def medians(rounds: int, *sessions: tuple[Path, *tuple[str, ...]]) -> list[list[float]]:
    """The sessions take turns, so that a slow spell of the machine slows them all."""
    turns = [[measure(*session) for session in sessions] for _ in range(rounds + 1)][1:]
    return [list(map(median, zip(*each, strict=True))) for each in zip(*turns, strict=True)]


def repository(folder: Path, test: str, files: int) -> Path:
    folder.mkdir()
    (folder / "test_agent.py").write_text(test, encoding="utf-8")
    (folder / "pytest.ini").write_text("[pytest]\ntestpaths = test_agent.py\n", encoding="utf-8")
    for number in range(files):
        path = folder / f"src/part{number // 100}/module{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is line {number} of a source file.\n" * 60, encoding="utf-8")
    git = ["git", "-c", "user.name=b", "-c", "user.email=b@example.invalid", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    return folder


def main() -> int:
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with TemporaryDirectory() as name:
        sdks = repository(Path(name, "sdks"), SDK_TESTS, 0)
        off, guarded = medians(5, (sdks, "--prefixguard-off"), (sdks,))
        small = repository(Path(name, "small"), GIT_TEST, 10)
        large = repository(Path(name, "large"), GIT_TEST, FILES)
        in_small, in_large = medians(3, (small,), (large,))
    results = [
        (f"CPU ({guarded[1]:.2f} s against {off[1]:.2f} s)", guarded[1] / off[1], 3.3, "x"),
        (f"wall ({guarded[0]:.2f} s against {off[0]:.2f} s)", guarded[0] / off[0], 2.7, "x"),
        (f"added by {FILES:,} files", in_large[0] - in_small[0], 6, " s"),
    ]
    for label, value, target, unit in results:
        print(f"{label}: {value:.2f}{unit} (target: at most {target:.2f}{unit})")
    return int(any(value > target for _, value, target, _ in results))


if __name__ == "__main__":
    sys.exit(main())
