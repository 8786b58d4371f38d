import anthropic


@anthropic.beta_tool
def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent():
    client, history = anthropic.Anthropic(), []

    def send(text):
        history.append({"role": "user", "content": text})
        runner = client.beta.messages.tool_runner(
            model="claude-sonnet-4-6",
            max_tokens=1000,
            system="You book ferries.",
            tools=[search],
            messages=history,
            cache_control={"type": "ephemeral"},
        )
        for message in runner:
            history.append({"role": "assistant", "content": message.content})
            if results := runner.generate_tool_call_response():
                history.append(results)

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
