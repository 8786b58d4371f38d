from agents import Agent, Runner, SQLiteSession, function_tool


@function_tool
def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent():
    agent = Agent(name="Ferries", instructions="You book ferries.", tools=[search])
    session = SQLiteSession("guarded")

    async def send(text):
        await Runner.run(agent, text, session=session)

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
