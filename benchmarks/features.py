"""The workloads that `at_scale.py` times twice: at the usual size, and at ten times that."""

import json
import resource
import subprocess
import sys

from lint_speed import BIN
from logs import write_log

AGENT = """
import json, pathlib, sys, time, urllib.request

RULES = "Answer questions about ferries. Be brief and exact. " * 400

def ask(system, history):
    marked = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
    body = {"model": "claude-sonnet-4-5", "max_tokens": 9, "system": marked, "messages": history}
    data = json.dumps(body | {"cache_control": {"type": "ephemeral"}}).encode()
    with urllib.request.urlopen("http://127.0.0.1/v1/messages", data) as response:
        return {"role": "assistant", "content": json.load(response)["content"]}

def chat(store=None, system=lambda: RULES):
    history = json.loads(store.read_text()) if store and store.exists() else []
    def send(text):
        history.append({"role": "user", "content": text})
        history.append(ask(system(), history))
        if store:
            store.write_text(json.dumps(history))
    return send

if __name__ == "__main__":
    send = chat(system=lambda: RULES + time.strftime("%H:%M") * ("broken" in sys.argv))
    for line in sys.stdin:
        send(line)
"""
TESTS = """
import pytest
from agent import RULES, ask, chat

@pytest.mark.prefixguard(fake=True)
def test_marker():
    send = chat()
    for turn in range(10 * SCALE):
        send(f"Question {turn}.")

def test_turns(prefixguard):
    prefixguard.assert_append_only(chat, 30 * SCALE, grow_to=1)

def test_long(prefixguard):
    prefixguard.assert_append_only(chat, 2, grow_to=150_000 * SCALE)

def test_resume(prefixguard, tmp_path):
    make_agent = lambda session_id: chat(tmp_path / session_id)
    prefixguard.assert_append_only(make_agent, 30 * SCALE, grow_to=1)

def test_shared(prefixguard):
    render = lambda tenant: ask(RULES, [{"role": "user", "content": f"I am tenant {tenant}."}])
    prefixguard.assert_shared(render, range(20 * SCALE))
"""


def commands(scale):
    """For each workload, its command and the exit code that it must give."""
    run = f"prefixguard run {' '.join(f'--say question-{n}' for n in range(3 * scale))} --"
    test = "pytest -q -p pytest_prefixguard.plugin test_agent.py::test_"
    return {
        "the marker, 10 turns": (f"{test}marker", 0),
        "`assert_append_only`, 30 turns": (f"{test}turns", 0),
        "`long-history`, 150,000 tokens": (f"{test}long", 0),
        "`resume`, 30 turns": (f"{test}resume", 0),
        "`assert_shared`, 20 tenants": (f"{test}shared", 0),
        "`run`, 3 turns, stable": (f"{run} {sys.executable} agent.py", 0),
        "`run`, 3 turns, with a clock to blame": (f"{run} {sys.executable} agent.py broken", 1),
        "`compare`, 100 changed prefixes": ("prefixguard compare base.json head.json", 0),
        "`analyze --html`, 200 requests": ("prefixguard analyze log.jsonl --html page.html", 0),
        "`simulate editing`, 200 requests": ("prefixguard simulate editing log.jsonl", 0),
        "`simulate ephemeral`, 200 messages": (
            f"prefixguard simulate ephemeral --messages {200 * scale} --html chart.html",
            0,
        ),
    }


def report(checks, side):
    def check(number):
        blocks = [
            {"label": f"tools[{n}]", "digest": f"{n}", "tokens": 200, "has_breakpoint": False}
            for n in range(30)
        ]
        digest = f"{side}{number}"
        blocks += [{"label": "system[0]", "digest": digest, "tokens": 4000, "has_breakpoint": True}]
        prefix = {"digest": digest, "model": "claude-sonnet-4-5", "tokens": 10_000}
        fingerprints = [prefix | {"blocks": blocks}]
        return prefix | {
            "test": f"test_{number}",
            "outcome": "stable",
            "fingerprints": fingerprints,
        }

    return json.dumps({"version": 1, "checks": list(map(check, range(checks)))})


def prepare(root, scale):
    root.mkdir()
    (root / "agent.py").write_text(AGENT)
    (root / "test_agent.py").write_text(f"SCALE = {scale}\n{TESTS}")
    for side in ("base", "head"):
        (root / f"{side}.json").write_text(report(100 * scale, side))
    write_log(root / "log.jsonl", 4 * scale, at_once=4)


def cpu_seconds(command, exit_code, root):
    """Of all its processes. Other plugins are left out, since each child would import them."""
    program, *arguments = command.split()
    words = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", BIN / program, *arguments]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(words, cwd=root, capture_output=True, text=True, check=False)
    if done.returncode != exit_code:
        sys.exit(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
