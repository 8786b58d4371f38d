from google import genai


def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


def make_agent():
    client = genai.Client()
    config = {"system_instruction": "You book ferries.", "tools": [search]}
    chat = client.chats.create(model="gemini-2.5-flash", config=config)
    return lambda text, client=client: chat.send_message(text)  # a dropped client closes itself


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def make_streaming_agent():
    client = genai.Client()
    chat = client.aio.chats.create(model="gemini-2.5-flash", config={"tools": [search]})
    return lambda text, client=client: chat.send_message_stream(text)


def test_streamed_over_aiohttp(prefixguard):
    conversation = prefixguard.assert_append_only(make_streaming_agent, call=["search"])
    assert len(conversation.requests) == 60
