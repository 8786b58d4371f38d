"""The plugin, `diff` and `analyze` give one cause, token count and price for a conversation."""

import copy
import json
import random

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli.analyze import analyze
from pytest_prefixguard.cli.diff import diff
from pytest_prefixguard.guard.pricing import cost_of_loss, loss_of
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.cause import BREAKS
from pytest_prefixguard.providers import to_request
from pytest_prefixguard.trials.append_only import audit_requests
from pytest_prefixguard.trials.options import Options

MARK, SCHEMA = {"type": "ephemeral"}, {"type": "object"}


def anthropic(system, tools, history):
    return {
        "model": "claude-sonnet-4-6",
        "cache_control": MARK,
        "tools": [{"name": name, "input_schema": SCHEMA} for name in tools],
        "system": [{"type": "text", "text": system, "cache_control": MARK}],
        "messages": history,
    }


def chat(system, tools, history):
    functions = [{"type": "function", "function": {"name": name}} for name in tools]
    messages = [{"role": "system", "content": system}, *history]
    return {"model": "gpt-5", "tools": functions, "messages": messages}


def responses(system, tools, history):
    functions = [{"type": "function", "name": name} for name in tools]
    return {"model": "gpt-5", "instructions": system, "tools": functions, "input": history}


def gemini(system, tools, history):
    roles = {"user": "user", "assistant": "model"}
    return {
        "model": "gemini-2.5-flash",
        "systemInstruction": {"parts": [{"text": system}]},
        "tools": [{"functionDeclarations": [{"name": name} for name in tools]}],
        "contents": [
            {"role": roles[m["role"]], "parts": [{"text": m["content"]}]} for m in history
        ],
    }


def conversation(chance):
    """The bodies of a conversation whose last request has one fault, or none."""

    def text(most):
        return " ".join(
            f"w{chance.randrange(10**5)}" for _ in range(chance.randint(most // 4, most))
        )

    api = chance.choice([anthropic, chat, responses, gemini])
    system, tools, history, bodies = text(4000), ["find", "book", "pay"], [], []
    fault = chance.choice(["", "first", "last", "tools", "fewer", "edit", "window"])
    for turns_left in reversed(range(chance.randint(4, 8))):
        history.append({"role": "user", "content": text(60)})
        if not turns_left:
            system = {"first": f"Turn 9. {system}", "last": f"{system} Turn 9."}.get(fault, system)
            tools = {"tools": tools[::-1], "fewer": tools[:2]}.get(fault, tools)
            history[chance.randrange(len(history) - 2)]["content"] += " Seen." * (fault == "edit")
            del history[: 2 * (fault == "window")]
        bodies.append(copy.deepcopy(api(system, tools, history)))
        history.append({"role": "assistant", "content": text(60)})
    return bodies, fault


def output_of(command, *paths):
    result = CliRunner().invoke(command, [*map(str, paths), "--output-format=json"])
    return json.loads(result.stdout)


@pytest.mark.parametrize("seed", range(120))
def test_the_three_agree(seed, tmp_path):
    bodies, fault = conversation(random.Random(seed))
    for name, part in {"a": bodies[-2:-1], "b": bodies[-1:], "log": bodies}.items():
        (tmp_path / name).write_text("".join(json.dumps(body) + "\n" for body in part))

    finding = audit_requests(list(map(to_request, bodies)), {}, Options()).finding
    assert bool(finding) == bool(fault)
    expected = (None, 0, 0)
    if miss := finding and finding.miss:
        usd = cost_of_loss(loss_of(miss))
        expected = (miss.cause, miss.tokens_lost, pytest.approx(usd, abs=1e-6))

    pair = output_of(diff, tmp_path / "a", tmp_path / "b")
    assert (pair["cause"], pair["tokens_lost"], pair["wasted_usd"]) == expected
    causes = output_of(analyze, tmp_path / "log")["causes"]
    found = [(c["cause"], c["wasted_tokens"], c["wasted_usd"]) for c in causes]
    assert [each for each in found if each[0] in BREAKS] == [expected] * bool(fault)


OTHER_MODEL = {"model": "gpt-5-mini"}


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize(
    ("changes", "turns", "is_kept", "expected"),
    [
        (OTHER_MODEL, {2}, False, None),
        (OTHER_MODEL, {2, 5}, False, None),
        (OTHER_MODEL | {"tools": []}, {5}, False, None),
        (OTHER_MODEL, {5}, True, ("model-changed", "param-change")),
        (OTHER_MODEL | {"tools": []}, {3, 4, 5}, True, ("model-changed", "param-change")),
        ({"tools": []}, {2}, False, ("tools-changed", "fork-differs")),
    ],
)
def test_the_plugin_and_analyze_agree_on_forks(
    changes, turns, is_kept, expected, has_ids, tmp_path
):
    """A request with those changes is a turn of the conversation if it is kept, or else a fork."""
    system, history, bodies = "Answer from the timetable. " * 400, [], []
    for turn in range(1, 6):
        history.append({"role": "user", "content": f"Is train {turn} late?"})
        bodies.append(
            chat(system, ["find"], history) | (changes if is_kept and turn in turns else {})
        )
        history.append({"role": "assistant", "content": f"By {turn} minutes."})
        if turn in turns and not is_kept:
            ask = {"role": "user", "content": "Sum this up."}
            bodies.append(chat(system, ["find"], [*history, ask]) | changes)
    entries = [{"request": body} | ({"conversation_id": "a"} if has_ids else {}) for body in bodies]
    (log := tmp_path / "log").write_text("\n".join(map(json.dumps, entries)))

    finding = audit_requests(list(map(to_request, bodies)), {}, Options()).finding
    assert (finding and (finding.miss.cause, finding.miss.advice)) == expected
    found = [(c["cause"], c["advice"]) for c in output_of(analyze, log)["causes"]]
    assert found == ([(expected[0], ADVICE[expected[1]])] if expected else [])
