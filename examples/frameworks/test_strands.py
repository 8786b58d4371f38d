import pytest
from strands import Agent, tool
from strands.agent.conversation_manager import NullConversationManager

from pytest_prefixguard import PrefixChanged


@tool
def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent(manager=NullConversationManager):
    return Agent(
        system_prompt="You book ferries.",
        tools=[search],
        conversation_manager=manager(),
        callback_handler=None,
    )


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def test_the_default_window(prefixguard):
    with pytest.raises(PrefixChanged, match=r"turn 12 .*history-rewritten: sliding-window"):
        prefixguard.assert_append_only(lambda: make_agent(manager=lambda: None), call=["search"])
