import pytest
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat

from pytest_prefixguard import PrefixChanged


def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent(**options):
    whole_history = {"add_history_to_context": True, "num_history_runs": 1000}
    return Agent(
        model=OpenAIChat(id="gpt-5"),
        instructions="You book ferries.",
        tools=[search],
        db=InMemoryDb(),
        **whole_history | options,
    ).run


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def test_the_time_in_the_context(prefixguard):
    with pytest.raises(PrefixChanged, match=r"(?s)system-changed.*The current time is"):
        prefixguard.assert_append_only(lambda: make_agent(add_datetime_to_context=True))


def test_the_default_history(prefixguard):
    with pytest.raises(PrefixChanged, match=r"turn 5 .*sliding-window"):
        prefixguard.assert_append_only(lambda: make_agent(num_history_runs=None))
