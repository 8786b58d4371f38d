from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main
from pytest_prefixguard.lint.rules import RULES


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_the_example_is_reported_and_its_remedy_is_not(project, rule):
    assert {f["code"] for f in project.write({"a.py": rule.example}).findings()} == {rule.code}
    assert project.write({"a.py": rule.instead}).findings() == []


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_explain_prints_the_page(rule):
    output = CliRunner().invoke(main, ["explain", rule.code.lower()]).stdout
    assert output.startswith(f"# {rule.code}")
    assert dedent(rule.example).strip() in output


def test_explain_refuses_an_unknown_code():
    result = CliRunner().invoke(main, ["explain", "PG01"])
    assert result.exit_code == 2
    assert "unknown code 'PG01'; did you mean" in result.stderr


def test_the_docs_hold_the_same_pages():
    """To renew one: `prefixguard explain PG001 > docs/rules/PG001.md`."""
    pages = (Path(__file__).parents[2] / "docs/rules").iterdir()
    written = {page.stem: page.read_text(encoding="utf-8") for page in pages}
    assert written == {code: rule.page for code, rule in RULES.items()}
