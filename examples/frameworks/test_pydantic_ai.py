from pydantic_ai import Agent


def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent():
    agent = Agent(
        "anthropic:claude-sonnet-4-6",
        instructions="You book ferries.",
        tools=[search],
        model_settings={"anthropic_cache": True},
    )
    history = []

    def send(text):
        history[:] = agent.run_sync(text, message_history=history).all_messages()

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
