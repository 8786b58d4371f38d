# ruff: noqa: E501
import shutil
from pathlib import Path

import pytest

MARKED = """
    import time
    from datetime import datetime

    import anthropic, httpx2, pytest
    from loops import SYSTEM, Claude

    REPLY = {"id": "m", "role": "assistant", "model": "m", "stop_reason": "end_turn", "type": "message",
             "content": [{"type": "text", "text": "OK."}], "usage": {"input_tokens": 1, "output_tokens": 1}}
    pytestmark = pytest.mark.prefixguard

    class Mocked(Claude):
        statuses = ()
        def __init__(self):
            super().__init__()
            statuses = iter(self.statuses)
            def answer(request):
                return httpx2.Response(next(statuses, 200), json=REPLY, headers={"retry-after-ms": "1"})
            mock = httpx2.Client(transport=httpx2.MockTransport(answer))
            self.client = anthropic.Anthropic(api_key="key", http_client=mock)

    def talk(agent, *texts):
        assert [agent(text) for text in texts] == ["OK."] * len(texts)

    def test_stable():
        talk(Mocked(), "a", "b", "c")

    def test_retried():
        talk(type("Flaky", (Mocked,), {"statuses": (200, 529, 500)})(), "a", "b", "c")

    def test_two_conversations_that_begin_alike():
        first, second = Mocked(), Mocked()
        for agent, text in [(first, "Hi"), (second, "Hi"), (second, "b"), (first, "a"), (second, "c")]:
            talk(agent, text)

    def test_unrelated_histories():
        for earlier in ("Where is my kettle?", "I was billed twice."):
            agent = Mocked()
            agent.history = [{"role": "user", "content": earlier}, {"role": "assistant", "content": "OK."}]
            talk(agent, f"About that: {len(earlier)}")

    def test_branches_from_one_history():
        agent = Mocked()
        talk(agent, "a")
        shared = list(agent.history)
        for text in ("b", "c"):
            agent.history = list(shared)
            talk(agent, text)

    def test_a_title_call():
        agent, titler = Mocked(), Mocked()
        titler.system = lambda: "Name this chat."
        for text in ("a", "b"):
            talk(agent, text)
            titler.history = list(agent.history)
            talk(titler, "A title, please.")

    class Window(Mocked):
        def between_turns(self):
            self.history = self.history[-4:]

    def test_window():
        talk(Window(), "one", "two", "three", "four")

    @pytest.mark.prefixguard(allow={"history-rewritten": "a short memory is the point"})
    def test_window_allowed():
        talk(Window(), "one", "two", "three", "four")

    def test_context_not_stored():
        agent = Mocked()
        agent.messages = lambda: [*agent.history[:-1], {"role": "user", "content": agent.history[-1]["content"] + " (at the quay)"}]
        talk(agent, "Where am I?", "And now?")

    def test_counter():
        agent = Mocked()
        agent.system = lambda: f"Turn {agent.turn}. {SYSTEM}"
        talk(agent, "a", "b")

    @pytest.mark.prefixguard(fake=True, replies=["Scripted."])
    def test_fake():
        agent = Claude()
        assert [agent("a"), agent("b")] == ["Scripted.", "Fake reply 2."]

    @pytest.mark.prefixguard(stable_across="turns")
    def test_snapshot():
        agent, started = Mocked(), time.time()
        agent.system = lambda: f"{SYSTEM} Since {started}."
        talk(agent, "a", "b")

    @pytest.mark.prefixguard(stable_across="turns")
    def test_no_snapshot():
        agent = Mocked()
        agent.system = lambda: f"{SYSTEM} It is {datetime.now():%H} o'clock."
        talk(agent, "a", "b")
"""

OTHER_WAYS = """
    import asyncio

    import anthropic, pytest
    from hypothesis import strategies as st
    from loops import SYSTEM, Claude

    def request(system, question):
        return {"model": "claude", "system": system, "messages": [{"role": "user", "content": f"Q: {question}"}]}

    def test_inputs_in_the_question(prefixguard):
        prefixguard.assert_stable(lambda text: request(SYSTEM, text), inputs=st.text())

    def test_inputs_in_the_system(prefixguard):
        prefixguard.assert_stable(lambda n: request("Big." if n >= 1000 else "Small.", n), inputs=st.integers())

    def test_inputs_that_raise(prefixguard):
        prefixguard.assert_stable(lambda n: request(["a", "a"][n], n), inputs=st.integers(0, 9))

    def test_inputs_must_be_a_strategy(prefixguard):
        prefixguard.assert_stable(str, inputs=["a"])

    async def make_streaming_agent(window=None):
        client, history = anthropic.AsyncAnthropic(), []

        async def send(text):
            history.append({"role": "user", "content": text})
            fields = {"model": "claude", "max_tokens": 9, "system": SYSTEM, "cache_control": {"type": "ephemeral"}}
            async with client.messages.stream(messages=history[window:], **fields) as stream:
                async for piece in stream.text_stream:
                    yield piece
                history.append({"role": "assistant", "content": await stream.get_final_text()})

        return send

    def test_async_agent(prefixguard):
        assert len(prefixguard.assert_append_only(make_streaming_agent, 4).requests) == 4

    @pytest.mark.asyncio
    async def test_async_twin(prefixguard):
        await prefixguard.assert_append_only_async(make_streaming_agent, 4, explore=3)

    @pytest.mark.asyncio
    async def test_async_twin_with_a_window(prefixguard):
        await prefixguard.assert_append_only_async(lambda: make_streaming_agent(-3), 4)

    @pytest.mark.asyncio
    async def test_a_sync_agent_with_its_own_loop(prefixguard):
        def make_agent():
            agent = Claude()
            return lambda text: asyncio.run(asyncio.to_thread(agent, text))
        await prefixguard.assert_append_only_async(make_agent, 3)

    @pytest.mark.asyncio
    async def test_a_sync_agent_with_a_database(prefixguard):
        def make_agent():
            import sqlite3
            agent, database = Claude(), sqlite3.connect(":memory:")
            yield lambda text: agent(database.execute("select ?", [text]).fetchone()[0])
            database.close()
        await prefixguard.assert_append_only_async(make_agent, 3)

    def test_two_checks_and_their_results(prefixguard):
        made = []
        def make_agent():
            made.append(Claude())
            return made[-1]
        conversation = prefixguard.assert_append_only(make_agent, call=["wind"])
        assert conversation.hit_rate > 0.9
        assert conversation.tokens_per_turn == sorted(conversation.tokens_per_turn)
        prefixguard.assert_stable(lambda: SYSTEM)
        assert (len(made), made[0].turn) == (1, 30)

    def test_one_turn(prefixguard):
        prefixguard.assert_append_only(Claude, turns=1)

    def test_no_send(prefixguard):
        prefixguard.assert_append_only(lambda: None)

    def test_a_script_that_raises(prefixguard):
        prefixguard.assert_append_only(Claude, replies=lambda request: 1 / 0)
"""


@pytest.fixture(autouse=True)
def loops(pytester):
    shutil.copy(Path(__file__).with_name("loops.py"), pytester.path)


def test_a_marked_tests_requests_must_be_append_only(guarded):
    run = guarded(MARKED)
    run.assert_failed_only(
        "test_window", "test_context_not_stored", "test_counter", "test_no_snapshot"
    )
    assert "request 4 of 4 (history-rewritten: sliding-window)" in run.failures["test_window"]
    assert "unpersisted-context" in run.failures["test_context_not_stored"]
    assert "(system-changed" in run.failures["test_counter"]
    assert run.mutations("test_no_snapshot") == ["clock"]
    assert "datetime.now()" in run.row("test_no_snapshot", "origin")


def test_inputs_async_agents_and_wrong_calls(guarded, pytester):
    run = guarded(OTHER_WAYS, plugins=["asyncio"])
    causes = {
        "test_inputs_in_the_system": "changes with the input",
        "test_inputs_that_raise": "IndexError",
        "test_inputs_must_be_a_strategy": "inputs takes a Hypothesis strategy",
        "test_async_twin_with_a_window": "sliding-window",
        "test_one_turn": "turns must be a whole number from 2",
        "test_no_send": "returned NoneType",
        "test_a_script_that_raises": "ZeroDivisionError",
    }
    run.assert_failed_only(*causes)
    assert [test for test, cause in causes.items() if cause not in run.failures[test]] == []
    assert run.row("test_inputs_in_the_system", "example") == "1000"
    assert run.row("test_inputs_that_raise", "example") == "2"
    assert not (pytester.path / ".hypothesis").exists()
