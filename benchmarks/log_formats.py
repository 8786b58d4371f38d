"""One log of about 100 MB, written in each format that `analyze` reads."""

import json

import httpx
import yaml
from logs import bodies

from pytest_prefixguard import record

URL = "http://127.0.0.1/v1/messages"
USAGE = {"input_tokens": 5, "cache_read_input_tokens": 9000, "output_tokens": 100}
REPLY = {"id": "msg_1", "type": "message", "content": [], "usage": USAGE}


def requests():
    return (body for _ in range(20) for body in bodies(50))


def lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def cassette():
    response = {"status": {"code": 200}, "body": {"string": json.dumps(REPLY)}}
    calls = [
        {"request": {"uri": URL, "method": "POST", "body": json.dumps(body)}, "response": response}
        for body in requests()
    ]
    return yaml.dump({"interactions": calls}, Dumper=yaml.CSafeDumper)


def har():
    response = {"status": 200, "content": {"text": json.dumps(REPLY)}}
    entries = [
        {"request": {"url": URL, "postData": {"text": json.dumps(body)}}, "response": response}
        for body in requests()
    ]
    return json.dumps({"log": {"entries": entries}}, indent=1)


def litellm():
    return lines(
        {
            "call_type": "completion",
            "startTime": 1.7e9,
            "model": body["model"],
            "model_parameters": {"tools": body["tools"]},
            "messages": [{"role": "system", "content": body["system"]}, *body["messages"]],
            "response": REPLY,
        }
        for body in requests()
    )


def bedrock():
    call = {"modelId": "claude", "operation": "InvokeModel", "output": {"outputBodyJson": REPLY}}
    return lines({**call, "input": {"inputBodyJson": body}} for body in requests())


def batch():
    return lines({"custom_id": number, "params": body} for number, body in enumerate(requests()))


def opentelemetry():
    def parts(blocks):
        return [{"type": "text", "content": block["text"]} for block in blocks]

    def span(body):
        messages = [{"role": m["role"], "parts": parts(m["content"])} for m in body["messages"]]
        fields = {
            "request.model": body["model"],
            "tool.definitions": json.dumps(body["tools"]),
            "system_instructions": json.dumps(parts(body["system"])),
            "input.messages": json.dumps(messages),
        }
        return {"attributes": {f"gen_ai.{key}": value for key, value in fields.items()}}

    return lines(map(span, requests()))


def claude_code():
    message = {**REPLY, "content": [{"type": "text", "text": "word " * 400}]}
    return lines(
        {"type": "assistant", "sessionId": f"s{n // 50}", "message": {**message, "id": f"m{n}"}}
        for n in range(45_000)
    )


FORMATS = {
    "a cassette": cassette,
    "HAR": har,
    "LiteLLM": litellm,
    "Bedrock": bedrock,
    "a batch": batch,
    "OpenTelemetry": opentelemetry,
    "Claude Code": claude_code,
}


def write_trace(path):
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=REPLY)))
    with record(path, content=True):
        for body in requests():
            client.post(URL, json=body)
