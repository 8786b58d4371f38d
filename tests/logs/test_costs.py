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
