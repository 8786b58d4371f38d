"""`assert_shared`, snapshots, surveys and reported reads. A name says how its test must end."""

import asyncio
import json
import os
import socket

import httpx
import pytest

from pytest_prefixguard import PrefixChanged, PrefixUnchecked

_silent = socket.socket()
_silent.bind(("127.0.0.1", 0))
URL = f"http://127.0.0.1:{_silent.getsockname()[1]}"
RULES = "".join(f"Shelf {n} holds the maps of district {n % 7}.\n" for n in range(260))
TENANTS = ["Alder School", "Birch College", "Cedar Hall"]
MARK, POINT = {"cache_control": {"type": "ephemeral"}}, {"cachePoint": {"type": "default"}}


def claude(*system, messages=({"role": "user", "content": "Hello"},)):
    blocks = [{"type": "text", "text": text, **(MARK if mark else {})} for text, mark in system]
    return {"model": "claude-sonnet-4-6", "system": blocks, "messages": list(messages)}


def gemini(*parts):
    contents = [{"role": "user", "parts": [{"text": text} for text in parts]}]
    return {"model": "gemini-2.5-flash", "contents": contents}


def converse(*system):
    messages = [{"role": "user", "content": [{"text": "Hello"}]}]
    return {"modelId": "anthropic.claude-sonnet-4-6", "system": list(system), "messages": messages}


def responses(instructions, **more):
    return {"model": "gpt-5", "instructions": instructions, "input": "Hello", **more}


LAYOUTS = {
    "passes-behind-breakpoint": lambda who: claude((RULES, True), (f"Serve {who}.", True)),
    "fails-tenant-first": lambda who: claude((f"Serve {who}.", True), (RULES, True)),
    "fails-one-block": lambda who: claude((f"{RULES}Serve {who}.", True)),
    "fails-no-breakpoint": lambda who: claude((RULES, False), (f"Serve {who}.", False)),
    "passes-question-last": lambda who: gemini(RULES, f"Where is {who}?"),
    "fails-question-first": lambda who: gemini(f"Where is {who}?", RULES),
    "passes-behind-point": lambda who: converse({"text": RULES}, POINT, {"text": who}),
    "fails-ahead-of-point": lambda who: converse({"text": RULES}, {"text": who}, POINT),
    "passes-at-the-end": lambda who: responses(f"{RULES}Serve {who}."),
    "fails-in-the-middle": lambda who: responses(f"{RULES[:5000]}{who}{RULES[5000:]}"),
    "fails-own-key": lambda who: responses(RULES, prompt_cache_key=who),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_returned(prefixguard, name):
    prefixguard.assert_shared(LAYOUTS[name], TENANTS)


def test_passes_with_a_lower_share(prefixguard):
    prefixguard.assert_shared(LAYOUTS["fails-in-the-middle"], iter(TENANTS), at_least=0.4)


@pytest.mark.parametrize("name", list(LAYOUTS)[:2])
def test_sent(prefixguard, name):
    async def render(who):
        async with httpx.AsyncClient() as client:
            await client.post(f"{URL}/v1/messages", json=LAYOUTS[name](who))

    asyncio.run(prefixguard.assert_shared_async(render, TENANTS))


@pytest.mark.parametrize("arguments", [("ab",), (["a"],), (None,), (TENANTS, 0), (TENANTS, 90)])
def test_passes_by_refusing_bad_arguments(prefixguard, arguments):
    with pytest.raises(pytest.UsageError):
        prefixguard.assert_shared(responses, *arguments)


def test_passes_with_both_bodies(prefixguard):
    render = LAYOUTS["fails-tenant-first"]
    with pytest.raises(PrefixChanged, match="not-shared") as failure:
        prefixguard.assert_shared(render, TENANTS)
    assert list(failure.value.requests) == [render(who) for who in TENANTS[:2]]


def talk(client, system):
    history = []

    def send(text):
        history.append({"role": "user", "content": text})
        reply = client.post(f"{URL}/v1/messages", json=claude(*system, messages=history)).json()
        history.append({"role": "assistant", "content": reply["content"]})

    return send


@pytest.mark.parametrize("order", [1, -1], ids=["passes", "fails"])
def test_snapshot(prefixguard, order):
    def make_agent():
        return talk(httpx, [(RULES, True), (f"Worker {os.getpid()}", True)][::order])

    prefixguard.assert_append_only(make_agent, 3, stable_across="turns", max_input_tokens=10**6)


def answered(system, read):
    def answer(request):
        usage = {"input_tokens": 20, "cache_read_input_tokens": read, "output_tokens": 1}
        content = [
            {"type": "text", "text": f"Reply {len(json.loads(request.content)['messages'])}"}
        ]
        return httpx.Response(200, json={"type": "message", "content": content, "usage": usage})

    send = talk(httpx.Client(transport=httpx.MockTransport(answer)), system)
    for text in TENANTS:
        send(text)


@pytest.mark.prefixguard
@pytest.mark.parametrize("read", [2600, 0], ids=["passes", "fails"])
def test_reported_reads(read):
    answered([(RULES, False)], read)


@pytest.mark.parametrize("length", [200, None], ids=["passes", "fails"])
def test_surveyed(length):
    answered([(f"Worker {os.getpid()}. {RULES[:length]}", True)], 0)


def test_passes_by_refusing_an_unread_api(prefixguard):
    def make_agent():
        send = talk(httpx, [(RULES, True)])

        def send_twice(text):
            send(text)
            httpx.post(f"{URL}/api/generate", json={"model": "llama3", "prompt": text})

        return send_twice

    with pytest.raises(PrefixUnchecked):
        prefixguard.assert_append_only(make_agent, 3)
