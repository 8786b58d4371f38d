from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.genai.types import UserContent


def search(query: str) -> str:
    """Search the timetable.

    Args:
        query: What to look for.
    """
    return f"Nothing on {query}."


async def make_agent():
    agent = Agent(
        name="ferries", model="gemini-2.5-flash", instruction="You book ferries.", tools=[search]
    )
    async with InMemoryRunner(agent) as runner:
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="u")
        yield lambda text: runner.run_async(
            user_id="u", session_id=session.id, new_message=UserContent(text)
        )


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
