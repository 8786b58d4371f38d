import litellm

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]


def make_agent():
    history = [{"role": "system", "content": "You book ferries."}]

    async def send(text):
        new = [{"role": "user", "content": text}]
        while new:
            history.extend(new)
            response = await litellm.acompletion(
                "anthropic/claude-sonnet-4-6",
                history,
                tools=TOOLS,
                cache_control_injection_points=[{"location": "message", "index": -1}],
            )
            history.append(reply := response.choices[0].message.model_dump())
            calls = reply["tool_calls"] or []
            new = [{"role": "tool", "tool_call_id": c["id"], "content": "Nothing."} for c in calls]

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
