"""`analyze` sees only the requests. What the server read is the truth that it is held to."""

import json
from typing import NamedTuple

import pytest
from agents import FAULTS, GUIDE, TURNS, clock, prose, randomly_edited, request, with_tool_steps
from click.testing import CliRunner

from pytest_prefixguard.cli import main
from pytest_prefixguard.prefix.cause import BREAKS

WORTH_SHARING = 1024  # tokens; `not-shared` is defined as losing more
TOLERANCE = 0.05  # of a request
DOLLAR_A_MISSED_TOKEN = "--price=tiny=1000000,0,0,1000000"


class Call(NamedTuple):
    conversation: int
    body: dict
    total: int
    read: int
    lost: int


def call(server, calls, conversation, sent, slot=0):
    """Send a request, and add it to `calls` with the tokens that the server computed again."""
    body, usage = server.send(sent, slot)
    total, read = usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens
    own = [earlier for earlier in calls if earlier.conversation == conversation]
    lost = 0
    if own:
        # A new turn is no loss, even in a request that is shorter than the one before it.
        repeated = total - server.count_tokens(newest_turn(server, body))
        lost = max(min(own[-1].total, repeated) - read, 0)
    elif calls:
        known = set(lines_of(server, calls[-1].body))
        common = "\n".join(line for line in lines_of(server, body) if line in known)
        unread = server.count_tokens(common) - read
        lost = unread if unread > WORTH_SHARING else 0
    calls.append(Call(conversation, body, total, read, lost))


def newest_turn(server, body):
    """The rendered text from the model's last message on."""
    return "".join(server.render(body).split("<|im_start|>assistant")[-2:])


def lines_of(server, body):
    return server.render(body).splitlines()


def analyze(calls, *, with_ids):
    records = [
        {"request": each.body} | ({"conversation_id": str(each.conversation)} if with_ids else {})
        for each in calls
    ]
    log = "\n".join(map(json.dumps, records))
    ran = CliRunner().invoke(
        main, ["analyze", "-", "--output-format=json", DOLLAR_A_MISSED_TOKEN], input=log
    )
    assert ran.exit_code == 0, ran.output
    rows = json.loads(ran.stdout)["requests"]
    assert all(row["estimated"] for row in rows)
    return rows


def assert_agrees(calls, causes):
    for with_ids in (True, False):
        rows = analyze(calls, with_ids=with_ids)
        called = [row["cause"] in BREAKS for row in rows]
        assert called == [each.lost > 0 for each in calls], f"{with_ids=}"
        assert {row["cause"] for row in rows if row["cause"] in BREAKS} <= set(causes)
        assert_amounts_agree(rows, calls)


def assert_amounts_agree(rows, calls):
    """Shares of each request are compared, since our tokens are not the tokenizer's."""
    read = [row["cache_read_tokens"] / row["input_tokens"] for row in rows]
    assert read == pytest.approx([each.read / each.total for each in calls], abs=TOLERANCE)
    wasted = [row["wasted_usd"] / row["input_tokens"] for row in rows]
    assert wasted == pytest.approx([each.lost / each.total for each in calls], abs=TOLERANCE)


@pytest.mark.parametrize("broken", [True, False], ids=["broken", "healthy"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_break_is_called_exactly_where_the_server_lost_its_prefix(server, fault, broken):
    agent, cause = FAULTS[fault]
    calls = []
    for number, conversation in enumerate(agent(broken)):
        for sent in with_tool_steps(conversation):
            call(server, calls, number, sent)
    assert any(each.lost for each in calls) == broken
    assert_agrees(calls, [cause])


def test_of_two_interleaved_conversations_only_the_broken_one_is_blamed(server):
    calls = []
    for turn in range(TURNS):
        for number in (0, 1):
            system = f"{clock(turn * number)}\n{prose(number, 100)}"
            call(
                server, calls, number, request(turn, system=system, tools=[], topic=number), number
            )
    assert {each.conversation for each in calls if each.lost} == {1}
    assert_agrees(calls, ["system-changed"])


@pytest.mark.parametrize("seed", range(20))
def test_random_edits_are_called_where_the_server_lost_its_prefix(server, seed):
    calls = []
    for sent in with_tool_steps(randomly_edited(seed)):
        call(server, calls, 0, sent)
    assert_agrees(calls, BREAKS)


def test_going_back_to_a_cached_prompt_is_no_break_but_its_loss_is_priced(server):
    """Each status has a slot, so that the server keeps both prompts as a provider does."""
    calls = []
    for turn, status in enumerate([0, 0, 1, 1, 0, 0]):
        call(server, calls, 0, request(turn, system=f"Status {status}.\n{GUIDE}", tools=[]), status)
    rows = analyze(calls, with_ids=True)
    assert [index for index, each in enumerate(calls) if each.lost] == [2, 4]
    assert [row["index"] for row in rows if row["cause"] in BREAKS] == [2]
    assert_amounts_agree(rows, calls)
