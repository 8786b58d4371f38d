"""The examples of the topic pages run, and print what the pages show.

A Python block whose first line is `# NAME.py` is a whole file. In the output that a page shows,
`...` stands for lines that are left out.
"""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main

DOCS = Path(__file__).parents[1] / "docs"
PLUGIN_PAGES = ["plugin", "conversations", "production", "mutations", "isolation", "ci"]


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
    run = guarded(None, "--snapshot-update", plugins=["syrupy"])
    run.assert_failed_only(
        "test_prefix", "test_tenants", "test_history", "test_resume", "test_region"
    )
    assert "10 checks: 5 stable, 5 changed" in run.output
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
