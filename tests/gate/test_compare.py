import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main

AGENT = """
MARK = {"cache_control": {"type": "ephemeral"}}

def request():
    tools = [{"name": name, "description": "Private. " * 400, "input_schema": {}} for name in TOOLS]
    tools[-1] |= MARK
    system = [{"type": "text", "text": "Private rules. " * RULES + __file__, **MARK}]
    messages = [{"role": "user", "content": "Hi"}]
    return {"model": "claude-sonnet-4-6", "tools": tools, "system": system, "messages": messages}

def test_support(prefixguard):
    prefixguard.assert_stable(request)
"""


def compare(*args):
    return CliRunner().invoke(main, ["compare", *map(str, args)], catch_exceptions=False)


@pytest.fixture
def report_on(guarded, pytester):
    def write(name, tools=("search", "book"), rules=2000, edit=lambda source: source):
        source = f"TOOLS, RULES = {tools}, {rules}\n{edit(AGENT)}"
        guarded(source, "--prefixguard-off", f"--prefixguard-report={name}").assert_failed_only()
        return pytester.path / name

    return write


@pytest.fixture
def old_report(tmp_path):
    """As the first release wrote it."""

    def write(name, *checks):
        fields = ("test", "digest", "tokens", "model", "outcome")
        usual = {"model": "claude-sonnet-4-6", "outcome": "stable"}
        rows = [usual | dict(zip(fields, check, strict=False)) for check in checks]
        (tmp_path / name).write_text(json.dumps({"version": 1, "checks": rows}))
        return tmp_path / name

    return write


def test_the_documented_example(report_on):
    def without_path(source):
        return source.replace(" + __file__", "")

    report_on("base.json", edit=without_path)
    head = report_on("head.json", ("search", "refund", "book"), 2200, without_path)
    page = (Path(__file__).parents[2] / "docs/ci.md").read_text(encoding="utf-8")
    command, output = re.search(r"(?s)\$ prefixguard compare (.*?)\n(.*?)```", page).groups()
    assert compare(*shlex.split(command)).stdout == output
    assert "Private" not in head.read_text()


def test_an_edit_behind_a_breakpoint_rewrites_only_what_follows_it(report_on):
    base, head = report_on("base.json"), report_on("head.json", rules=2400)
    system = json.loads(head.read_text())["checks"][0]["fingerprints"][0]["blocks"][-1]["tokens"]
    cells = f"(+1,500) | {system:,} | ${system * (3.75 - 0.3) / 1e6:.4f} | +$4.50 |"
    assert cells in compare(base, head, "--requests-per-day=10000").stdout


def test_a_dropped_breakpoint_is_a_change(report_on):
    head = report_on("head.json", edit=lambda source: re.sub("MARK = .*", "MARK = {}", source))
    output = compare(report_on("base.json"), head).stdout
    assert "has no breakpoint" in output
    assert re.search(r"\| \+\$2\d\.\d\d \|", output)


def test_a_dearer_speed_is_priced(report_on):
    def at(speed):
        model = f'"claude-opus-5-6", "speed": "{speed}"'
        return report_on(speed, edit=lambda source: source.replace('"claude-sonnet-4-6"', model))

    output = compare(at("standard"), at("fast")).stdout
    assert re.search(r"adds `speed` .* \(\+0\) .* \| \+\$1\.\d\d \|", output)


def test_another_checkout_and_another_name_change_nothing(report_on, pytester):
    base, other = report_on("base.json"), pytester.mkdir("other")
    source = (pytester.path / "test_agent.py").read_text().replace("test_support", "test_help")
    (other / "test_agent.py").write_text(source)
    flags = ["-p", "prefixguard", "--prefixguard-off", "--prefixguard-report=head.json"]
    pytester.runpytest_subprocess(*flags, f"--rootdir={other}", other).assert_outcomes(passed=1)
    assert "No prefix changed (1 compared)" in compare(base, "head.json").stdout


def test_a_new_report_compares_with_an_old_one(report_on, old_report):
    head = report_on("head.json")
    (check,) = json.loads(head.read_text())["checks"]
    base = old_report("old.json", (check["test"], check["digest"], check["tokens"]))
    assert "No prefix changed (1 compared)" in compare(base, head).stdout


def test_old_reports_count_each_prefix_once(old_report):
    base = old_report("a", ("t1", "a", 10_000), ("t2", "a", 10_000), ("gone", "g", 3000))
    head = old_report("b", ("t1", "b", 12_000), ("t2", "b", 12_000), ("new", "n", 8000))
    output = compare(base, head, "--requests-per-day=1000").stdout
    assert "1 changed, 1 added, 1 removed" in output
    assert "**$0.0690 once**, and **+$2.10 per day**" in output


def test_what_is_unknown_is_said(old_report):
    base = old_report("a", ("t", "a", 5000, None), ("u", "u", 5000))
    head = old_report("b", ("t", "b", 6000, None, "changed"), ("u", None, None, None, "unchecked"))
    output = compare(base, head).stdout
    assert all(words in output for words in ("no price", "**Failing**", "**Not compared**"))
    assert "removed" not in output
    assert "$" not in output
    assert "+$0.3000" in compare(base, head, "--model=claude-sonnet-4-6").stdout


def test_a_tests_name_stays_text(old_report):
    name = "t[<img src=x> | `a` **b** [c](d) @all\n# e\x1b]"
    output = compare(old_report("a"), old_report("b", (name, "a", 5000))).stdout
    (row,) = (line for line in output.splitlines() if "img" in line)
    assert row.count("|") == 7
    assert not any(piece in row for piece in ("<img", "`", "**", "](", "@", "\x1b"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"version": 2, "checks": []}',
        '{"version": 1, "checks": [3]}',
        '{"version": 1, "checks": [{"test": "t", "outcome": "", "digest": "d", "tokens": "9"}]}',
    ],
)
def test_other_files_are_refused(tmp_path, old_report, text):
    (tmp_path / "bad").write_text(text)
    ran = compare(old_report("a"), tmp_path / "bad")
    assert (ran.exit_code, "bad" in ran.stderr) == (2, True)
