import openai

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = [{"type": "function", "name": "search", "parameters": SCHEMA}]


def make_agent():
    client, history = openai.OpenAI(), []

    def send(text):
        new = [{"role": "user", "content": text}]
        while new:
            history.extend(new)
            output = client.responses.create(
                model="gpt-5", instructions="You book ferries.", tools=TOOLS, input=history
            ).output
            history.extend(output)
            new = [
                {"type": "function_call_output", "call_id": item.call_id, "output": "Nothing."}
                for item in output
                if item.type == "function_call"
            ]

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
