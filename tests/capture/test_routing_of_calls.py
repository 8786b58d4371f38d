"""Unreadable APIs, replay and subprocesses, with a loopback server as the paid API."""

import asyncio
import json
import multiprocessing
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import anthropic
import httpx
import pytest
import websockets.asyncio.client
import websockets.sync.client

from pytest_prefixguard.capture import Capture, Mode, replay

MESSAGES = [{"role": "user", "content": "Hi"}]
BODY = {"model": "m", "max_tokens": 5, "system": "Rules.", "messages": MESSAGES}
SEND = (
    "import httpx, sys;"
    f"print(httpx.post(sys.argv[1] + '/v1/messages', json={BODY!r}).text, flush=True)"
)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell or fork")


@pytest.fixture
def api():
    """Numbers its replies. `statuses` are used up first."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            server.hits.append((self.path, body))
            content = [{"type": "text", "text": f"real {len(server.hits)}"}]
            self.send_response_only(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"content": content}).encode())

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.hits, server.statuses = f"http://127.0.0.1:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ask(url, system="Rules.", client=httpx):
    response = client.post(f"{url}/v1/messages", json=BODY | {"system": system})
    return response.json()["content"][0]["text"]


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=60, check=False, **options)
    assert not done.stderr
    return done.stdout


def installed(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


class TestUnreadableApis:
    @pytest.mark.parametrize(
        ("path", "body", "name"),
        [
            ("/api/chat", {"model": "m", "messages": MESSAGES}, "Ollama"),
            ("/api/generate", {"model": "m", "prompt": "Hi"}, "Ollama"),
            ("/v2/chat", {"model": "m", "messages": MESSAGES}, "Cohere"),
            ("/v1beta/interactions", {"model": "m", "input": "Hi"}, "Interactions"),
            ("/v1/completions", {"model": "m", "prompt": "Hi"}, "legacy completions"),
            ("/v1/threads/t/runs", {"assistant_id": "a"}, "Assistants"),
            ("/generate", {"inputs": "Hi", "parameters": {"max_new_tokens": 5}}, "does not know"),
        ],
    )
    @pytest.mark.parametrize("mode", Mode)
    def test_is_named_and_sent_only_when_observed(self, api, mode, path, body, name):
        with Capture(mode) as capture:
            httpx.post(api.url + path, json=body)
        assert [name in message for message in capture.unreadable] == [True]
        assert len(api.hits) == (mode is Mode.OBSERVE)

    @pytest.mark.parametrize(
        ("path", "body"),
        [
            ("/api/embeddings", {"model": "m", "prompt": "Hi"}),
            ("/v1/messages/count_tokens", BODY),
            ("/v1/traces/ingest", {"data": [BODY]}),
            ("/calls", BODY | {"response": "Hello"}),
            ("/api/chat", {"messages": MESSAGES}),
        ],
    )
    def test_other_calls_are_no_alarm(self, api, path, body):
        with Capture() as capture:
            httpx.post(api.url + path, json=body)
        assert (capture.requests, capture.unreadable) == ([], [])

    def test_a_known_format_at_a_gateways_path_is_read(self, api):
        with Capture(Mode.OFFLINE) as capture:
            assert "Fake reply" in httpx.post(f"{api.url}/llm", json=BODY).text
        assert (len(capture.requests), api.hits) == (1, [])

    @pytest.mark.parametrize("client", ["sync", "asyncio", "aiohttp"])
    def test_a_realtime_websocket_is_refused(self, api, client):
        url = api.url.replace("http", "ws") + "/v1/realtime?model=m"

        async def connect():
            if client == "sync":
                websockets.sync.client.connect(url)
            elif client == "asyncio":
                await websockets.asyncio.client.connect(url)
            else:
                async with aiohttp.ClientSession() as session:
                    await session.ws_connect(url)

        refusals = (ConnectionRefusedError, aiohttp.WSServerHandshakeError)
        with Capture(Mode.OFFLINE) as capture, pytest.raises(refusals):
            asyncio.run(connect())
        assert "Realtime" in capture.unreadable[0]
        assert not api.hits

    def test_a_request_on_a_raw_socket_is_stopped(self, api):
        with (
            Capture(Mode.OFFLINE) as capture,
            socket.create_connection(api.server_address) as connection,
            pytest.raises(ConnectionRefusedError),
        ):
            connection.sendall(b"POST /v1/messages HTTP/1.1\r\n\r\n")
        assert "raw socket" in capture.unreadable[0]
        assert "sendall" not in vars(socket.socket)


class TestReplay:
    def recorded(self, api, *systems):
        with Capture(keeps_responses=True) as capture:
            for system in systems:
                ask(api.url, system)
        return pickle.loads(pickle.dumps(capture.responses))

    def test_the_closest_unused_response_answers_and_then_the_fake(self, api):
        responses = self.recorded(api, "Sell shoes at 10:00", "Give refunds at 10:00")
        assert b"shoes" not in pickle.dumps(responses)
        for _ in range(2):
            with Capture(Mode.OFFLINE), Capture(Mode.OFFLINE, replay=responses), Capture():
                prompts = ["Give refunds at 11:30", "Sell shoes at 11:30", "More"]
                replies = [ask(api.url, prompt) for prompt in prompts]
            assert replies == ["real 2", "real 1", "Fake reply 1."]
        assert len(api.hits) == 2

    def test_a_mock_that_answers_again_uses_up_its_response(self, api):
        mock = httpx.Client(
            transport=httpx.MockTransport(
                lambda _: httpx.Response(200, json={"content": [{"text": "mock"}]})
            )
        )
        with Capture(keeps_responses=True) as own:
            first = [ask(api.url, client=mock), ask(api.url)]
        with Capture(Mode.OFFLINE, replay=own.responses):
            assert [ask(api.url, client=mock), ask(api.url)] == first == ["mock", "real 1"]

    def test_a_fake_capture_ignores_the_replay(self, api):
        responses = self.recorded(api, "Rules.")
        with Capture(Mode.OFFLINE, replay=responses):
            with Capture(Mode.FAKE, exclusive=True):
                assert ask(api.url) == "Fake reply 1."
            assert ask(api.url) == "real 1"

    def test_an_error_is_retried_without_a_wait(self, api, monkeypatch):
        api.statuses.append(529)
        client = anthropic.Anthropic(base_url=api.url, api_key="secret-key")
        with Capture(keeps_responses=True) as own:
            client.messages.create(**BODY)
        monkeypatch.setattr("time.sleep", (waits := []).append)
        with Capture(Mode.OFFLINE, replay=own.responses) as again:
            assert client.messages.create(**BODY).content[0].text == "real 2"
        assert (len(again.requests), sum(waits)) == (2, 0)

    def test_what_does_not_fit_is_not_kept(self, api, monkeypatch):
        monkeypatch.setattr(replay, "MOST_BYTES", 5000)
        assert 0 < len(self.recorded(api, *"abcdef")) < 6


@posix_only
class TestPythonSubprocesses:
    @pytest.mark.parametrize(
        ("start", "options"),
        [
            ([sys.executable], {"env": {}}),
            ([sys.executable, "-I"], {}),
            (["sh", "-c", '"$0" "$@"', sys.executable], {}),
            (
                [
                    sys.executable,
                    "-c",
                    "import subprocess as s, sys; s.run([sys.executable, *sys.argv[1:]], env={})",
                ],
                {},
            ),
        ],
        ids=["no environment", "isolated", "through a shell", "grandchild"],
    )
    def test_is_observed_and_then_replayed(self, api, start, options):
        with Capture(keeps_responses=True, subprocesses=True) as own:
            assert "real 1" in output_of(*start, "-c", SEND, api.url, **options)
        with Capture(Mode.OFFLINE, replay=own.responses, subprocesses=True) as again:
            assert "real 1" in output_of(*start, "-c", SEND, api.url, **options)
        assert len(own.requests) == len(again.requests) == len(api.hits) == 1

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    @pytest.mark.parametrize("how", ["fork", "spawn", "forkserver"])
    def test_multiprocessing_is_answered(self, api, how):
        with Capture(Mode.OFFLINE, subprocesses=True) as capture:
            process = multiprocessing.get_context(how).Process(
                target=httpx.post, args=[f"{api.url}/v1/messages"], kwargs={"json": BODY}
            )
            process.start()
            process.join()
        assert (process.exitcode, len(capture.requests), api.hits) == (0, 1, [])

    @pytest.mark.parametrize(("mode", "reply"), [(Mode.OBSERVE, "real"), (Mode.FAKE, "outlived")])
    def test_one_that_outlives_the_capture(self, api, mode, reply):
        words = [sys.executable, "-c", f"input();{SEND}", api.url]
        with Capture(mode, subprocesses=True):
            process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert reply.encode() in process.communicate(b"\n")[0]

    def test_sees_no_key_and_no_redirection(self):
        names = ["GROQ_API_KEY", "ANTHROPIC_BASE_URL", "https_proxy"]
        code = f"import os; print(*map(os.getenv, {names}))"
        before = dict(os.environ), subprocess.Popen.__init__
        with Capture(Mode.OFFLINE, subprocesses=True):
            seen = output_of(sys.executable, "-c", code, env={"GROQ_API_KEY": "real"})
        assert seen == "prefixguard-placeholder None None\n"
        assert (dict(os.environ), subprocess.Popen.__init__) == before

    def test_runs_the_real_sitecustomize_and_the_startup_hook(self, tmp_path, monkeypatch):
        (tmp_path / "sitecustomize.py").write_text("print('real')")
        (tmp_path / "hook.py").write_text("def run(): print('hook')")
        monkeypatch.setenv("PREFIXGUARD_STARTUP", "hook:run")
        with Capture(subprocesses=True):
            seen = output_of(sys.executable, "-c", "print(1)", env={"PYTHONPATH": str(tmp_path)})
        assert seen.split() == ["real", "hook", "1"]


@posix_only
class TestOtherPrograms:
    @pytest.mark.parametrize(
        "script",
        [
            pytest.param('curl -s -d "$BODY" "$URL/v1/messages"', marks=installed("curl")),
            pytest.param('env -i curl -s -d "$BODY" {url}/v1/messages', marks=installed("curl")),
            pytest.param(
                'curl -s --noproxy "*" -d "$BODY" "$ANTHROPIC_BASE_URL/v1/messages"',
                marks=installed("curl"),
            ),
            pytest.param(
                'wget -qO- --post-data "$BODY" "$URL/v1/messages"', marks=installed("wget")
            ),
            pytest.param(
                """node -e 'const {URL: base, BODY} = process.env;
                fetch(base + "/v1/messages", {method: "POST", body: BODY})
                    .then(response => response.text()).then(console.log)'""",
                marks=installed("node"),
            ),
        ],
    )
    def test_a_model_request_is_answered(self, api, script):
        variables = {"URL": api.url, "ANTHROPIC_BASE_URL": api.url, "BODY": json.dumps(BODY)}
        with Capture(Mode.OFFLINE, subprocesses=True) as capture:
            reply = output_of(
                script.replace("{url}", api.url), shell=True, env=os.environ | variables
            )
        assert "Fake reply 1." in reply
        assert (len(capture.requests), api.hits) == (1, [])

    @installed("curl")
    @pytest.mark.parametrize("options", [[], ["--proxytunnel"], ["-HTransfer-Encoding: chunked"]])
    def test_a_local_service_is_reached(self, api, options):
        with Capture(Mode.OFFLINE, subprocesses=True):
            assert "real 1" in output_of("curl", "-s", *options, "-d", "a=1", f"{api.url}/x?y=2")
        assert api.hits == [("/x?y=2", b"a=1")]

    @installed("curl")
    @pytest.mark.parametrize(("allowed", "hits"), [([], 0), (["127.0.0.1"], 1)])
    def test_a_closed_host_is_reached_only_if_allowed(self, api, allowed, hits):
        with Capture(Mode.FAKE, subprocesses=True, allow_hosts=allowed):
            output_of("curl", "-s", api.url)
            httpx.get(api.url)
            assert ask(api.url) == "Fake reply 1."
        assert len(api.hits) == 2 * hits

    @installed("curl")
    def test_an_origin_that_had_a_model_is_redirected_even_past_the_proxy(self, api):
        with Capture(keeps_responses=True) as own:
            ask(api.url)
        script = 'env -i curl -s -d "$BODY" "$URL/v1/messages"'
        variables = {"URL": api.url, "BODY": json.dumps(BODY)}
        with Capture(Mode.OFFLINE, replay=own.responses, subprocesses=True):
            assert "real 1" in output_of(script, shell=True, env=os.environ | variables)
        assert len(api.hits) == 1
