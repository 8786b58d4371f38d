import boto3

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = {"tools": [{"toolSpec": {"name": "search", "inputSchema": {"json": SCHEMA}}}]}


def make_agent():
    client, history = boto3.client("bedrock-runtime"), []

    def send(text):
        new = [{"text": text}]
        while new:
            marked = {"role": "user", "content": [*new, {"cachePoint": {"type": "default"}}]}
            reply = client.converse(
                modelId="anthropic.claude-sonnet-4-6",
                system=[{"text": "You book ferries."}],
                toolConfig=TOOLS,
                messages=[*history, marked],
            )["output"]["message"]
            history.extend([{"role": "user", "content": new}, reply])
            new = [
                {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": "Nothing."}]}}
                for block in reply["content"]
                if (use := block.get("toolUse"))
            ]

    return send


def test_append_only(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert len(conversation.requests) == 60
