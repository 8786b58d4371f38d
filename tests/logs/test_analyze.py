import subprocess
import sys
from pathlib import Path

import pytest

TOOL = {"name": "search", "input_schema": {"type": "object"}}


def causes(document):
    return [request["cause"] for request in document["requests"]]


def kinds(document):
    return {pattern["kind"] for pattern in document["patterns"]}


def test_interleaved_conversations_that_only_grow_are_healthy(report, log, body):
    system = [{"type": "text", "text": body(0)["system"], "cache_control": {"type": "ephemeral"}}]
    found = report("analyze", log(body(n, topic=t, system=system) for n in range(4) for t in "abc"))
    assert causes(found) == ["first-request"] * 3 + [None] * 9
    assert len({request["conversation"] for request in found["requests"]}) == 3
    assert found["summary"]["breaks"] == found["summary"]["wasted_usd"] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "claude-opus-4-8"}, "model-changed"),
        ({"tools": [TOOL]}, "tools-changed"),
        ({"note": "dirty"}, "system-changed"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, "params-changed"),
        ({"cache_control": None}, "breakpoint"),
    ],
)
def test_each_break_has_its_cause(report, log, body, change, cause):
    found = report("analyze", log([body(0), body(1), body(2, **change)]))
    assert causes(found) == ["first-request", None, cause]
    assert found["summary"]["breaks"] == 1


def test_a_rewritten_history_is_a_drifting_fork(report, log, body):
    bodies = [body(n) for n in range(8)]
    for request in bodies[2:]:
        for message in request["messages"][2:-3:2]:
            message["content"] = "[cleared]"
    found = report("analyze", log(bodies))
    assert causes(found)[-1] == "history-rewritten"
    assert "drifting-fork" in kinds(found)


def test_a_clock_in_the_system_prompt_is_a_constant_read(report, log, body):
    assert kinds(report("analyze", log(body(n, n) for n in range(6)))) == {"constant-read"}


def test_misses_that_are_no_break(report, log, body, reply, run):
    times, reads = [0, 10, 20, 2000], [0, 2500, 0, 0]
    path = log(
        {"timestamp": time, "request": body(n), "response": reply(read, 2600 - read)}
        for n, (time, read) in enumerate(zip(times, reads, strict=True))
    )
    found = report("analyze", path)
    assert causes(found) == ["first-request", None, "endpoint", "expired"]
    assert [r["predicted_hit"] for r in found["requests"]] == [False, True, True, False]
    ran = run("analyze", path, "--fail-on-break")
    assert ran.exit_code == 0
    assert "the bytes did not change" in ran.stdout


def test_a_short_prompt_is_below_the_minimum(report, log, body):
    found = report("analyze", log(body(n, system="Be brief.") for n in range(2)))
    assert causes(found) == ["first-request", "below-minimum"]


def test_an_automatic_cache_reads_the_start_of_a_changed_system_prompt(report, log, body):
    def chat(turn):
        request = body(turn, turn)
        system = {"role": "system", "content": request["system"]}
        return {"model": "gpt-5", "messages": [system, *request["messages"]]}

    last = report("analyze", log(map(chat, range(2))))["requests"][-1]
    assert (last["cause"], last["predicted_hit"]) == ("system-changed", True)


def test_the_gates(run, log, body):
    path = log([body(0), body(1, "dirty")])
    assert run("analyze", path).exit_code == 0
    assert run("analyze", path, "--fail-on-break").exit_code == 1
    assert run("analyze", path, "--min-hit-rate=0.5").exit_code == 1


def test_an_unknown_model_has_no_price_until_one_is_given(report, log, body, reply):
    path = log(
        {"request": body(n, n, model="house-model"), "response": reply(0, 0, 1_000_000)}
        for n in range(2)
    )
    assert report("analyze", path)["summary"]["wasted_usd"] is None
    assert report("analyze", path, "--price=house-model=2,8,0.5")["summary"]["wasted_usd"] == 1.5


def test_prompt_text_stays_text_in_the_terminal(run, log, body):
    shown = run("analyze", log([body(0), body(1, "\x1b]0;x\x07[red]")]), color=True).stdout
    assert "\x1b]" not in shown
    assert "[red]" in shown


def test_the_git_incident(report, tmp_path):
    script = Path(__file__).parents[2] / "examples/git_incident/make_log.py"
    subprocess.run([sys.executable, "-B", script, tmp_path / "incident.jsonl"], check=True)
    found = report("analyze", tmp_path / "incident.jsonl")
    assert set(causes(found)) == {"first-request", "system-changed", None}
    periods = {pattern["kind"]: pattern["period_seconds"] for pattern in found["patterns"]}
    assert found["causes"][0]["cause"] == "flip-flop"
    assert periods == {"flip-flop": None, "periodic": 32}


def test_diff(run, log, body):
    a, b, c = log([body(0)], "a.json"), log([body(1)], "b.json"), log([body(1, "x")], "c.json")
    assert run("diff", a, b).exit_code == 0
    ran = run("diff", a, c)
    assert ran.exit_code == 1
    assert "system-changed" in ran.stdout
    assert "+ State: x" in ran.stdout
