import pytest
from strands import Agent, tool
from strands.models import BedrockModel, CacheConfig

from pytest_prefixguard import PrefixChanged


@tool
def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent(context_manager=False):
    return Agent(
        BedrockModel(cache_config=CacheConfig(strategy="auto")),
        system_prompt="You book ferries.",
        tools=[search],
        context_manager=context_manager,
        callback_handler=None,
    )


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def test_the_default_window(prefixguard):
    with pytest.raises(PrefixChanged, match=r"turn 12 .*history-rewritten: sliding-window"):
        prefixguard.assert_append_only(lambda: make_agent(context_manager=None), call=["search"])
