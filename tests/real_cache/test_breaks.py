"""`analyze` sees only the requests. What the server read is the truth that it is held to."""

import json
from typing import NamedTuple

import pytest
from agents import FAULTS, TURNS, clock, prose, request
from click.testing import CliRunner

from pytest_prefixguard.cli import main
from pytest_prefixguard.prefix.cause import BREAKS

WORTH_SHARING = 1024  # tokens; `not-shared` is defined as losing more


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
        lost = max(min(own[-1].total, total) - read, 0)
    elif calls:
        known = set(lines_of(server, calls[-1].body))
        common = "\n".join(line for line in lines_of(server, body) if line in known)
        unread = server.count_tokens(common) - read
        lost = unread if unread > WORTH_SHARING else 0
    calls.append(Call(conversation, body, total, read, lost))


def lines_of(server, body):
    return server.render(body).splitlines()


def analyze(calls, *, with_ids):
    records = [
        {"request": each.body} | ({"conversation_id": str(each.conversation)} if with_ids else {})
        for each in calls
    ]
    log = "\n".join(map(json.dumps, records))
    ran = CliRunner().invoke(main, ["analyze", "-", "--output-format=json"], input=log)
    assert ran.exit_code == 0, ran.output
    rows = json.loads(ran.stdout)["requests"]
    assert all(row["estimated"] for row in rows)
    return rows


def assert_agrees(calls, cause):
    for with_ids in (True, False):
        rows = analyze(calls, with_ids=with_ids)
        called = [row["cause"] if row["cause"] in BREAKS else None for row in rows]
        assert called == [cause if each.lost else None for each in calls], f"{with_ids=}"
        for row, each in zip(rows, calls, strict=True):
            share = row["cache_read_tokens"] / row["input_tokens"]
            print("SHARE", round(share - each.read / each.total, 3), each.read, each.total, each.lost)
            assert share == pytest.approx(each.read / each.total, abs=0.05)


@pytest.mark.parametrize("broken", [True, False], ids=["broken", "healthy"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_break_is_called_exactly_where_the_server_lost_its_prefix(server, fault, broken):
    agent, cause = FAULTS[fault]
    calls = []
    for number, conversation in enumerate(agent(broken)):
        for sent in conversation:
            call(server, calls, number, sent)
    assert any(each.lost for each in calls) == broken
    assert_agrees(calls, cause)


def test_of_two_interleaved_conversations_only_the_broken_one_is_blamed(server):
    calls = []
    for turn in range(TURNS):
        for number in (0, 1):
            system = f"{clock(turn * number)}\n{prose(number, 100)}"
            call(server, calls, number, request(turn, system=system, tools=[], topic=number), number)
    assert {each.conversation for each in calls if each.lost} == {1}
    assert_agrees(calls, "system-changed")
