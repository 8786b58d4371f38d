import re
import shlex
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("flags", "dollars"),
    [
        ("", (0.11253, 0.12213)),
        ("--messages 10 --tool-calls 10 --tool-result-tokens 5000", (10.32513, 2.81163)),
        ("--cache-discount 120", (0.0476025, 0.0594025)),
    ],
)
def test_ephemeral_context(report, flags, dollars):
    found = report("simulate", "ephemeral", *flags.split())
    assert (found["append_only_usd"], found["ephemeral_usd"]) == pytest.approx(dollars)


def test_clearing_each_turn_sends_least_and_breaks_most(report):
    policies = report("simulate", "editing")["policies"]
    assert min(policies, key=lambda policy: policy["input_tokens"])["name"] == "clear-each-turn"
    assert max(policies, key=lambda policy: policy["breaks"])["name"] == "clear-each-turn"


def test_editing_replays_a_log(report, log, body):
    policies = report("simulate", "editing", log(map(body, range(4))))["policies"]
    assert len(policies[0]["tokens_per_turn"]) == 4


def test_each_point_is_the_cost_of_a_conversation_of_that_length(report, run):
    flags = ["simulate", "ephemeral", "--calls-saved=1", "--context-tokens=3000"]
    found = report(*flags, "--messages=20")
    alone = [report(*flags, f"--messages={n}") for n in range(1, 21)]
    assert found["usd_by_message"]["ephemeral"] == pytest.approx(
        [r["ephemeral_usd"] for r in alone]
    )
    losing = [n for n, r in enumerate(alone, 1) if r["ephemeral_usd"] >= r["append_only_usd"]]
    assert (found["winner"]["policy"], found["winner"]["from_turn"]) == (
        "ephemeral",
        losing[-1] + 1,
    )
    assert f"From message {losing[-1] + 1} on" in run(*flags, "--messages=20").stdout


def test_a_crossing_beyond_the_last_message_is_told(report):
    found = report("simulate", "ephemeral")
    turn = found["long_run_winner"]["from_turn"]
    around = [report("simulate", "ephemeral", f"--messages={n}") for n in (turn - 1, turn)]
    assert [each["ephemeral_usd"] < each["append_only_usd"] for each in around] == [False, True]


def test_long_requests_are_simulated_at_their_own_tier(report):
    flags = "--messages=1 --tool-calls=3 --tool-result-tokens=80000 --user-tokens=0"
    more = "--output-tokens=0 --model=claude-sonnet-4-5"
    found = report("simulate", "ephemeral", *flags.split(), *more.split())
    usd = (110_000 * 0.3 + 160_000 * 3.75 + 170_000 * 0.6 + 80_000 * 7.5) / 1e6
    assert found["append_only_usd"] == pytest.approx(usd)


def test_editing_says_from_which_turn_a_policy_pays(report):
    turn, name = map(report("simulate", "editing")["winner"].get, ("from_turn", "policy"))
    for turns, is_cheaper in ((turn - 1, False), (turn, True)):
        found = report("simulate", "editing", f"--turns={turns}")
        usd = {policy["name"]: policy["usd"] for policy in found["policies"]}
        assert (usd[name] < usd["append-only"]) == is_cheaper


def test_editing_uses_the_logs_own_model(report, run, log, body):
    path = log(body(turn, model="claude-haiku-4-5") for turn in range(4))
    own = report("simulate", "editing", path)
    assert own == report("simulate", "editing", path, "--model=claude-haiku-4-5")
    assert own["prices"][0]["write"] == 1.25
    assert report("simulate", "editing", path, "--input-price=7")["prices"][0]["input"] == 7
    unknown = run("simulate", "editing", log([body(0, model="house-model")]))
    assert "house-model has no known price" in unknown.stdout


def test_the_documented_simulation(run):
    page = (Path(__file__).parents[2] / "docs/costs.md").read_text(encoding="utf-8")
    command, output = re.search(r"(?s)\$ prefixguard (.*?)\n(.*?)```", page).groups()
    assert run(*shlex.split(command)).stdout == output


def test_a_model_with_no_price_is_refused(run):
    assert run("simulate", "ephemeral", "--model=house-model").exit_code == 2


def test_the_tool_audit_counts_each_call_once(report, log, body):
    def tool(name, *parameters):
        properties = {parameter: {"type": "string"} for parameter in parameters}
        return {"name": name, "input_schema": {"type": "object", "properties": properties}}

    tools = [tool("read", "path", "file_path", "encoding"), tool("deploy")]
    history, bodies = [{"role": "user", "content": "Go."}], []
    for n, argument in enumerate(["path", "file_path", "path"]):
        call = {"type": "tool_use", "id": f"t{n}", "name": "read", "input": {argument: "x"}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": "text"}
        history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        bodies.append(body(0, tools=tools, messages=list(history)))
    read, deploy = report("tools", log(bodies))["tools"]
    assert (read["calls"], read["call_share"], deploy["calls"]) == (3, 1, 0)
    assert read["unused_parameters"] == ["encoding"]
    assert read["alias_parameters"] == [["file_path", "path"]]
    assert (read["resident"], deploy["resident"]) == (True, False)
