"""No option that writes a file replaces one of the user's."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main

REQUEST = {"model": "gpt-5", "messages": [{"role": "user", "content": "Hi"}]}
FILES = {
    "logs/day.jsonl": json.dumps(REQUEST) + "\n",
    "agent.py": "Agent(instructions=' '.join({'a', 'b'}))\n",
    "__init__.py": "",
    "pyproject.toml": "[project]\nname = 'agent'\n",
    "prices.json": '{"version": 1, "gpt-5": 2}',
}
COMMANDS = [
    "analyze logs --html",
    "simulate editing logs --html",
    "simulate ephemeral --html",
    "lint --fix --write-baseline",
    "lint --fix --write-sarif",
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFIXGUARD_CACHE_DIR", str(tmp_path / ".cache"))
    Path("logs").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    return lambda command: CliRunner().invoke(main, command, catch_exceptions=False)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.posix
def test_a_file_of_the_users_is_refused_before_any_work(run, command):
    os.symlink("logs/day.jsonl", "soft.html")
    os.link("logs/day.jsonl", "hard.html")
    for name in (*FILES, "soft.html", "hard.html", "missing/../agent.py"):
        ran = run(f"{command} {name}")
        assert (ran.exit_code, f"will not overwrite {Path(name)}" in ran.stderr) == (2, True)
    assert {name: Path(name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize("command", COMMANDS)
def test_an_earlier_output_is_replaced_even_among_the_inputs(run, command):
    assert [run(f"{command} logs/out.json").exit_code for _ in range(2)] == [0, 0]


def test_an_empty_temporary_file_is_filled(run):
    Path("tmp.x1Yz").touch()
    assert run("lint --write-sarif tmp.x1Yz").exit_code == 1
    assert "PG101" in Path("tmp.x1Yz").read_text()


def test_the_plugins_report_replaces_only_a_report(pytester):
    test = pytester.makepyfile(test_a="def test_a(): open('ran', 'w').close()")
    refused = pytester.runpytest_subprocess("--prefixguard-report", "test_a.py")
    assert (refused.ret, "will not overwrite" in refused.stderr.str()) == (2, True)
    assert test.read_text().startswith("def test_a")
    assert not (pytester.path / "ran").exists()
    for _ in range(2):
        assert pytester.runpytest_subprocess("--prefixguard-report=report.json").ret == 0
