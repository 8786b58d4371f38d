import ast
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from pytest_prefixguard.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PARSERS = {"python": ast.parse, "toml": tomllib.loads, "yaml": yaml.safe_load}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_parse(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert all(parse(text) for name, parse in PARSERS.items() for text in blocks(page, name))


def test_the_adoption_commands_pass_old_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFIXGUARD_CACHE_DIR", str(tmp_path / ".cache"))
    (tmp_path / "old.py").write_text("import time\nSYSTEM_PROMPT = str(time.time())\n")
    lines = blocks(ROOT / "docs/ci.md", "console")[0].splitlines()
    commands = [
        shlex.split(line, comments=True) for line in lines if line.startswith("prefixguard")
    ]
    assert [CliRunner().invoke(main, command[1:]).exit_code for command in commands] == [1, 0, 0]


def test_the_readmes_tests_pass(guarded):
    agent = """
import anthropic, pytest

def make_agent():
    client, history = anthropic.Anthropic(), []
    tools = [{"name": "search", "input_schema": {"type": "object"}}]

    def send(content):
        history.append({"role": "user", "content": content})
        reply = client.messages.create(model="m", max_tokens=9, tools=tools, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason == "tool_use":
            send([{"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "None."}])

    return send

def build_request():
    return {"system": "Be brief."}

@pytest.fixture
def agent(prefixguard):
    prefixguard.observe(build_request())
"""
    run = guarded(agent + blocks(ROOT / "README.md", "python")[0])
    run.assert_failed_only()
    assert "3 checks: 3 stable" in run.output
