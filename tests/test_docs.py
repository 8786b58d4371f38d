import ast
import json
import re
import tomllib
from pathlib import Path

import httpx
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


AGENT = """
import anthropic, contextlib, json, os, pytest
from unittest import mock
from hypothesis import strategies as st

def make_agent(history=None):
    client, history = anthropic.Anthropic(), [] if history is None else history
    tools = [{"name": "search", "input_schema": {"type": "object"}}]
    head = {"model": "m", "max_tokens": 9, "cache_control": {"type": "ephemeral"}}
    head["system"] = "Be brief. " * 2000

    def send(content):
        history.append({"role": "user", "content": content})
        reply = client.messages.create(**head, tools=tools, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason == "tool_use":
            send([{"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "None."}])

    return send

@contextlib.contextmanager
def open_agent(history_file):
    history = json.loads(history_file.read_text()) if history_file.exists() else []
    yield mock.Mock(send=make_agent(history))
    history_file.write_text(json.dumps(history, default=lambda block: block.to_dict()))

def build_request(question="Hello."):
    return {"system": "Be brief.", "messages": [{"role": "user", "content": question}]}

def request_for(tenant):
    shared = {"type": "text", "text": "Be brief. " * 2000, "cache_control": {"type": "ephemeral"}}
    system = [shared, {"type": "text", "text": f"You work for {tenant}."}]
    return {**build_request(), "model": "claude-sonnet-4-6", "system": system}

@pytest.fixture
def agent(prefixguard):
    prefixguard.observe(build_request())
    return mock.Mock(send=lambda text: "Done.")

"""


@pytest.mark.parametrize(
    ("page", "checks"),
    [
        ("README.md", 4),
    ],
)
def test_the_pages_tests_pass(guarded, page, checks):
    source = AGENT + "\n".join(blocks(ROOT / page, "python"))
    run = guarded(source, "--snapshot-update", plugins=["syrupy"])
    run.assert_failed_only()
    assert f": {checks} stable" in run.output


def test_the_linters_settings_and_suppression(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/linter.md"
    (tmp_path / "pyproject.toml").write_text("".join(blocks(page, "toml")))
    (tmp_path / "worker.py").write_text(blocks(page, "python")[1])
    (tmp_path / "sell.py").write_text("import shop\ndef sell(): gateway.ask(shop.stock.level())\n")
    ran = CliRunner().invoke(main, ["lint", "--no-cache", "--output-format=concise"])
    assert [line.split()[:2] for line in ran.stdout.splitlines()] == [["sell.py:2:25:", "PG006"]]


def test_the_linters_first_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/linter.md"
    (tmp_path / "agent.py").write_text(blocks(page, "python")[0])
    ran = CliRunner().invoke(main, ["lint", "--no-cache", "agent.py"])
    assert f"$ prefixguard lint agent.py\n{ran.stdout}" == blocks(page, "console")[0]


def test_recording_and_prices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/logs.md"
    (tmp_path / "pyproject.toml").write_text(blocks(page, "toml")[0])

    def run_agent():
        usage = {"input_tokens": 5000, "cache_read_input_tokens": 0}
        reply = httpx.Response(200, json={"usage": usage})
        client = httpx.Client(transport=httpx.MockTransport(lambda _: reply))
        body = {"model": "house-model", "max_tokens": 9, "cache_control": {"type": "ephemeral"}}
        roles = ["user", "assistant", "user"]
        for hour in range(2):
            turns = [{"role": role, "content": "Hello."} for role in roles[: 2 * hour + 1]]
            system = f"It is {hour}:00. " + "Be brief. " * 2000
            client.post(
                "http://127.0.0.1/v1/messages", json={**body, "system": system, "messages": turns}
            )

    exec(blocks(page, "python")[0], {"run_agent": run_agent})
    ran = CliRunner().invoke(main, ["analyze", "trace.jsonl", "--output-format=json"])
    assert json.loads(ran.stdout)["summary"]["wasted_usd"] == pytest.approx(5000 * 2.7e-6)
