"""The examples of the release's README and docs, with the functions that they leave out."""

import contextlib
import os
from unittest import mock

import anthropic
import pytest
from hypothesis import strategies as st

from pytest_prefixguard import Reply


def make_agent():
    client, history = anthropic.Anthropic(), []
    tools = [{"name": "search", "input_schema": {"type": "object"}}]
    head = {"model": "m", "max_tokens": 9, "cache_control": {"type": "ephemeral"}}
    head["system"] = "Be brief. " * 2000

    def send(content):
        history.append({"role": "user", "content": content})
        reply = client.messages.create(**head, tools=tools, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason == "tool_use":
            send([{"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "None."}])

    return send


def build_request(question="Hello."):
    return {"system": "Be brief.", "messages": [{"role": "user", "content": question}]}


@pytest.fixture
def agent(prefixguard):
    prefixguard.observe(build_request())
    return mock.Mock(send=lambda text: "Done.")


def test_history(prefixguard):
    conversation = prefixguard.assert_append_only(make_agent, call=["search"])
    assert conversation.hit_rate > 0.9


replies = [Reply(calls=[("refund", {"order": "7"})], reasoning="It is late."), "Refunded."]


@contextlib.contextmanager
def other_tenant():
    with mock.patch.dict(os.environ, TENANT="b"):
        yield


def test_tenants_share_a_prefix(prefixguard):
    prefixguard.assert_stable(build_request, extra_mutations=[other_tenant, "midnight"])


@pytest.mark.prefixguard
def test_refund_flow(agent):
    assert agent.send("Refund order 7") == "Done."


def test_prefix(prefixguard):
    prefixguard.assert_stable(build_request, max_tokens=8000)


def test_any_question(prefixguard):
    prefixguard.assert_stable(build_request, inputs=st.text())


def test_replies(prefixguard):
    prefixguard.assert_append_only(make_agent, 2, replies=replies)
