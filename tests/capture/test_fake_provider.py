"""The real SDKs accept the fake provider's replies, also when they validate them strictly."""

import asyncio
import datetime
from typing import Literal

import anthropic
import httpx
import openai
import pydantic
import pytest

from pytest_prefixguard.capture import Capture, Mode

CLIENT = {
    "api_key": "sk-secret",
    "base_url": "http://127.0.0.1:9/v1",
    "max_retries": 0,
    "_strict_response_validation": True,
}
QUESTION = [{"role": "user", "content": "Hello"}]
CLAUDE = {"model": "claude-x", "max_tokens": 9, "system": "Rules.", "messages": QUESTION}


@pytest.fixture
def capture():
    with Capture(Mode.FAKE) as capture:
        yield capture


def test_anthropic(capture):
    with anthropic.Anthropic(**CLIENT) as client:
        first = client.messages.create(**CLAUDE)
        second = client.beta.messages.create(**CLAUDE)
        with client.messages.stream(**CLAUDE) as stream:
            streamed = stream.get_final_text()
    assert (first.id, second.id) == ("msg_fake_1", "msg_fake_2")
    assert (first.content[0].text, streamed) == ("Fake reply 1.", "Fake reply 3.")
    assert [request.prompt.text for request in capture.requests] == ["Rules.\nHello"] * 3


def test_openai_chat(capture):
    with openai.OpenAI(**CLIENT) as client:
        plain = client.chat.completions.create(model="gpt-x", messages=QUESTION)
        with client.chat.completions.stream(model="gpt-x", messages=QUESTION) as stream:
            streamed = stream.get_final_completion()
    assert plain.choices[0].message.content == "Fake reply 1."
    assert streamed.choices[0].message.content == "Fake reply 2."


def test_openai_responses(capture):
    with openai.OpenAI(**CLIENT) as client:
        plain = client.responses.create(model="gpt-x", input="Hello")
        with client.responses.stream(model="gpt-x", input="Hi", previous_response_id=plain.id) as s:
            streamed = s.get_final_response()
    assert (plain.output_text, streamed.output_text) == ("Fake reply 1.", "Fake reply 2.")
    assert capture.requests[1].continues == plain.id


class Leg(pydantic.BaseModel):
    day: datetime.date
    then: "Leg | None"


class Trip(pydantic.BaseModel):
    title: str
    pace: Literal["slow", "brisk"]
    seats: int = pydantic.Field(gt=0, le=9)
    paid: bool
    legs: list[Leg] = pydantic.Field(min_length=1)


def test_structured_outputs_parse(capture):
    with anthropic.Anthropic(**CLIENT) as claude, openai.OpenAI(**CLIENT) as gpt:
        chat = gpt.chat.completions.parse(model="m", messages=QUESTION, response_format=Trip)
        trips = [
            chat.choices[0].message.parsed,
            gpt.responses.parse(model="m", input="Hi", text_format=Trip).output_parsed,
            claude.messages.parse(**CLAUDE, output_format=Trip).parsed_output,
        ]
        json_mode = {"type": "json_object"}
        free = gpt.chat.completions.create(model="m", messages=QUESTION, response_format=json_mode)
    assert [trip.title for trip in trips] == [f"Fake reply {number}." for number in (1, 2, 3)]
    assert free.choices[0].message.content == "{}"


def test_async_clients(capture):
    async def talk():
        async with anthropic.AsyncAnthropic(**CLIENT) as a, openai.AsyncOpenAI(**CLIENT) as o:
            message = await a.messages.create(**CLAUDE)
            chunks = await o.chat.completions.create(model="m", messages=QUESTION, stream=True)
            return message.content[0].text, [c.choices[0].delta.content async for c in chunks]

    assert asyncio.run(talk()) == ("Fake reply 1.", ["Fake reply 2.", None])


def test_reply_objects_replay_as_the_text_they_hold(capture):
    with anthropic.Anthropic(**CLIENT) as client:
        reply = client.messages.create(**CLAUDE)
        for content in (reply.content, reply.content[0].text):
            history = [*QUESTION, {"role": "assistant", "content": content}, *QUESTION]
            client.messages.create(**CLAUDE | {"messages": history})
    assert capture.requests[1] == capture.requests[2]


def test_gemini_and_converse_over_plain_httpx(capture):
    with httpx.Client(base_url="http://127.0.0.1:9") as client:
        gemini = client.post("/v1/models/g:generateContent", json={"contents": "Hi"})
        stream = client.post("/v1/models/g:streamGenerateContent", json={"contents": "Hi"})
        converse = client.post("/model/c/converse", json={"messages": QUESTION})
        binary = client.post("/model/c/converse-stream", json={"messages": QUESTION})
    assert gemini.json()["candidates"][0]["finishReason"] == "STOP"
    assert stream.text.startswith("data: {")
    assert converse.json()["output"]["message"]["content"] == [{"text": "Fake reply 3."}]
    assert binary.headers["content-type"] == "application/vnd.amazon.eventstream"


def test_another_endpoint_gets_an_error_that_says_why(capture):
    with (
        openai.OpenAI(**CLIENT) as client,
        pytest.raises(openai.BadRequestError, match=r"prefixguard: .* kept off the network"),
    ):
        client.embeddings.create(model="e", input="Hello")
    assert (capture.requests, capture.others) == ([], ["POST 127.0.0.1"])


def test_no_key_is_kept(capture):
    with anthropic.Anthropic(**CLIENT) as client:
        client.messages.create(**CLAUDE, extra_query={"key": "sk-secret"})
    httpx.get("http://user:sk-secret@127.0.0.1:9/bot/sk-secret?key=sk-secret")
    [request] = capture.requests
    assert "sk-secret" not in f"{vars(capture)} {vars(request)} {request.prompt.blocks}"
