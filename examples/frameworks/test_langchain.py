import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ContextEditingMiddleware, SummarizationMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from pytest_prefixguard import PrefixChanged


def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent(*middleware, checkpointer=None, thread_id="1"):
    agent = create_agent(
        "anthropic:claude-sonnet-4-6",
        [search],
        system_prompt="You book ferries.",
        middleware=[*middleware, AnthropicPromptCachingMiddleware()],
        checkpointer=checkpointer or InMemorySaver(),
    )
    thread = {"configurable": {"thread_id": thread_id}}
    return lambda text: agent.invoke({"messages": [("user", text)]}, thread)


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def test_context_editing_clears_one_more_result_on_every_turn(prefixguard):
    with pytest.raises(PrefixChanged, match=r"(?s)history-rewritten.*long-history.*\[cleared\]"):
        prefixguard.assert_append_only(
            lambda: make_agent(ContextEditingMiddleware()), call=["search"]
        )


def test_a_summary_makes_room_in_one_step(prefixguard):
    def make_summarising_agent():
        model = "anthropic:claude-haiku-4-5"
        return make_agent(SummarizationMiddleware(model, trigger=("tokens", 60_000)))

    prefixguard.assert_append_only(make_summarising_agent, call=["search"])


def test_a_checkpointer_is_resumed_in_a_new_process(prefixguard, tmp_path):
    def make_stored_agent(session_id):
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as checkpointer:
            yield make_agent(checkpointer=checkpointer, thread_id=session_id)

    prefixguard.assert_append_only(make_stored_agent, call=["search"])


def test_a_stored_message_that_is_edited_on_loading(prefixguard, tmp_path):
    """This fails only if the new process really finds the first one's history."""

    def make_editing_agent(session_id):
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as checkpointer:
            if saved := checkpointer.get_tuple({"configurable": {"thread_id": session_id}}):
                saved.checkpoint["channel_values"]["messages"][0].content += " (restored)"
                checkpointer.put(saved.config, saved.checkpoint, saved.metadata, {})
            yield make_agent(checkpointer=checkpointer, thread_id=session_id)

    with pytest.raises(PrefixChanged, match=r"(?s)mutation +resume.*\(restored\)"):
        prefixguard.assert_append_only(make_editing_agent, 4, mutations=["resume"])
