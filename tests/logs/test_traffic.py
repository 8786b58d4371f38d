"""Logs of many conversations: what they share, who runs under whose id, and what to fix first."""

import random

import pytest

from pytest_prefixguard.logs import conversations

MARK = {"type": "ephemeral"}
HEALTHY = {None, "first-request"}


def text(seed, tokens, separator=" "):
    letters = random.Random(seed).choices("abcdefghijklmnop", k=4 * tokens)
    return separator.join("".join(letters[at : at + 7]) for at in range(0, len(letters), 8))


def turns(name, count):
    said = [f"{'Reply' if n % 2 else 'Question'} {n} of {name}" for n in range(2 * count - 1)]
    return [{"role": "assistant" if n % 2 else "user", "content": s} for n, s in enumerate(said)]


def claude(system, messages, model="claude-sonnet-4-6", mark=MARK):
    block = {"type": "text", "text": system, "cache_control": mark}
    return {"model": model, "max_tokens": 9, "system": [block], "messages": messages} | (
        {"cache_control": MARK} if len(messages) > 1 else {}
    )


def chat(system, question, model="gpt-4.1"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return {"model": model, "messages": messages}


def at(seconds, request, **fields):
    return {"timestamp": 1_790_000_000 + seconds, "request": request, **fields}


def causes(found):
    return [request["cause"] for request in found["requests"]]


@pytest.mark.parametrize("separator", [" ", "\n", "\u3002"])
@pytest.mark.parametrize("layout", ["{now} {rules}", "{now} {rules} {now}"])
def test_a_clock_in_one_shot_requests_is_priced(run, report, log, separator, layout):
    rules = text("rules", 5000, separator)
    bodies = [claude(layout.format(now=f"Now {n}", rules=rules), turns(n, 1)) for n in range(6)]
    path = log(at(n, body) for n, body in enumerate(bodies))
    found = report("analyze", path)
    assert causes(found) == ["first-request"] + ["not-shared"] * 5
    tokens = found["requests"][0]["input_tokens"]
    assert found["summary"]["wasted_usd"] == pytest.approx(5 * tokens * 3.45e-6, rel=0.05)
    assert found["requests"][5]["difference"]["after"].startswith("Now 5")
    assert [fix["requests"] for fix in found["fixes"] if fix["cause"] == "not-shared"] == [5]
    assert run("analyze", path, "--fail-on-break").exit_code == 1


def test_shared_text_is_found_among_other_agents(report, log):
    prompts = [text(agent, 3000, " and so on and so forth\n") for agent in range(12)]
    bodies = [chat(f"User {n}\n{prompt}\nId {n}", "Hi") for n in range(2) for prompt in prompts]
    found = report("analyze", log(at(n, body) for n, body in enumerate(bodies)))
    assert causes(found) == ["first-request"] * 12 + ["not-shared"] * 12


@pytest.mark.parametrize(
    "records",
    [
        pytest.param(lambda n: at(n, chat(text(n, 3000), "Hi")), id="unrelated"),
        pytest.param(
            lambda n: at(n, chat(f"{n} {text(0, 900)} {text(n + 1, 900)}", "Hi")), id="short"
        ),
        pytest.param(lambda n: at(n, chat(text(0, 3000), text(n + 1, 2000))), id="shared first"),
        pytest.param(lambda n: at(9000 * n, chat(f"{n} {text(0, 3000)}", "Hi")), id="hours apart"),
        pytest.param(
            lambda n: at(n, chat(text(0, 3000), f"{n}?", f"gpt-5.{n}")), id="other models"
        ),
        pytest.param(
            lambda n: at(n, claude(f"{n} {text(0, 2000)}", turns(n, 1), "claude-haiku-4-5")),
            id="under the minimum",
        ),
    ],
)
def test_what_no_order_of_the_text_would_save_is_no_break(report, log, records):
    found = report("analyze", log(map(records, range(4))))
    assert set(causes(found)) <= HEALTHY
    assert found["summary"]["wasted_usd"] == 0


def test_sub_agents_under_one_id_cause_no_break_and_hide_none(report, log):
    def traffic(clock):
        for turn in range(1, 5):
            main = claude(f"{clock(turn)}{text('main', 3000)}", turns("main", turn))
            yield at(10 * turn, main, conversation_id="c")
            for step in (1, 2):
                for helper in "ab":
                    body = claude(text("helper", 2000), turns(f"{helper}{turn}", step))
                    yield at(10 * turn + step, body, conversation_id="c")

    healthy = report("analyze", log(traffic(lambda turn: "")))
    assert set(causes(healthy)) <= HEALTHY
    assert healthy["patterns"] == []
    broken = report("analyze", log(traffic(lambda turn: f"Turn {turn}\n")))
    assert causes(broken)[5::5] == ["system-changed"] * 3
    assert broken["summary"]["breaks"] == 3


def test_an_attempt_without_an_answer_is_not_continued(report, log, reply):
    body = claude(text(0, 3000), turns("a", 2))
    found = report("analyze", log([at(0, body), at(30, body, response=reply(0, 3000))]))
    assert set(causes(found)) <= HEALTHY
    assert found["summary"]["collapses"] == found["summary"]["wasted_usd"] == 0


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize(("pause", "cause"), [(60, "system-changed"), (900, "expired")])
def test_no_conversation_is_forgotten(report, log, monkeypatch, has_id, pause, cause):
    monkeypatch.setattr(conversations, "_TOKENS_ALWAYS_KEPT", 0)
    records = [
        at(
            pause * turn + n,
            claude(f"{turn * (pause < 300)} {text(n, 2000)}", turns(n, turn + 2)),
            conversation_id=f"c{n}" if has_id else None,
        )
        for turn in (0, 1)
        for n in range(20)
    ]
    found = report("analyze", log(records))
    assert causes(found)[21:] == [cause] * 19
    assert all(request["wasted_usd"] > 0.006 for request in found["requests"][21:])


def test_a_history_expires_behind_a_system_prompt_that_is_kept_for_an_hour(report, log, reply):
    def record(turn):
        messages = [{"role": "user", "content": text("file", 2000)}, *turns("a", turn)[1:]]
        body = claude(text(0, 8000), messages, mark=MARK | {"ttl": "1h"})
        return at(1200 * turn, body, response=reply(8000, 2000) if turn > 2 else reply(0, 10000))

    assert causes(report("analyze", log(map(record, (2, 3))))) == ["first-request", "expired"]


def test_an_edit_by_the_server_is_not_the_endpoints_fault(report, log, reply):
    edited = reply(0, 3000) | {"context_management": {"applied_edits": [{"type": "clear"}]}}
    responses = {2: reply(0, 3000), 3: edited}
    records = [
        at(n, claude(text(0, 3000), turns("a", n)), response=r) for n, r in responses.items()
    ]
    assert causes(report("analyze", log(records)))[1] == "history-rewritten"


def test_misses_in_a_transcript_are_priced_but_a_compaction_is_not(report, log, reply):
    calls = [(0, 0, 50_000), (20, 0, 51_000), (1000, 0, 52_000), (1020, 0, 9000)]
    records = [
        {"type": "assistant", "sessionId": "s", "timestamp": 1_790_000_000 + seconds}
        | {"message": reply(read, written) | {"id": f"m{seconds}", "model": "claude-sonnet-4-6"}}
        for seconds, read, written in calls
    ]
    found = report("analyze", log(records))
    wasted = [request["wasted_usd"] for request in found["requests"]]
    assert wasted == pytest.approx([0, 0.1725, 0.176, 0], rel=0.01)
    assert [group["cause"] for group in found["causes"]] == ["expired", "unexplained"]


def test_two_lines_that_change_are_two_fixes_and_the_dearer_is_first(report, log):
    agents = {"Queue": 2000, "Time": 20_000}
    records = [
        at(turn, claude(f"{word}: {turn * 7}\n{text(word, size)}", turns(word, turn)))
        for turn in range(2, 6)
        for word, size in agents.items()
    ]
    fixes = [f for f in report("analyze", log(records))["fixes"] if f["cause"] == "system-changed"]
    assert [fix["example"]["difference"]["after"][:4] for fix in fixes] == ["Time", "Queu"]
    assert [fix["requests"] for fix in fixes] == [3, 3]


def test_a_sum_that_lacks_a_price_says_so(run, report, log):
    records = [
        at(n, chat(f"{n} {text(model, 3000)}", "Hi", model))
        for n in range(3)
        for model in ("gpt-4.1", "house-model")
    ]
    assert report("analyze", log(records))["summary"]["unpriced_requests"] == 2
    assert "at least" in run("analyze", log(records)).stdout.lower()


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("It is 2027-01-04T10:0{}:00", "send the time"),
        ("Run {}1e4c3a0-52d7-4b1e-9c11-0f6d2b7a9e55", "put the id"),
        ("At 10:00, {} jobs are open", "append each update"),
    ],
)
def test_advice_follows_the_look_of_what_changed(report, log, line, advice):
    bodies = [claude(f"{line.format(n)}\n{text(0, 2000)}", turns("a", n)) for n in (2, 3)]
    assert report("analyze", log(bodies))["fixes"][0]["advice"].startswith(advice)
