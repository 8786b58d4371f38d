import gc
import json
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest

from pytest_prefixguard import record

URL = "http://127.0.0.1/v1/messages"


def client_of(respond):
    return httpx2.Client(transport=httpx2.MockTransport(lambda _: respond()))


@pytest.fixture
def create(reply):
    http_client = client_of(lambda: httpx2.Response(200, json=reply(7)))
    return anthropic.Anthropic(api_key="sk-private", http_client=http_client).messages.create


@pytest.mark.parametrize("content", [False, True])
def test_a_trace_explains_a_break_and_keeps_secrets(report, tmp_path, body, create, content):
    path = tmp_path / "trace.jsonl"
    with record(path, content=content):
        for turn in range(3):
            create(**body(turn, turn > 1))
    create(**body(3))
    requests = report("analyze", path)["requests"]
    assert [r["cause"] for r in requests][::2] == ["first-request", "system-changed"]
    assert [r["cache_read_tokens"] for r in requests] == [7, 7, 7]
    assert ("house rules" in path.read_text()) == ("Question" in path.read_text()) == content
    assert "sk-private" not in path.read_text()
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_a_stream_keeps_streaming(report, tmp_path, body, reply):
    sent = []

    def chunks():
        for event in ({"type": "message_start", "message": reply(9)}, {"type": "message_stop"}):
            sent.append(event)
            yield f"data: {json.dumps(event)}\n\n".encode()

    client = client_of(lambda: httpx2.Response(200, content=chunks()))
    with record(tmp_path / "trace"), client.stream("POST", URL, json=body(0)) as response:
        assert [len(sent) for _ in response.iter_bytes()] == [1, 2]
    assert report("analyze", "trace")["summary"]["cache_read_tokens"] == 9


def test_threads_and_processes_share_a_file_without_pytest(report, tmp_path, body, create):
    script = f"""
import sys, httpx2
from pytest_prefixguard import record
client = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json={{}})))
with record("trace", content=True):
    for _ in range(40):
        client.post({URL!r}, json={body(9)!r})
assert "pytest" not in sys.modules
"""
    children = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    with record("trace"), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: create(**body(turn)), range(20)))
    assert [child.wait() for child in children] == [0, 0]
    assert report("analyze", "trace")["summary"]["requests"] == 100


def test_a_file_that_cannot_be_written_leaves_the_call_alone(tmp_path, body, create, caplog):
    with record(tmp_path / "missing" / "trace"):
        assert create(**body(0)).usage.cache_read_input_tokens == 7
    assert caplog.text.count("cannot record") == 1


@pytest.mark.parametrize("text", ["notes without a line break", '{"version":1}\n', "\n"])
@pytest.mark.posix
def test_a_file_that_is_not_a_trace_is_left_alone(tmp_path, body, create, caplog, text):
    (path := tmp_path / "notes").write_text(text)
    path.chmod(0o644)
    with record(path):
        create(**body(0))
    assert (path.read_text(), path.stat().st_mode & 0o777) == (text, 0o644)
    assert caplog.text.count("is not a trace") == 1


def test_a_trace_that_a_crash_cut_short_is_continued(tmp_path, body, create):
    (path := tmp_path / "trace").write_text('{"version":1,"rec')
    for turn in range(2):
        with record(path):
            create(**body(turn))
    assert [json.loads(line)["status"] for line in path.read_text().splitlines()[1:]] == [200, 200]


def test_finished_requests_hold_no_memory(tmp_path):
    def send(number):
        text = f"{number}" + "x" * 50_000
        call = {"type": "tool_use", "id": "call", "name": "write", "input": {"text": text}}
        tools = [{"name": "write", "description": text, "input_schema": {}}]
        messages = [{"role": "assistant", "content": [call]}]
        client.post(URL, json={"model": "claude", "tools": tools, "messages": messages})

    client = client_of(lambda: httpx2.Response(200, content=iter([b"y" * 50_000])))
    with record(tmp_path / "trace"):
        send(0)
        tracemalloc.start()
        try:
            for number in range(1, 40):
                send(number)
            gc.collect()
            kept, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert kept < 200_000
    assert len((tmp_path / "trace").read_text().splitlines()) == 40


@pytest.mark.posix
def test_a_fork_does_not_write_its_parents_request(tmp_path, body):
    script = f"""
import os, httpx2
from pytest_prefixguard import record
transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=iter([b"{{}}"])))
client = httpx2.Client(transport=transport)
with record({str(tmp_path / "trace")!r}), client.stream("POST", {URL!r}, json={body(0)!r}) as r:
    if os.fork():
        os.wait()
    r.read()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len((tmp_path / "trace").read_text().splitlines()) == 1
