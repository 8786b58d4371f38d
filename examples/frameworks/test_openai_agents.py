from functools import partial

import pytest
from agents import Agent, Runner, SQLiteSession, function_tool

from pytest_prefixguard import PrefixChanged


@function_tool
def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent(session_id, database=":memory:"):
    agent = Agent(name="Ferries", instructions="You book ferries.", tools=[search])
    session = SQLiteSession(session_id, database)

    async def send(text):
        await Runner.run(agent, text, session=session)

    yield send
    session.close()


def test_append_only(prefixguard, tmp_path):
    make_stored_agent = partial(make_agent, database=tmp_path / "sessions.db")
    conversation = prefixguard.assert_append_only(make_stored_agent, call=["search"])
    assert len(conversation.requests) == 60


def test_a_stored_item_that_is_edited_on_loading(prefixguard, tmp_path):
    """This fails only if the new process really finds the first one's history."""

    async def make_editing_agent(session_id):
        session = SQLiteSession(session_id, tmp_path / "sessions.db")
        if items := await session.get_items():
            items[0]["content"] += " (restored)"
            await session.clear_session()
            await session.add_items(items)
        session.close()
        return make_agent(session_id, tmp_path / "sessions.db")

    with pytest.raises(PrefixChanged, match=r"(?s)mutation +resume.*\(restored\)"):
        prefixguard.assert_append_only(make_editing_agent, 4, mutations=["resume"])
