"""The examples of the topic pages run, and print what the pages show.

A Python block whose first line is `# NAME.py` is a whole file. In the output that a page shows,
`...` stands for lines that are left out.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main

DOCS = Path(__file__).parents[1] / "docs"
PLUGIN_PAGES = ["plugin", "conversations", "production", "mutations", "isolation", "ci"]
PLUGIN_PAGES += ["api", "unchecked"]


def read(page):
    return (DOCS / f"{page}.md").read_text(encoding="utf-8")


def write_files(text, folder):
    for source, name in re.findall(r"(?ms)^```python\n(# (\w+\.py)\n.*?)^```", text):
        (folder / name).write_text(source, encoding="utf-8")


def commands(block):
    """Each command of a console block as a list of words, with the output that is shown."""
    found = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block)
    return [(shlex.split(command), shown) for command, shown in found]


def console_blocks(text):
    return re.findall(r"(?ms)^```console\n(.*?)^```", text)


def assert_shows(output, shown):
    output = "".join(f"{line.rstrip()}\n" for line in output.splitlines())
    for part in re.split(r"(?m)^\.\.\.\n", shown):
        assert part in output


def test_the_plugins_examples(guarded, pytester):
    """They share one session, since each session starts its own child processes."""
    text = "".join(map(read, PLUGIN_PAGES))
    write_files(text, pytester.path)
    run = guarded(None, "--snapshot-update", "-v", plugins=["syrupy"])
    run.assert_failed_only(
        "test_prefix",
        "test_tenants",
        "test_history",
        "test_resume",
        "test_region",
        "test_forgotten_return",
    )
    assert "13 checks: 7 stable, 5 changed, 1 not checked" in run.output
    assert "prefixguard explain unchecked" in run.output
    for block in console_blocks(text):
        for (program, *arguments), shown in commands(block):
            if program == "pytest":
                assert_shows(run.output, shown)
            elif program == "cat":
                assert (pytester.path / arguments[0]).read_text() == shown


@pytest.mark.parametrize(("page", "exit_codes"), [("ci", [1, 0, 0]), ("providers", [0, 1])])
def test_the_first_commands_of_a_page(page, exit_codes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFIXGUARD_CACHE_DIR", str(tmp_path / ".cache"))
    write_files(read(page), tmp_path)
    seen = []
    for (program, *arguments), shown in commands(console_blocks(read(page))[0]):
        if program == "echo":
            content, _, name = arguments
            Path(name).write_text(content)
        else:
            result = CliRunner().invoke(main, arguments)
            assert_shows(result.output, shown)
            seen.append(result.exit_code)
    assert seen == exit_codes


OPENAI_STAND_IN = """
import json, urllib.request
from types import SimpleNamespace

def create(**body):
    url = "http://llm.example/v1/responses"
    with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
        return SimpleNamespace(output_text=json.load(response)["output"][-1]["content"][0]["text"])

def OpenAI():
    return SimpleNamespace(responses=SimpleNamespace(create=create))
"""


@pytest.fixture
def shell(guarded, pytester, monkeypatch):
    """Run a page's command. The SDK is replaced, since each of many processes would import it."""
    packages = pytester.path.with_name(f"{pytester.path.name}-packages") / "site-packages"
    packages.mkdir(parents=True)
    (packages / "openai.py").write_text(OPENAI_STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
    monkeypatch.setenv("PREFIXGUARD_CACHE_DIR", str(packages.with_name("cache")))
    programs = {
        "pytest": [sys.executable, "-m", "pytest", "-p", "prefixguard"],
        "prefixguard": [sys.executable, "-c", "from pytest_prefixguard.cli import run; run()"],
    }

    def run(program, *arguments):
        words = [sys.executable if word == "python" else word for word in arguments]
        return subprocess.run([*programs[program], *words], capture_output=True, text=True)

    return run


def test_the_tutorial(shell, pytester):
    exit_codes, agent = [], pytester.path / "agent.py"
    for step in read("tutorial").split("\n## "):
        write_files(step, pytester.path)
        for function in re.findall(r"(?ms)^```python\n(def .*?)^```", step):
            agent.write_text(re.sub(r"(?m)^def .*\n(?: .*\n)+", function, agent.read_text()))
        for words, shown in commands("".join(console_blocks(step))):
            ran = shell(*words)
            assert_shows(ran.stdout, shown)
            exit_codes.append(ran.returncode)
    assert exit_codes == [1, 1, 0, 0]


def test_the_readmes_three_commands_blame_the_same_line(shell, pytester):
    text = read("../README")
    write_files(text, pytester.path)
    lines = re.findall(r"(?m)^(?:prefixguard|pytest) .* # .*", text)
    run, lint, test = (shell(*shlex.split(line, comments=True)) for line in lines)
    for ran in (run, lint, test):
        assert (ran.returncode, "agent.py:9" in ran.stdout) == (1, True), ran.stdout + ran.stderr
    headline, rows = re.search(r"(?ms)^```text\n(.*?)\n\n(.*?)^```", text).groups()
    assert headline in test.stdout
    assert textwrap.indent(rows, "    ") in test.stdout
