import json
import re
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main

PRELUDE = "import asyncio, json, os, random, subprocess, time, uuid; from datetime import *; "
PRELUDE += "from pathlib import Path; from dataclasses import dataclass, field, asdict\n"


class Project:
    """A scratch project, and the command as a user runs it there."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return self

    def run(self, *arguments):
        return CliRunner().invoke(main, ["lint", *arguments], catch_exceptions=False)

    def findings(self, *arguments):
        result = self.run("--output-format=json", *arguments)
        findings = json.loads(result.stdout)["findings"]
        assert result.exit_code == (1 if findings else 0)
        return findings

    def sources(self, *arguments):
        found = self.findings(*arguments)
        return [(f["code"], f["source"]["path"], f["source"]["line"]) for f in found]


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("PREFIXGUARD_CACHE_DIR", str(tmp_path / "cache"))
    return Project(root)


def read_cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        parts = re.split(r"^=== (.*)\n", path.read_text(encoding="utf-8"), flags=re.M)[1:]
        for title, body in zip(parts[::2], parts[1::2], strict=True):
            first, *rest = re.split(r"^--- (.*)\n", body, flags=re.M)
            files = {"agent.py": first, **dict(zip(rest[::2], rest[1::2], strict=True))}
            files = {name: PRELUDE * name.endswith(".py") + text for name, text in files.items()}
            yield pytest.param(files, id=f"{path.stem}: {title}")


@pytest.fixture(params=list(read_cases()))
def case(request):
    """The files of each case in `cases/*.txt`; test_cases.py gives their form."""
    return request.param
