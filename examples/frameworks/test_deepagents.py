import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import ContextEditingMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from pytest_prefixguard import PrefixChanged


def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent(*middleware):
    agent = create_deep_agent(
        "anthropic:claude-sonnet-4-6",
        [search],
        system_prompt="You book ferries.",
        middleware=middleware,
        checkpointer=InMemorySaver(),
    )
    thread = {"configurable": {"thread_id": "1"}}
    return lambda text: agent.invoke({"messages": [("user", text)]}, thread)


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def test_context_editing_clears_one_more_result_on_every_turn(prefixguard):
    with pytest.raises(PrefixChanged, match=r"(?s)history-rewritten.*long-history.*\[cleared\]"):
        prefixguard.assert_append_only(
            lambda: make_agent(ContextEditingMiddleware()), call=["search"]
        )
