"""Time each interface at ten times the usual size: `python benchmarks/at_scale.py`.

`--features [WORD]` times only the workloads of `features.py`, or those with WORD in their name.
"""

import json
import sys
import tempfile
from pathlib import Path

import features
from lint_speed import BIN, measure
from log_formats import FORMATS, write_trace
from logs import HEAD, bodies, prose, tool, write_log

from pytest_prefixguard.lint.report import formats

SCALES = (1, 10)
MANY_TESTS = """
import pytest

@pytest.mark.parametrize("n", range(1000))
def test_prefix(prefixguard, n):
    prefixguard.assert_stable(lambda: f"You are agent {n}.")
"""
MARKED_TESTS = """
import httpx, pytest

@pytest.mark.prefixguard(fake=True)
@pytest.mark.parametrize("n", range(1000))
def test_agent(n):
    messages = [{"role": "user", "content": "Hello."}]
    body = {"model": "m", "max_tokens": 9, "system": f"You are agent {n}.", "messages": messages}
    CLIENT.post("http://127.0.0.1/v1/messages", json=body)

CLIENT = httpx.Client()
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
LINT = "prefixguard lint src --no-cache"
COMMANDS = {
    "1,000 guarded tests": "pytest -q test_many.py",
    "1,000 marked tests that each send a request": "pytest -q test_marked.py",
    "a 2 MB prefix with 300 tools, stable": "pytest -q test_large.py -k stable",
    "the same, with a clock to blame": "pytest -q test_large.py -k broken",
    "`diff` of two such requests": "prefixguard diff large.json changed.json",
    "`tools` on 96 MB": "prefixguard tools log.jsonl",
    "`analyze --html` on 96 MB": "prefixguard analyze log.jsonl --html page.html",
    "`simulate editing` on 96 MB": "prefixguard simulate editing log.jsonl",
    "`simulate ephemeral` over 2,000 messages": "prefixguard simulate ephemeral --messages 2000",
    **{
        f"`analyze` on 100 MB: {name}": f"prefixguard analyze {write.__name__}"
        for name, write in FORMATS.items()
    },
    "`analyze` on 100 MB: a trace": "prefixguard analyze trace",
    **{
        f"`lint` with 2,000 findings: {name}": f"{LINT} --output-format={name}"
        for name in formats.NAMES
    },
    "`lint --write-baseline` on the same": f"{LINT} --write-baseline known",
    "`lint --baseline` on the same": f"{LINT} --baseline known",
    "`lint --diff` on the same": f"{LINT} --diff",
    "`lint` on one statement with 20,000 sinks": "prefixguard lint table --no-cache",
    "`explain`": "prefixguard explain PG001",
    "`--help`": "prefixguard --help",
}


def prepare(root):
    tools = list(map(tool, range(300)))
    large = {**HEAD, **next(bodies(1)), "tools": tools, "system": prose(2_000_000)}
    files = {
        "test_many.py": MANY_TESTS,
        "test_marked.py": MARKED_TESTS,
        "table/table.py": "ALL = [\n" + '    {"role": "system", "content": text},\n' * 20_000 + "]",
        "test_large.py": LARGE_PREFIX,
        "large.json": json.dumps(large),
        "changed.json": json.dumps({**large, "system": large["system"] + "!"}),
        **{f"src/agent_{number}.py": FAULTS for number in range(1000)},
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    for write in FORMATS.values():
        (root / write.__name__).write_text(write())
    write_trace(root / "trace")
    write_log(root / "log.jsonl", 20)


def time_commands(root):
    prepare(root)
    for name, command in COMMANDS.items():
        program, *arguments = command.split()
        seconds, _ = measure([BIN / program, *arguments], root)
        print(f"| {name} | {seconds:.2f} s |", flush=True)


def time_features(root, word):
    for scale in SCALES:
        features.prepare(root / f"x{scale}", scale)
    for name in (name for name in features.commands(1) if word in name):
        seconds = (
            features.cpu_seconds(*features.commands(n)[name], root / f"x{n}") for n in SCALES
        )
        print(f"| {name} |", *(f"{each:.2f} s |" for each in seconds), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if "--features" not in sys.argv:
            time_commands(Path(folder))
        time_features(Path(folder), "".join(sys.argv[2:]))
