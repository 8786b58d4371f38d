"""Scripted errors, early stops and headers, as the real SDKs read them, plain and streamed."""

import asyncio
import time
from time import sleep

import anthropic
import anyio
import boto3
import botocore.config
import botocore.exceptions
import httpx
import openai
import pytest
from google import genai

from pytest_prefixguard import Reply
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import FakeProvider

URL = "http://127.0.0.1"
ASK = [{"role": "user", "content": "Hi"}]


def claude(stream, retries):
    client = anthropic.Anthropic(base_url=URL, max_retries=retries)
    fields = {"model": "claude-x", "max_tokens": 9, "messages": ASK}
    if not stream:
        return client.messages.create(**fields).stop_reason
    with client.messages.stream(**fields) as events:
        return events.get_final_message().stop_reason


def chat(stream, retries):
    client = openai.OpenAI(base_url=f"{URL}/v1", max_retries=retries)
    answer = client.chat.completions.create(model="gpt-5", messages=ASK, stream=stream)
    return (list(answer)[-1] if stream else answer).choices[0].finish_reason


def responses(stream, retries):
    async def ask():
        async with openai.AsyncOpenAI(base_url=f"{URL}/v1", max_retries=retries) as client:
            answer = await client.responses.create(model="gpt-5", input="Hi", stream=stream)
            return [event async for event in answer][-1].response if stream else answer

    response = asyncio.run(ask())
    return response.incomplete_details.reason if response.incomplete_details else response.status


def gemini(stream, retries):
    options = {"base_url": URL, "retry_options": {"attempts": retries + 1, "initial_delay": 30}}
    with genai.Client(http_options=options) as client:
        ask = client.models.generate_content_stream if stream else client.models.generate_content
        answer = ask(model="gemini-2.5-flash", contents="Hi")
        return (list(answer)[-1] if stream else answer).candidates[0].finish_reason.value


def converse(stream, retries):
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    config = botocore.config.Config("us-east-1", retries={"max_attempts": retries})
    client = boto3.client("bedrock-runtime", endpoint_url=URL, config=config, **keys)
    fields = {"modelId": "claude-x", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    if not stream:
        return client.converse(**fields)["stopReason"]
    events = client.converse_stream(**fields)["stream"]
    return next(event["messageStop"]["stopReason"] for event in events if "messageStop" in event)


# Each API's error for status 429, and its words for a whole reply, a cut one and a refusal.
APIS = {
    claude: (anthropic.RateLimitError, "end_turn", "max_tokens", "refusal"),
    chat: (openai.RateLimitError, "stop", "length", "content_filter"),
    responses: (openai.RateLimitError, "completed", "max_output_tokens", "content_filter"),
    gemini: (genai.errors.ClientError, "STOP", "MAX_TOKENS", "SAFETY"),
    converse: (botocore.exceptions.ClientError, "end_turn", "max_tokens", "content_filtered"),
}
each_api = pytest.mark.parametrize("ask", APIS)
plain_and_streamed = pytest.mark.parametrize("stream", [False, True])


def scripted(*replies):
    return Capture(Mode.FAKE, provider=FakeProvider(replies))


@each_api
@plain_and_streamed
def test_errors_and_early_stops(ask, stream):
    error, *reasons = APIS[ask]
    stops = Reply(stop="max_tokens"), Reply(stop="refusal")
    with scripted(Reply("Slow down.", status=429), None, *stops):
        with pytest.raises(error, match="Slow down"):
            ask(stream, retries=0)
        assert [ask(stream, retries=0) for _ in reasons] == reasons


@each_api
@plain_and_streamed
def test_a_retry_does_not_wait(ask, stream):
    started = time.monotonic()
    with scripted(*[Reply(status=503, headers={"Retry-After": "30"})] * 6) as capture:
        assert ask(stream, retries=6) == APIS[ask][1]
    assert len(capture.requests) == 7
    assert time.monotonic() - started < 10


@pytest.mark.parametrize("status", [200, 529])
def test_headers_reach_the_client(status):

    with scripted(Reply(status=status, headers={"X-Left": "0"})):
        answer = httpx.post(f"{URL}/v1/messages", json={"model": "claude-x", "messages": ASK})
    assert (answer.status_code, answer.headers["x-left"]) == (status, "0")


def test_an_agents_own_back_off_does_not_wait():

    started = time.monotonic()
    with scripted(Reply(status=529)):
        httpx.post(f"{URL}/v1/messages", json={"model": "claude-x", "messages": ASK})
        time.sleep(20)
        sleep(20)
        asyncio.run(asyncio.sleep(delay=20))
        asyncio.run(anyio.sleep(20))
        imported_meanwhile = time.sleep
    assert (ended := time.monotonic()) - started < 10
    imported_meanwhile(0.1)
    assert time.monotonic() - ended > 0.09
