import pytest
from crewai import LLM, Agent

from pytest_prefixguard import PrefixChanged

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "search", "description": "Search.", "parameters": SCHEMA},
    }
]


def make_agent():
    llm, history = LLM("gpt-5"), [{"role": "system", "content": "You book ferries."}]

    def send(text):
        history.append({"role": "user", "content": text})
        while not isinstance(reply := llm.call(history, tools=TOOLS), str):
            calls = [call.model_dump() for call in reply]
            history.append({"role": "assistant", "content": "", "tool_calls": calls})
            history.extend(
                {"role": "tool", "tool_call_id": c.id, "content": "Nothing."} for c in reply
            )
        history.append({"role": "assistant", "content": reply})

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60


def make_crew_agent():
    agent, history = Agent(role="Clerk", goal="Book", backstory="Exact.", llm="gpt-5"), []

    def send(text):
        history.append({"role": "user", "content": text})
        history.append({"role": "assistant", "content": agent.kickoff(history).raw})

    return send


def test_an_agent_rewords_its_last_task(prefixguard):
    with pytest.raises(PrefixChanged, match=r"(?s)turn 2 .*unpersisted-context.*Current Task"):
        prefixguard.assert_append_only(make_crew_agent)
