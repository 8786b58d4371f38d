"""What a run leaves out: findings of low confidence, and searches that were cut short."""

import json

import pytest

from pytest_prefixguard.lint import analysis
from pytest_prefixguard.lint.syntax.place import Place

CODE = 'client.messages.create(system=", ".join({"a", "b"}), messages=history)\n'
NAME = "examples/demo.py"
HIDDEN = "1 finding of low confidence is hidden (--confidence=low)."


@pytest.fixture
def doubted(project):
    return project.write({"main.py": "", NAME: CODE})


def test_a_hidden_finding_is_counted_and_does_not_fail(doubted):
    ran = doubted.run()
    assert (ran.exit_code, ran.stdout) == (0, f"No findings. {HIDDEN}\n")
    assert json.loads(doubted.run("--output-format=json").stdout)["hidden"] == 1
    for name in ("concise", "github", "gitlab", "sarif"):
        assert doubted.run(f"--output-format={name}").stderr == f"{HIDDEN}\n"


@pytest.mark.parametrize("name", ["full", "concise", "json", "github", "gitlab", "sarif"])
def test_a_shown_one_says_why(doubted, name):
    ran = doubted.run("--confidence=low", f"--output-format={name}")
    assert ran.exit_code == 1
    assert "in an example" in ran.stdout


def test_the_flag_overrides_the_setting(doubted):
    doubted.write({"pyproject.toml": "[tool.prefixguard]\nconfidence = 'low'"})
    assert (len(doubted.findings()), len(doubted.findings("--confidence=high"))) == (1, 0)


def test_only_what_is_shown_is_fixed(doubted):
    assert doubted.run("--diff").stdout == ""
    assert "sorted(" in doubted.run("--diff", "--confidence=low").stdout


def test_its_suppression_is_not_idle(doubted):
    doubted.write({NAME: f"# prefixguard: ignore[PG101]\n{CODE}"})
    assert doubted.run().stdout == "No findings.\n"


def test_its_baseline_entry_is_neither_stale_nor_dropped(doubted):
    doubted.run("--write-baseline=known.json", "--confidence=low")
    doubted.run("--write-baseline=known.json")
    assert doubted.run("--baseline=known.json").output == "No findings.\n"
    assert doubted.findings("--baseline=known.json", "--confidence=low") == []


def test_a_search_that_is_cut_short_is_counted_and_listed(project, monkeypatch):
    analyse, sink = analysis.analyse, Place(str(project.root / "a.py"), 1, 1)
    monkeypatch.setattr(analysis, "analyse", lambda *a: analyse(*a)._replace(cut_short=[sink]))
    ran = project.write({"a.py": "x = 1"}).run()
    assert ran.output == "No findings. 1 search was cut short (--verbose).\n"
    monkeypatch.delattr(analysis, "analyse")
    assert project.run("--verbose").stderr == "a.py:1:1: the search from this sink was cut short\n"
    assert "cut short" in project.run("--output-format=sarif").stdout


def wrapper_with_callers(levels, callers):
    lines = ["import time", "def ask0(c, rules): c.messages.create(system=rules, messages=H)"]
    for level in range(levels):
        lines.append(f"def ask{level + 1}(c, rules): ask{level}(c, rules)")
        lines += [f"def fixed{level}_{n}(c): ask{level}(c, 'Hi')" for n in range(callers)]
    return "\n".join([*lines, f"ask{levels}(client, time.ctime())"])


def test_a_clock_behind_layers_of_many_callers_is_counted(project):
    project.write({"a.py": wrapper_with_callers(levels=5, callers=6)})
    assert json.loads(project.run("--output-format=json").stdout)["hidden"] == 1
    assert [code for code, _, _ in project.sources("--confidence=low")] == ["PG001"]


def test_a_wrapper_with_too_many_callers_cuts_the_search_short(project):
    project.write({"a.py": wrapper_with_callers(levels=1, callers=200)})
    assert "1 search was cut short" in project.run().output
