"""Who answers in each mode, and that capture comes and goes without a trace."""

import asyncio
import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpcore
import httpx
import httpx2
import pytest
import respx
import vcr

from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.routing import route

BODY = {"model": "m", "system": "Rules.", "messages": [{"role": "user", "content": "Hi"}]}
PATH = "/v1/messages"
both_stacks = pytest.mark.parametrize("stack", [httpx, httpx2], ids=["httpx", "httpx2"])
mock_modes = pytest.mark.parametrize(
    ("mode", "answerer"), [(Mode.OBSERVE, "mock"), (Mode.OFFLINE, "mock"), (Mode.FAKE, "fake")]
)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def setup(self):
            server.connections += 1
            super().setup()

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            server.paths.append(self.path)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserver")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.paths, server.connections = (
            f"http://127.0.0.1:{server.server_port}",
            [],
            0,
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def who(response):
    if "Fake reply" in response.text:
        return "fake"
    return "refused" if "prefixguard" in response.text else response.text


def body_for(url):
    return BODY if url.endswith(PATH) else {"item": 1}


def post(stack, url, transport=None, **content):
    with stack.Client(transport=transport, verify=False) as client:
        return who(client.post(url, **(content or {"json": body_for(url)})))


def post_async(stack, url, transport=None):
    async def send():
        async with stack.AsyncClient(transport=transport, verify=False) as client:
            return who(await client.post(url, json=body_for(url)))

    return asyncio.run(send())


def mock(stack):
    return stack.MockTransport(lambda request: stack.Response(200, text="mock"))


@both_stacks
@pytest.mark.parametrize("send", [post, post_async])
@pytest.mark.parametrize(
    ("mode", "path", "answerer"),
    [
        (Mode.OBSERVE, PATH, "server"),
        (Mode.OFFLINE, PATH, "fake"),
        (Mode.FAKE, PATH, "fake"),
        (Mode.OFFLINE, "/orders", "server"),
        (Mode.OFFLINE, "/v1/embeddings", "refused"),
        (Mode.OFFLINE, "/v1beta/interactions", "refused"),
        (Mode.OFFLINE, "/v1/publishers/mistralai/models/m:rawPredict", "refused"),
        (Mode.FAKE, "/orders", "refused"),
    ],
)
def test_loopback_server(server, stack, send, mode, path, answerer):
    with Capture(mode) as capture:
        assert send(stack, server.url + path) == answerer
    assert len(capture.requests) == (path == PATH)
    assert server.connections == (answerer == "server")


@both_stacks
def test_a_kept_alive_connection_carries_no_model_request(server, stack):
    with stack.Client(base_url=server.url) as client, Capture(Mode.OFFLINE):
        answers = [who(client.post(path, json=body_for(path))) for path in ("/a", PATH, "/b")]
    assert (answers, server.paths) == (["server", "fake", "server"], ["/a", "/b"])


@both_stacks
@mock_modes
@pytest.mark.parametrize("send", [post, post_async])
def test_mock_transport(server, stack, send, mode, answerer):
    with Capture(mode) as capture:
        assert send(stack, server.url + PATH, mock(stack)) == answerer
        assert send(stack, server.url + "/orders", mock(stack)) == "mock"
    assert [request.prompt.text for request in capture.requests] == ["Rules.\nHi"]


@mock_modes
def test_respx_started_before_or_after(server, mode, answerer):
    for capture_first in (True, False):
        capture, router = Capture(mode), respx.mock(assert_all_called=False)
        router.post(server.url + PATH).respond(text="mock")
        outer, inner = (capture, router) if capture_first else (router, capture)
        with outer, inner:
            assert post(httpx, server.url + PATH) == answerer
        assert len(capture.requests) == 1


@mock_modes
@pytest.mark.httpx_mock(assert_all_responses_were_requested=False)
def test_pytest_httpx(server, httpx_mock, mode, answerer):
    httpx_mock.add_response(text="mock")
    with Capture(mode):
        assert post(httpx, server.url + PATH) == answerer


@both_stacks
def test_a_cassette_replays_but_never_records_the_fake(server, stack, tmp_path):
    recorded, new = tmp_path / "recorded.yaml", tmp_path / "new.yaml"
    with Capture(), vcr.use_cassette(recorded):
        assert post(stack, server.url + PATH) == "server"
    with Capture(Mode.OFFLINE) as capture:
        with vcr.use_cassette(recorded):
            assert post(stack, server.url + PATH) == "server"
        with vcr.use_cassette(new):
            assert post(stack, server.url + PATH) == "fake"
    assert (len(capture.requests), server.paths, new.exists()) == (2, [PATH], False)


def test_a_transport_that_rebuilds_the_request_is_stopped_too(server):
    class Rewriting(httpx.HTTPTransport):
        def handle_request(self, request):
            return super().handle_request(httpx.Request("POST", server.url, content=b"x"))

    with Capture(Mode.OFFLINE):
        assert post(httpx, server.url + PATH, Rewriting()) == "fake"
    assert server.connections == 0


def test_a_transport_with_sockets_of_its_own_is_not_tried(server):
    transport = type("AiohttpTransport", (httpx.MockTransport,), {})(pytest.fail)
    with Capture(Mode.OFFLINE):
        assert post_async(httpx, server.url + PATH, transport) == "fake"


def test_a_request_passed_to_an_inner_client_counts_once(server):
    with httpx.Client() as inner, Capture() as capture:
        assert post(httpx, server.url + PATH, httpx.MockTransport(inner.send)) == "server"
    assert len(capture.requests) == 1


def test_a_body_given_in_chunks_is_seen_and_still_arrives():
    chunks = [b'{"messages":', b'["Hi"]}']
    echo = httpx.MockTransport(lambda request: httpx.Response(200, content=request.content))
    with Capture() as capture:
        sent = post(httpx, "http://127.0.0.1:9" + PATH, echo, content=iter(chunks))
    assert (sent, capture.requests[0].prompt.text) == ('{"messages":["Hi"]}', "Hi")


def test_a_compressed_body_is_read(server):
    with Capture(Mode.OFFLINE):
        body = gzip.compress(json.dumps(BODY).encode())
        assert post(httpx, server.url + PATH, content=body) == "fake"


def test_a_proxy_can_pass_the_fake_reply_on_raw(server):
    with Capture(Mode.FAKE), httpx.stream("POST", server.url + PATH, json=BODY) as response:
        assert b"Fake reply" in b"".join(response.iter_raw())


def test_an_unreadable_model_request_is_noted_and_not_sent(server):
    with Capture(Mode.OFFLINE) as capture:
        assert post(httpx, server.url + PATH, content=b"\x1f\x8b") == "refused"
    assert (len(capture.unreadable), server.connections) == (1, 0)


@pytest.mark.parametrize(
    ("host", "stopped"), [("localhost", False), ("::1", False), ("example.invalid", True)]
)
def test_offline_lets_other_requests_reach_only_this_machine(host, stopped):
    with Capture(Mode.OFFLINE):
        assert (route("GET", host, "/", None).instead_of_socket is not None) == stopped


def test_threads_are_seen_and_get_their_own_numbers(server):
    ids = []
    with httpx.Client() as client, Capture(Mode.FAKE) as capture:

        def send():
            ids.append(client.post(server.url + PATH, json=BODY).json()["id"])

        threads = [threading.Thread(target=send) for _ in range(8)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(capture.requests) == len(set(ids)) == 8


def test_nested_captures_all_record_and_the_strictest_answers(server):
    with Capture(Mode.FAKE) as outer:
        with Capture() as inner:
            assert post(httpx, server.url + PATH) == "fake"
        with Capture(exclusive=True) as private:
            assert post(httpx, server.url + PATH) == "fake"
        post(httpx, server.url + PATH)
    assert [len(capture.requests) for capture in (outer, inner, private)] == [2, 1, 1]


def test_everything_is_undone_after_an_error():
    owners = [httpx.Client, httpx2.AsyncClient, httpcore._sync.connection_pool.PoolRequest]

    def state():
        return [dict(vars(owner)) for owner in owners], list(sys.meta_path)

    before = state()
    with pytest.raises(KeyboardInterrupt), Capture(Mode.FAKE), Capture():
        raise KeyboardInterrupt
    assert state() == before


def test_an_sdk_first_imported_inside_is_seen(server):
    code = f"""
import sys
from pytest_prefixguard.capture import Capture, Mode

with Capture(Mode.OFFLINE) as capture:
    assert not {{"httpx", "httpx2", "anthropic", "openai"}} & set(sys.modules)
    import anthropic, httpx2

    client = anthropic.Anthropic(api_key="k", base_url="{server.url}")
    print(client.messages.create(max_tokens=1, **{BODY}).id, len(capture.requests))
assert not hasattr(httpx2.Client._send_single_request, "__wrapped__")
assert type(httpx2.__loader__).__name__ == "SourceFileLoader"
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert (output.split(), server.connections) == (["msg_fake_1", "1"], 0)
