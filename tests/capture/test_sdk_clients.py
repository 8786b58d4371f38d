"""The SDKs' clients for each cloud, with each way of calling them, against the fake provider."""

import asyncio
import io
import json
import socket

import anthropic
import boto3
import openai
import pydantic
import pytest

from pytest_prefixguard import Reply, record
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import FakeProvider

ASK = [{"role": "user", "content": "Hi"}]
CLAUDE = {"model": "claude-x", "system": "Rules.", "messages": ASK}
CONVERSE = {
    "system": [{"text": "Rules."}],
    "messages": [{"role": "user", "content": [{"text": "Hi"}]}],
}
AWS = {"aws_access_key": "id", "aws_secret_key": "secret", "aws_region": "us-east-1"}
CLAUDE_CLIENTS = {
    "Anthropic": {},
    "AnthropicBedrock": AWS,
    "AnthropicBedrockMantle": AWS,
    "AnthropicFoundry": {"api_key": "k"},
    "AnthropicVertex": {"region": "global", "project_id": "p", "access_token": "t"},
}


class Port(pydantic.BaseModel):
    name: str


class Trip(pydantic.BaseModel):
    port: Port
    seats: int = pydantic.Field(ge=2, multiple_of=5)


@pytest.fixture
def url():
    """A port that is held but does not listen, so that a request which gets out fails."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def capture():
    with Capture(Mode.FAKE) as capture:
        yield capture


def seen(capture):
    return [(request.model, request.prompt.text) for request in capture.requests]


@pytest.mark.parametrize("name", CLAUDE_CLIENTS)
def test_anthropic(capture, url, name):
    options = {"base_url": url, "max_retries": 0, **CLAUDE_CLIENTS[name]}
    fields = {"max_tokens": 9, **CLAUDE}

    async def stream_async():
        async with (
            getattr(anthropic, f"Async{name}")(**options) as client,
            client.messages.stream(**fields) as stream,
        ):
            return await stream.get_final_text()

    with getattr(anthropic, name)(**options) as client:
        assert client.messages.with_raw_response.create(**fields).parse().content[0].text
        with client.messages.stream(**fields) as stream:
            assert stream.get_final_text() == "Fake reply 2."
        assert client.messages.count_tokens(**CLAUDE).input_tokens > 0
    assert asyncio.run(stream_async()) == "Fake reply 3."
    assert seen(capture) == [("claude-x", "Rules.\nHi")] * 3


def test_azure(capture, url):
    with openai.AzureOpenAI(azure_endpoint=url, api_version="v", api_key="k") as client:
        chat = client.chat.completions.parse(model="prod", messages=ASK, response_format=Trip)
        response = client.responses.parse(model="prod", input="Hi", text_format=Trip)
        counted = client.responses.input_tokens.count(model="prod", input="Hi")
    assert chat.choices[0].message.parsed.seats == response.output_parsed.seats == 5
    assert counted.object == "response.input_tokens"
    assert seen(capture) == [("prod", "Hi")] * 2


def test_azure_needs_no_key(url, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", url)
    with Capture(Mode.FAKE), openai.AzureOpenAI(api_version="v") as client:
        assert client.chat.completions.create(model="prod", messages=ASK).choices


@pytest.fixture
def genai():
    return pytest.importorskip("google.genai")


@pytest.fixture(params=["gemini", "vertex"])
def gemini(request, genai, url):
    from google.oauth2.credentials import Credentials

    vertex = {"vertexai": True, "project": "p", "location": "l", "credentials": Credentials("t")}
    options = vertex if request.param == "vertex" else {"api_key": "k"}
    with genai.Client(http_options={"base_url": url}, **options) as client:
        yield client


def test_gemini(capture, gemini):
    fields = {"model": "gemini-x", "contents": "Hi"}

    async def stream_async():
        async with gemini.aio as client:
            return [c.text async for c in await client.models.generate_content_stream(**fields)]

    assert gemini.models.generate_content(**fields).text == "Fake reply 1."
    assert [c.text for c in gemini.models.generate_content_stream(**fields)] == ["Fake reply 2."]
    assert gemini.models.count_tokens(**fields).total_tokens > 0
    assert asyncio.run(stream_async()) == ["Fake reply 3."]
    assert seen(capture) == [("gemini-x", "Hi")] * 3


def test_gemini_output_formats(gemini):
    def text(**config):
        config = {"response_mime_type": "application/json"} | config
        return gemini.models.generate_content(model="gemini-x", contents="Hi", config=config).text

    assert Port.model_validate_json(text(response_schema=Port))
    assert Trip.model_validate_json(text(response_json_schema=Trip.model_json_schema()))
    assert text() == "{}"
    choice = {"type": "STRING", "enum": ["yes", "no"]}
    assert text(response_mime_type="text/x.enum", response_schema=choice) == "yes"


def test_keys_inside_tools_are_not_recorded(genai, url, tmp_path):
    server = {"type": "mcp", "server_label": "a", "headers": {"x-key": "hush"}}
    server["server_url"] = "https://me:hush@example.invalid/mcp?key=hush"
    secrets = [{"domain": "example.invalid", "name": "KEY", "value": "hush"}]
    policy = {"type": "allowlist", "allowed_domains": [], "domain_secrets": secrets}
    shell = {"type": "shell", "environment": {"type": "container_auto", "network_policy": policy}}
    update = {"type": "configuration_update", "tools": {"add": [server]}}
    transport = {"url": "https://example.invalid/", "headers": {"x-key": "hush"}}
    google_tools = [
        {"mcp_servers": [{"name": "a", "streamable_http_transport": transport}]},
        {"google_maps": {"auth_config": {"api_key": "hush"}}},
    ]
    with (
        record(tmp_path / "trace", content=True),
        openai.OpenAI(base_url=url) as client,
        genai.Client(api_key="k", http_options={"base_url": url}) as google,
    ):
        client.responses.create(model="m", tools=[server, shell], input=[*ASK, update])
        google.models.generate_content(model="m", contents="Hi", config={"tools": google_tools})
    trace = (tmp_path / "trace").read_text()
    assert (trace.count("\n"), trace.count("hush")) == (2, 0)


@pytest.fixture
def bedrock(url):
    keys = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
    return boto3.Session().client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)


def test_converse_counts_tokens_and_fits_a_schema(bedrock):
    assert bedrock.count_tokens(modelId="m", input={"converse": CONVERSE})["inputTokens"] > 0
    structure = {"jsonSchema": {"schema": json.dumps(Trip.model_json_schema())}}
    config = {"textFormat": {"type": "json_schema", "structure": structure}}
    reply = bedrock.converse(modelId="m", outputConfig=config, **CONVERSE)
    assert Trip.model_validate_json(reply["output"]["message"]["content"][0]["text"])


def test_invoke_model_speaks_each_models_own_format(capture, bedrock):
    def invoke(model, body):
        fields = {"modelId": model, "body": json.dumps(body)}
        chunks = bedrock.invoke_model_with_response_stream(**fields)["body"]
        events = [json.loads(chunk["chunk"]["bytes"]) for chunk in chunks]
        return json.load(bedrock.invoke_model(**fields)["body"]), events

    capture.provider = FakeProvider([Reply("Yes.")] * 4)
    tools = {"tools": [{"toolSpec": {"name": "wind", "inputSchema": {"json": {}}}}]}
    plain, events = invoke("amazon.nova-pro-v1:0", CONVERSE | {"toolConfig": tools})
    assert plain["output"]["message"]["content"] == [events[1]["contentBlockDelta"]["delta"]]
    assert "wind" in capture.requests[0].prompt.text
    plain, events = invoke("openai.gpt-oss-20b-1:0", {"messages": ASK})
    assert plain["choices"][0]["message"] == events[0]["choices"][0]["delta"]
    assert events[-1]["choices"][0]["finish_reason"] == "stop"


def test_invoke_model_takes_a_file(capture, bedrock):
    body = io.BytesIO(json.dumps({"system": "Rules.", "messages": ASK}).encode())
    bedrock.invoke_model(modelId="claude-x", body=body)
    assert seen(capture) == [("claude-x", "Rules.\nHi")]
