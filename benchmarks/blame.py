"""What blame costs: failing checks with it, against the same checks without it.

The children work ahead of the tests, so this compares the processor time of whole sessions, less
that of a session which only starts them. Run: python benchmarks/blame.py
"""

import os
import platform
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROUNDS, TARGET = 3, 2
REPEATS = {
    "window": 6,
    "lost_mark": 6,
    "marked": 6,
    "clock": 200,
    "random_id": 200,
    "tenant_first": 200,
}

# The children load it too. Without blame, a fault is still run again to tell its mutation.
CONFTEST = """
import os
from contextlib import nullcontext

from pytest_prefixguard.trials.child import blame, tracer

def pytest_generate_tests(metafunc):
    metafunc.fixturenames.append("repeat")
    metafunc.parametrize("repeat", range(int(os.environ["REPEATS"])))

async def no_origin(*arguments):
    return ()

if os.environ["BLAME"] == "off":
    tracer.Tracer.tracing = lambda self: nullcontext()
    blame.by_tracing = blame.by_sparing = blame.by_value = no_origin
"""
TESTS = """
import socket, time, uuid
import httpx, pytest

silent = socket.socket()
silent.bind(("127.0.0.1", 0))
CLIENT = httpx.Client(base_url=f"http://127.0.0.1:{silent.getsockname()[1]}")
RULES = "Answer from the timetable, and be brief.\\n" * 500

def agent(window=0, marks=10**6):
    history = []

    def send(text):
        history.append({"role": "user", "content": text * 20})
        messages = []
        for message in history[-window:]:
            block = {"type": "text", "text": message["content"]}
            messages.append({"role": message["role"], "content": [block]})
        body = {"model": "claude-sonnet-4-6", "system": RULES, "messages": messages}
        if len(history) < marks:
            body["cache_control"] = {"type": "ephemeral"}
        reply = CLIENT.post("/v1/messages", json=body).json()
        history.append({"role": "assistant", "content": reply["content"][0]["text"]})

    return send

def test_start(prefixguard):
    prefixguard.assert_stable(lambda: RULES)

def test_clock(prefixguard):
    prefixguard.assert_stable(lambda: f"{time.time()} {RULES}")

def test_random_id(prefixguard):
    prefixguard.assert_stable(lambda: f"{uuid.uuid4()} {RULES}")

def test_tenant_first(prefixguard):
    prefixguard.assert_shared(lambda who: f"{who} {RULES}", ["North", "South"])

def test_window(prefixguard):
    prefixguard.assert_append_only(lambda: agent(window=41))

def test_lost_mark(prefixguard):
    prefixguard.assert_append_only(lambda: agent(marks=51))

@pytest.mark.prefixguard(fake=True)
def test_marked():
    send = agent(window=41)
    for turn in range(30):
        send(f"Is train {turn} late?")
"""


def seconds(folder: Path, test: str, blame: str) -> float:
    repeats = REPEATS.get(test, 1)
    settings = {"BLAME": blame, "REPEATS": str(repeats), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "prefixguard", "--tb=no"]
    start = sum(os.times()[2:4])
    done = subprocess.run(
        [*command, f"test_agent.py::test_{test}"],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert (f"{repeats} changed" if test in REPEATS else "1 stable") in done.stdout, done.stdout
    return sum(os.times()[2:4]) - start


def main() -> int:
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with TemporaryDirectory() as name:
        (folder := Path(name, "project")).mkdir()
        (folder / "conftest.py").write_text(CONFTEST, encoding="utf-8")
        (folder / "test_agent.py").write_text(TESTS, encoding="utf-8")
        start_up, ratios = median(seconds(folder, "start", "on") for _ in range(ROUNDS)), []
        for test, repeats in REPEATS.items():
            rounds = [[seconds(folder, test, way) for way in ("on", "off")] for _ in range(ROUNDS)]
            on, off = ((median(side) - start_up) / repeats for side in zip(*rounds, strict=True))
            ratios.append(on / off)
            print(f"{test}: {on * 1000:.1f} ms against {off * 1000:.1f} ms, {on / off:.2f}x")
    print(f"worst: {max(ratios):.2f}x (target: at most {TARGET}x)")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
