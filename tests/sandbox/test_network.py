import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pytest_prefixguard.sandbox.network_guard import NetworkBlocked, NetworkGuard


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2", "::1", "::ffff:127.0.0.1", b"", None])
def test_this_machine_is_in_reach(host):
    assert NetworkGuard().check_host(host) is None


@pytest.mark.parametrize("host", ["api.example.invalid", "192.0.2.1", b"localhost.invalid"])
def test_other_machines_are_not(host):
    with pytest.raises(NetworkBlocked, match="allow_hosts"):
        NetworkGuard().audit("socket.getaddrinfo", (host, 443))


@pytest.fixture
def proxy():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.billed += 1
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"text": "from the proxy"}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.billed = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_tests_own_run_bills_or_records(guarded, pytester, proxy):
    run = guarded(f"""
        import httpx, pytest, vcr

        def ask():
            body = dict(model="m", system="Be brief.", messages=[dict(role="user", content="Hi")])
            url = "http://127.0.0.1:{proxy.server_port}/v1/messages"
            return httpx.post(url, json=body, trust_env=False).json()

        @pytest.mark.prefixguard
        def test_recorded():
            with vcr.use_cassette("cassette.yaml", record_mode="new_episodes"):
                assert ask() == dict(text="from the proxy")

        @pytest.mark.prefixguard(fake=True)
        def test_faked():
            assert ask()["role"] == "assistant"
    """)
    run.assert_failed_only()
    assert proxy.billed == 1
    assert (pytester.path / "cassette.yaml").read_text().count("- request:") == 1
