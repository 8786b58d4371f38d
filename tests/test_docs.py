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
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("docs/faults/*.md")),
]
PARSERS = {"python": ast.parse, "toml": tomllib.loads, "yaml": yaml.safe_load}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere_and_examples_parse(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert all(parse(text) for name, parse in PARSERS.items() for text in blocks(page, name))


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
