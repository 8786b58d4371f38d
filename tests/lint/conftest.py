import json
from textwrap import dedent

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main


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
