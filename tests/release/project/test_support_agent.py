import pytest
from naive_agents import ClearsOnEveryTurn, EphemeralContext
from support_agent import CLEAR_ABOVE, CLEAR_AT_LEAST, PLACEHOLDER, SupportAgent

from pytest_prefixguard import PrefixChanged


@pytest.fixture
def memory(tmp_path):
    return tmp_path / "memory.md"


def test_a_hundred_turns_stay_flat_and_cached(prefixguard, memory):
    conversation = prefixguard.assert_append_only(
        lambda: SupportAgent(memory).send,
        turns=100,
        call=["look_up_order"],
        clear_at_least=CLEAR_AT_LEAST,
        max_input_tokens=CLEAR_ABOVE + 1000,
    )
    texts = [request.prompt.text for request in conversation.requests]
    assert any(PLACEHOLDER in text for text in texts)
    assert any("The conversation so far" in text for text in texts)
    assert conversation.hit_rate > 0.9


def test_what_it_remembers_waits_for_the_next_conversation(prefixguard, memory):
    calls = {"remember": {"fact": "Leave parcels in the shed."}, "refund": {"order": "7"}}
    prefixguard.assert_append_only(lambda: SupportAgent(memory).send, 3, call=calls, explore=10)
    assert "shed" in memory.read_text("utf-8")


@pytest.mark.parametrize(
    ("agent", "fault"),
    [(EphemeralContext, "unpersisted-context"), (ClearsOnEveryTurn, "history-rewrite")],
)
def test_the_naive_versions_are_caught(prefixguard, memory, agent, fault):
    with pytest.raises(PrefixChanged, match=fault):
        prefixguard.assert_append_only(
            lambda: agent(memory).send, 8, call=["look_up_order"], clear_at_least=CLEAR_AT_LEAST
        )
