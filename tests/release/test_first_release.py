"""What users of the first release (commit 7d75a53) wrote and stored keeps working.

`project/` has that release's examples, and the files that the release itself wrote there with these
commands. Never write them again with a later version.

    prefixguard lint agent.py --write-baseline baseline.json
    python record_trace.py trace.jsonl
    python record_trace.py trace_with_content.jsonl --content
    prefixguard analyze trace.jsonl --output-format=json > analysis.json
    pytest test_snapshots.py --snapshot-update --prefixguard-report=report.json
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main

HERE = Path(__file__).parent
FORKS = "test_what_it_remembers_waits_for_the_next_conversation"


@pytest.fixture(autouse=True)
def project(pytester):
    shutil.copytree(HERE / "project", pytester.path, dirs_exist_ok=True)
    return pytester.path


def run(*args, exit_code=0):
    ran = CliRunner().invoke(main, args, catch_exceptions=False)
    assert ran.exit_code == exit_code, ran.output
    return ran.output


def analysis_of(trace):
    return json.loads(run("analyze", trace, "--output-format=json"))


def test_the_baseline_excuses_its_findings_and_no_new_one(project):
    lint = ("lint", "agent.py", "--no-cache", "--confidence=low", "--output-format=concise")
    assert run(*lint, exit_code=1).count("reaches the system prompt") == 6
    assert run(*lint, "--baseline=baseline.json") == ""

    agent = project / "agent.py"
    agent.write_text(agent.read_text().replace("{status}", "{status} {uuid.uuid1()}"))
    assert run(*lint, "--baseline=baseline.json", exit_code=1).count("PG002") == 1


def test_the_documented_settings_apply(project):
    shutil.copy(HERE / "settings.toml", project / "pyproject.toml")
    (project / "sell.py").write_text("import shop\ndef sell(): gateway.ask(shop.stock.level())\n")
    assert "PG006" in run("lint", "sell.py", "--no-cache", exit_code=1)

    trace = project / "trace.jsonl"
    trace.write_text(trace.read_text().replace("claude-sonnet-4-6", "house-model"))
    assert analysis_of("trace.jsonl")["summary"]["wasted_usd"] == pytest.approx(2020 * 3.45e-6)


def test_a_trace_gives_every_field_and_figure_that_it_gave(project):
    then, now = json.loads((project / "analysis.json").read_text()), analysis_of("trace.jsonl")
    assert then.keys() <= now.keys()
    assert then["summary"].items() <= now["summary"].items()
    for part in ("causes", "requests"):
        for old, new in zip(then[part], now[part], strict=True):
            for row in (old, old.get("difference") or {}):
                row.pop("advice", None)  # it may be reworded
            assert old.pop("difference", None) is None or new["difference"]["where"] == "system[0]"
            assert old.items() <= new.items()


def test_a_trace_with_content_shows_the_changed_text():
    difference = analysis_of("trace_with_content.jsonl")["requests"][2]["difference"]
    assert "The hour is 9." in difference["before"]
    assert "The hour is 10." in difference["after"]


def test_a_program_that_recorded_a_trace_can_add_to_it():
    subprocess.run([sys.executable, "record_trace.py", "trace.jsonl"], check=True)
    analysis = analysis_of("trace.jsonl")
    assert analysis["summary"]["skipped"] == 0
    assert analysis["summary"]["requests"] == 8


def test_the_examples_snapshots_and_report(guarded, project):
    """These share one session, since its child processes are most of the time."""
    # tests/test_examples.py runs the hundred turns, which are slow.
    options = ("--prefixguard-report=today.json", "-k", "not hundred_turns")
    session = guarded("", *options, plugins=["syrupy"])

    session.result.assert_outcomes(passed=15, failed=2)
    assert "6 snapshots passed" in session.output
    assert "changed test_broken_agent.py::test_fixes_a_typo: git-dirty" in session.output
    # The support agent sets tool_choice to sum up, which does lose the cache. The changelog's
    # upgrade step for an agent that "forks the history" applies.
    assert "tool_choice" in session.failures[FORKS]

    today = json.loads((project / "today.json").read_text())
    today["checks"] = [check for check in today["checks"] if "test_snapshots" in check["test"]]
    (project / "today.json").write_text(json.dumps(today))
    assert "No prefix changed (6 compared)." in run("compare", "report.json", "today.json")
