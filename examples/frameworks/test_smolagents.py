from smolagents import OpenAIModel, ToolCallingAgent, tool


@tool
def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent():
    agent = ToolCallingAgent([search], OpenAIModel("gpt-5"), verbosity_level=-1)
    return lambda text: agent.run(text, reset=False)


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
