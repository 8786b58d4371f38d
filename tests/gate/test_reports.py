import json
from xml.etree import ElementTree

import pytest

CHECKS = """
import time

def broken():
    system, messages = f"Private rules. {time.time()}" * 99, [{"role": "user", "content": "Hi"}]
    return {"model": "claude-sonnet-4-6", "system": system, "messages": messages}

def test_broken(prefixguard):
    prefixguard.assert_stable(broken, mutations=["clock"])

def test_fine(prefixguard):
    prefixguard.assert_stable(lambda: "Private rules.", mutations=["clock"])
"""


@pytest.mark.parametrize("workers", [(), ("-n2",)])
def test_reports_for_ci_name_the_line_and_hold_no_prompt(guarded, pytester, monkeypatch, workers):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(pytester.path / "summary.md"))
    run = guarded(CHECKS, "--prefixguard-report=out/report.json", *workers, plugins=["xdist"])
    report, summary = (
        (pytester.path / name).read_text() for name in ("out/report.json", "summary.md")
    )
    broken, fine = json.loads(report)["checks"]
    assert (broken["cause"], broken["origin"]) == (
        "system-changed",
        {"path": "test_agent.py", "line": 4},
    )
    assert broken["usd_per_break"] > 0
    assert (fine["outcome"], fine["tokens"]) == ("stable", 4)
    assert run.output.count("\n::error file=test_agent.py,line=4,") == 1
    assert summary.count("### prefixguard") == 1
    assert "Private" not in report + summary
    junit = ElementTree.parse(pytester.path.parent / f"{pytester.path.name}.xml")
    outcomes = junit.findall(".//property[@name='prefixguard.outcome']")
    assert sorted(p.get("value") for p in outcomes) == ["changed", "stable"]


def test_off_runs_no_child_and_says_so(guarded):
    run = guarded(CHECKS, "--prefixguard-off")
    run.assert_failed_only()
    assert "2 checks: 2 not mutated" in run.output
    assert "--prefixguard-off: no mutation ran" in run.output


def test_a_budget(guarded):
    run = guarded(CHECKS, "--prefixguard-max-tokens=3", "-k", "fine")
    assert "about 4 tokens, and max_tokens is 3" in run.failures["test_fine"]


def test_a_survey_fails_only_real_faults(guarded):
    source = """
    import time, httpx, pytest

    def send(system):
        client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json={})))
        body = {"model": "m", "system": system, "messages": [{"role": "user", "content": "Hi"}]}
        client.post("http://127.0.0.1/v1/messages", json=body)

    def test_broken(): send(f"At {time.time()}. " + "Be brief. " * 500)
    def test_fine(): send("Be brief. " * 500)
    def test_without_a_prefix(): send("")
    def test_unrelated(): assert 1 + 1 == 2
    def test_failing_anyway(): assert 1 + 1 == 3
    """
    run = guarded(source, "--prefixguard-all", "--prefixguard-mutations=clock")
    run.assert_failed_only("test_broken", "test_failing_anyway")
    assert "3 checks: 1 stable, 1 changed, 1 too short to be cached" in run.output


def test_a_snapshot_shows_a_deliberate_change(guarded):
    source = """
    def test_prefix(prefixguard, snapshot):
        tools = [{"name": "search", "description": "Find it.", "input_schema": {}}]
        for system in ("One.\\r\\nTwo. ", "Other."):
            render = lambda: {"system": system, "tools": tools}
            assert prefixguard.assert_stable(render, mutations=["clock"]) == snapshot
    """
    guarded(source, "--snapshot-update", plugins=["syrupy"]).assert_failed_only()
    guarded(source, plugins=["syrupy"]).assert_failed_only()
    changed = guarded(source.replace("Find it", "Seek it"), "-vv", plugins=["syrupy"])
    removed, added = (
        [
            line
            for line in changed.output.splitlines()
            if f" {sign} " in line and '"description"' in line
        ]
        for sign in "-+"
    )
    assert "Find it" in removed[0]
    assert "Seek it" in added[0]
