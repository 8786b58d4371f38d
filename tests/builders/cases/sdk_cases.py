"""Requests sent through the real SDKs, by a render or by a marked test."""

import json
import subprocess
import threading
import uuid
from datetime import date, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import httpx2
import openai
import pytest

breaks, holds, refused = pytest.mark.breaks, pytest.mark.holds, pytest.mark.refused

RULES = "You handle refunds."
TOPICS = {"billing", "damage", "delay", "fraud", "returns", "sizes", "stock", "tax"}
REPLY = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-6",
    "content": [{"type": "text", "text": "Refunded."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1, "output_tokens": 1},
}
# The fake provider answers before this address is ever used.
NOWHERE = {"api_key": "test", "base_url": "http://127.0.0.1:9/v1", "max_retries": 0}


def ask(client, system=RULES, question="Refund order 7.", **extra):
    messages = [{"role": "user", "content": question}]
    return client.messages.create(
        model="claude-sonnet-4-6", max_tokens=50, system=system, messages=messages, **extra
    )


@pytest.fixture(scope="module")
def claude():
    with anthropic.Anthropic(**NOWHERE) as client:
        yield client


@pytest.fixture(scope="module")
def gpt():
    with openai.OpenAI(**NOWHERE) as client:
        yield client


@pytest.fixture
def mocked():
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=REPLY))
    return anthropic.Anthropic(**NOWHERE, http_client=httpx2.Client(transport=transport))


@pytest.fixture
def served():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(REPLY).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with anthropic.Anthropic(**NOWHERE | {"base_url": url}) as client:
            yield client
        server.shutdown()


@breaks("clock")
def test_anthropic_render_that_returns_the_reply(prefixguard, claude):
    prefixguard.assert_stable(lambda: ask(claude, f"It is {datetime.now():%H:%M}."))  # blamed


@breaks("clock")
def test_render_that_returns_the_replys_text(prefixguard, mocked):
    def render():
        system = f"It is {datetime.now():%H:%M}."  # blamed
        return ask(mocked, system).content[0].text

    prefixguard.assert_stable(render)


@breaks("repeat")
def test_openai_chat(prefixguard, gpt):
    def render():
        system = {"role": "developer", "content": f"Trace {uuid.uuid4()}"}  # blamed
        gpt.chat.completions.create(model="gpt-5.5", messages=[system])

    prefixguard.assert_stable(render)


@breaks("clock")
@pytest.mark.asyncio
async def test_async_openai_responses(prefixguard):
    async with openai.AsyncOpenAI(**NOWHERE) as client:

        async def render():
            rules = f"It is {datetime.now():%H:%M}."  # blamed
            await client.responses.create(model="gpt-5.5", instructions=rules, input="Hello")

        await prefixguard.assert_stable_async(render)


@breaks("clock")
def test_request_sent_from_a_thread(prefixguard, claude):
    def render():
        system = f"It is {datetime.now():%H:%M}."  # blamed
        thread = threading.Thread(target=ask, args=[claude, system])
        thread.start()
        thread.join()

    prefixguard.assert_stable(render)


@breaks("clock")
@pytest.mark.prefixguard
def test_marker_with_a_mock_transport(mocked):
    reply = ask(mocked, f"It is {datetime.now():%H:%M}.")  # blamed
    assert reply.content[0].text == "Refunded."


@breaks("git-dirty", exactly=True)
@pytest.mark.prefixguard
def test_marker_with_git_status(mocked):
    ask(mocked, f"Changes: {subprocess.getoutput('git status --short')}")  # blamed


@pytest.fixture
def stamped_rules():
    return f"It is {datetime.now():%H:%M}."  # blamed: test_marker_with_the_time_from_a_fixture


@breaks("clock")
@pytest.mark.prefixguard
def test_marker_with_the_time_from_a_fixture(mocked, stamped_rules):
    ask(mocked, stamped_rules)


@breaks("restart", cause="tools-changed")
@pytest.mark.prefixguard
def test_marker_with_tools_from_a_set(mocked):
    ask(mocked, tools=[{"name": name, "input_schema": {"type": "object"}} for name in TOPICS])


@breaks("clock")
@pytest.mark.prefixguard
def test_marker_with_a_volatile_second_request(mocked):
    ask(mocked, "Give this chat a title.")
    ask(mocked, f"It is {datetime.now():%H:%M}.")  # blamed


@breaks("clock")
@pytest.mark.prefixguard
def test_marker_with_a_loopback_server(served):
    ask(served, f"It is {datetime.now():%H:%M}.")  # blamed


@breaks("clock")
@pytest.mark.prefixguard
def test_marker_with_an_observed_prompt(prefixguard):
    prefixguard.observe(f"It is {datetime.now():%H:%M}.")  # blamed


@breaks("clock")
def test_observed_prompt_without_the_marker(prefixguard):
    prefixguard.observe({"system": f"It is {datetime.now():%H:%M}.", "tools": []})  # blamed


@refused("request")
@pytest.mark.prefixguard
def test_marker_on_a_test_that_sends_nothing():
    assert RULES.endswith(".")


@holds
def test_stable_render_through_anthropic(prefixguard, claude):
    def render():
        trace = {"x-trace": uuid.uuid4().hex}
        return ask(claude, question=f"It is {datetime.now()}.", extra_headers=trace)

    assert prefixguard.assert_stable(render).text == RULES


@holds
def test_stable_render_that_streams(prefixguard, gpt):
    def render():
        messages = [{"role": "system", "content": RULES}, {"role": "user", "content": "Hello"}]
        chunks = gpt.chat.completions.create(model="gpt-5.5", messages=messages, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    prefixguard.assert_stable(render)


@holds
def test_fake_replies_replayed_in_a_render(prefixguard, claude):
    def render():
        messages = [{"role": "user", "content": "Hello"}]
        for _ in range(2):
            reply = claude.messages.create(
                model="claude-sonnet-4-6", max_tokens=50, system=RULES, messages=messages
            )
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": f"About {reply.id}: go on."})

    prefixguard.assert_stable(render)


@holds
@pytest.mark.prefixguard
def test_marker_keeps_the_users_mock(mocked):
    assert ask(mocked, f"Today is {date.today()}.").content[0].text == "Refunded."


@holds
@pytest.mark.prefixguard
def test_marker_with_ids_in_the_question(mocked):
    ask(mocked, question=f"{uuid.uuid4()} at {datetime.now()}", metadata={"user_id": "u"})


@holds
@pytest.mark.prefixguard
def test_marker_with_a_title_call_of_its_own(mocked):
    ask(mocked)
    ask(mocked, "Give this chat a title.")
    ask(mocked)


@holds
@pytest.mark.prefixguard
def test_marker_on_a_test_that_checks_its_servers_reply(served):
    assert ask(served).content[0].text == "Refunded."


@holds
@pytest.mark.prefixguard
def test_marker_with_tmp_path_in_the_prompt(mocked, tmp_path):
    ask(mocked, f"Save receipts in {tmp_path}.")


@holds
@pytest.mark.prefixguard
def test_marker_with_requests_in_any_order(mocked):
    for topic in TOPICS:
        ask(mocked, f"You are the {topic} specialist.")


@holds
@pytest.mark.prefixguard
@pytest.mark.asyncio
async def test_marker_on_an_async_test():
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=REPLY))
    http_client = httpx2.AsyncClient(transport=transport)
    async with anthropic.AsyncAnthropic(**NOWHERE, http_client=http_client) as client:
        assert (await ask(client)).content[0].text == "Refunded."


@holds
@pytest.mark.prefixguard
def test_marker_with_a_stable_observed_request(prefixguard):
    turn = {"role": "user", "content": str(datetime.now())}
    prefixguard.observe({"model": "claude-sonnet-4-6", "system": RULES, "messages": [turn]})
