import json

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args, **options: CliRunner().invoke(
        main, list(map(str, args)), catch_exceptions=False, **options
    )


@pytest.fixture
def log(tmp_path):
    def write(records, name="log.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return write


@pytest.fixture
def report(run):
    def read(*args):
        ran = run(*args, "--output-format=json")
        assert ran.exit_code == 0, ran.output
        return json.loads(ran.stdout)

    return read


@pytest.fixture
def body():
    """The request for one turn of a conversation that only grows."""

    def make(turn, note="", *, topic="a", **fields):
        history = []
        for n in range(turn + 1):
            history.append({"role": "user", "content": f"Question {topic}{n}. " + "why " * 50})
            history.append({"role": "assistant", "content": f"Answer {topic}{n}."})
        return {
            "model": "claude-sonnet-4-6",
            "max_tokens": 100,
            "cache_control": {"type": "ephemeral"},
            "system": "Keep to the house rules. " * 400 + f"\nState: {note}",
            "messages": history[:-1],
            **fields,
        }

    return make


@pytest.fixture
def reply():
    def make(read, written=0, fresh=5):
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        usage |= {"input_tokens": fresh, "output_tokens": 1}
        return {"type": "message", "role": "assistant", "content": [], "usage": usage}

    return make
