"""requests, botocore and aiohttp, in each mode and beside each kind of mock."""

import asyncio
import decimal
import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import boto3
import pytest
import requests
import vcr
from botocore.stub import Stubber

from pytest_prefixguard import Reply
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import FakeProvider

BODY = {
    "system": [{"text": "Be brief."}],
    "messages": [{"role": "user", "content": [{"text": "Hi"}]}],
}
OWN = {
    "output": {"message": {"role": "assistant", "content": [{"text": "Mine."}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
    "metrics": {"latencyMs": 1},
}
PATH = "/model/claude/converse"


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.server.hits += 1
            body = json.dumps(OWN).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hits, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def bedrock(url):
    keys = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
    return boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)


def by_requests(url):
    return requests.post(url + PATH, json=BODY, timeout=5).json()


def by_botocore(url):
    return bedrock(url).converse(modelId="claude", **BODY)


def by_aiohttp(url):
    async def post():
        async with aiohttp.ClientSession(url) as session, session.post(PATH, json=BODY) as reply:
            return await reply.json()

    return asyncio.run(post())


def by_aiohttp_below_its_verbs(url):
    async def post():
        async with aiohttp.ClientSession() as session:
            return await (await session._request("POST", url + PATH, json=BODY)).json()

    return asyncio.run(post())


def in_a_thread(url):
    replies = []
    thread = threading.Thread(target=lambda: replies.append(by_requests(url)))
    thread.start()
    thread.join()
    return replies[0]


def said(reply):
    return reply["output"]["message"]["content"][0]["text"]


STACKS = [by_requests, by_botocore, by_aiohttp]


@pytest.mark.parametrize("send", [*STACKS, by_aiohttp_below_its_verbs, in_a_thread])
@pytest.mark.parametrize(
    ("mode", "text", "hits"),
    [
        (Mode.OBSERVE, "Mine.", 1),
        (Mode.OFFLINE, "Fake reply 1.", 0),
        (Mode.FAKE, "Fake reply 1.", 0),
    ],
)
def test_who_answers(server, send, mode, text, hits):
    with Capture(mode) as capture:
        assert said(send(server.url)) == text
    assert server.hits == hits
    assert [request.prompt.text for request in capture.requests] == ["Be brief.\nHi"]
    assert said(send(server.url)) == "Mine."


@pytest.mark.parametrize("send", STACKS)
@pytest.mark.parametrize("mode", [Mode.OBSERVE, Mode.OFFLINE])
@pytest.mark.parametrize("cassette_first", [True, False])
def test_a_cassette_keeps_answering(server, tmp_path, send, mode, cassette_first):
    path = str(tmp_path / "cassette.yaml")
    with vcr.use_cassette(path):
        send(server.url)
    contexts = [vcr.use_cassette(path, record_mode="none"), capture := Capture(mode)]
    outer, inner = contexts if cassette_first else contexts[::-1]
    with outer, inner:
        assert said(send(server.url)) == "Mine."
    assert (server.hits, len(capture.requests)) == (1, 1)


def test_an_open_connection_is_not_used(server):
    with requests.Session() as session:
        session.post(server.url + PATH, json=BODY)
        with Capture(Mode.OFFLINE):
            assert said(session.post(server.url + PATH, json=BODY).json()) == "Fake reply 1."
    assert server.hits == 1


def test_the_stubber_is_seen(server):
    client = bedrock(server.url)
    with Stubber(client) as stubber, Capture() as capture:
        stubber.add_response("converse", OWN)
        client.converse(modelId="claude", **BODY)
    assert [request.prompt.text for request in capture.requests] == ["Be brief.\nHi"]


def test_bedrock_streams(server):
    reply = Reply("Looking.", [("search", {"query": "x"})], reasoning="Hm.")
    client = bedrock(server.url)
    with Capture(Mode.FAKE, provider=FakeProvider([reply, reply])):
        events = list(client.converse_stream(modelId="claude", **BODY)["stream"])
        body = json.dumps({"messages": [{"role": "user", "content": "Hi"}]})
        chunks = client.invoke_model_with_response_stream(modelId="claude", body=body)["body"]
        native = [json.loads(chunk["chunk"]["bytes"]) for chunk in chunks]
    deltas = [
        event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event
    ]
    assert {"text": "Looking."} in deltas
    assert {"toolUse": {"input": '{"query":"x"}'}} in deltas
    assert events[-2] == {"messageStop": {"stopReason": "tool_use"}}
    assert native[-2]["delta"]["stop_reason"] == "tool_use"


@pytest.mark.parametrize("mode", [Mode.OBSERVE, Mode.FAKE])
def test_aiohttp_serialises_a_body_in_its_own_way(server, mode):
    async def post():
        dumps = functools.partial(json.dumps, default=str)
        body = BODY | {"requestMetadata": {"price": decimal.Decimal(1)}}
        async with aiohttp.ClientSession(server.url, json_serialize=dumps) as session:
            for given in ({"json": body}, {"data": aiohttp.JsonPayload(BODY)}):
                async with session.post(PATH, **given) as reply:
                    assert said(await reply.json())

    with Capture(mode) as capture:
        asyncio.run(post())
    assert [request.prompt.text for request in capture.requests] == ["Be brief.\nHi"] * 2


@pytest.mark.parametrize("verb", ["head", "options"])
def test_every_verb_of_aiohttp_is_stopped(server, verb):
    async def send():
        async with aiohttp.ClientSession(server.url) as session, getattr(session, verb)("/") as r:
            return r.status

    with Capture(Mode.FAKE):
        assert asyncio.run(send()) == 400


def test_a_body_in_a_file_is_seen_and_still_arrives(server, tmp_path):
    (path := tmp_path / "body.json").write_text(json.dumps(BODY))
    with Capture() as capture, path.open("rb") as file:
        assert said(requests.post(server.url + PATH, data=file, timeout=5).json()) == "Mine."
    assert len(capture.requests) == 1


def test_a_botocore_stream_is_copied_as_it_is_read(server):
    answers = []
    body = json.dumps({"messages": [{"role": "user", "content": "Hi"}]})
    with Capture(listener=lambda _: answers.append):
        stream = bedrock(server.url).invoke_model(modelId="claude", body=body)["body"]
        assert not answers
        read = b"".join(stream.iter_chunks(9))
        assert [answer[:3] for answer in answers] == [(200, "application/json", read)]
