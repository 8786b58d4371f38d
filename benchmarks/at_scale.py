"""Time each interface at ten times the usual size: `python benchmarks/at_scale.py`."""

import json
import tempfile
from pathlib import Path

from lint_speed import BIN, measure
from logs import HEAD, bodies, prose, tool, write_log

MANY_TESTS = """
import pytest

@pytest.mark.parametrize("n", range(1000))
def test_prefix(prefixguard, n):
    prefixguard.assert_stable(lambda: f"You are agent {n}.")
"""
LARGE_PREFIX = """
import json, pathlib, pytest, time
BODY = json.loads(pathlib.Path("large.json").read_text())

def test_stable(prefixguard):
    prefixguard.assert_stable(lambda: BODY)

def test_broken(prefixguard):
    with pytest.raises(AssertionError):
        prefixguard.assert_stable(lambda: {**BODY, "system": f"{BODY['system']}{time.time()}"})
"""
FAULTS = """
import time
def build_system_prompt():
    return str(time.time()) + ", ".join({"a", "b"})
"""
COMMANDS = {
    "1,000 guarded tests": "pytest -q test_many.py",
    "a 2 MB prefix with 300 tools, stable": "pytest -q test_large.py -k stable",
    "the same, with a clock to blame": "pytest -q test_large.py -k broken",
    "`diff` of two such requests": "prefixguard diff large.json changed.json",
    "`tools` on 96 MB": "prefixguard tools log.jsonl",
    "`analyze --html` on 96 MB": "prefixguard analyze log.jsonl --html page.html",
    "`simulate editing` on 96 MB": "prefixguard simulate editing log.jsonl",
    "`lint` with 2,000 findings, as SARIF": "prefixguard lint src --no-cache --output-format=sarif",
    "`lint --diff` on the same": "prefixguard lint src --no-cache --diff",
    "`--help`": "prefixguard --help",
}


def prepare(root):
    tools = list(map(tool, range(300)))
    large = {**HEAD, **next(bodies(1)), "tools": tools, "system": prose(2_000_000)}
    files = {
        "test_many.py": MANY_TESTS,
        "test_large.py": LARGE_PREFIX,
        "large.json": json.dumps(large),
        "changed.json": json.dumps({**large, "system": large["system"] + "!"}),
        **{f"src/agent_{number}.py": FAULTS for number in range(1000)},
    }
    (root / "src").mkdir()
    for name, text in files.items():
        (root / name).write_text(text)
    write_log(root / "log.jsonl", 20)


with tempfile.TemporaryDirectory() as folder:
    prepare(Path(folder))
    for name, command in COMMANDS.items():
        program, *arguments = command.split()
        seconds, _ = measure([BIN / program, *arguments], folder)
        print(f"| {name} | {seconds:.2f} s |", flush=True)
