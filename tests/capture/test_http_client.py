"""`urllib.request`, `http.client` and bare urllib3, in each mode."""

import http.client
import io
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import pytest
import urllib3
import vcr
from loopback import REPLY, SENT, listening, serving

from pytest_prefixguard.capture import Capture, Mode

FAKE = b"Fake reply 1."
BLOCKING = [Mode.OFFLINE, Mode.FAKE]


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("the network was used")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


def connection_to(url):
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    return closing(kind(parts.netloc))


def by_urllib(url):
    with urllib.request.urlopen(url, SENT) as response:
        return response.read()


def by_request(url):
    with connection_to(url) as connection:
        connection.connect()
        connection.request("POST", urlsplit(url).path, SENT)
        return connection.getresponse().read()


def by_steps(url, body=SENT):
    with connection_to(url) as connection:
        connection.putrequest("POST", urlsplit(url).path)
        connection.putheader("Content-Length", str(len(SENT)))
        connection.endheaders()
        connection.send(body)
        return connection.getresponse().read()


def from_a_file(url):
    return by_steps(url, io.BytesIO(SENT))


def by_urllib3(url):
    with urllib3.PoolManager() as pool:
        return pool.request("POST", url, body=SENT).data


SENDERS = [by_urllib, by_request, by_steps, from_a_file, by_urllib3]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    names = "-subj /CN=loopback -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run([*command.split(), *names.split(), *files], check=True, capture_output=True)
    return path


@pytest.mark.parametrize("send", SENDERS)
@pytest.mark.parametrize("is_secure", [False, True])
def test_a_request_is_observed_once(send, is_secure, certificate, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(urllib.request, "_opener", None)  # it may hold older certificates
    with serving(tls if is_secure else None) as server, Capture() as capture, listening() as told:
        assert send(server.url) == REPLY
    assert [request.prompt.text for request in capture.requests] == ["Hi"]
    assert (server.bodies, [answer.body for answer in told]) == ([SENT], [REPLY])


@pytest.mark.parametrize("send", SENDERS)
@pytest.mark.parametrize("mode", BLOCKING)
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_blocked_request_uses_no_network(no_network, send, mode, scheme):
    with Capture(mode) as capture, listening() as answers:
        reply = send(f"{scheme}://localhost/v1/messages")
    assert FAKE in reply
    assert (len(capture.requests), [answer.body for answer in answers]) == (1, [reply])


def test_a_kept_alive_connection_is_not_used_and_stays_open(server):
    def post():
        connection.request("POST", "/v1/messages", SENT)
        return connection.getresponse().read()

    with connection_to(server.url) as connection:
        with Capture() as capture:
            assert post() == post() == REPLY
            with Capture(Mode.OFFLINE):
                assert FAKE in post()
        assert post() == REPLY
    assert (len(capture.requests), len(server.bodies), server.connections) == (3, 3, 1)


@pytest.mark.parametrize("path", ["/health", "/chat/messages"])
def test_other_requests_reach_this_machine_when_offline(server, path):
    with Capture(Mode.OFFLINE) as capture, connection_to(server.url) as connection:
        connection.connect()
        connection.sock.settimeout(3)
        connection.request("POST", path, b"text=hello")
        assert (connection.getresponse().read(), connection.sock.gettimeout()) == (REPLY, 3)
    assert (capture.others, server.bodies) == (["POST 127.0.0.1"], [b"text=hello"])


def test_a_request_through_a_proxy_is_seen(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({"http": server.root}))
    with Capture() as capture, opener.open("http://model.invalid/v1/messages", SENT) as response:
        assert response.read() == REPLY
    assert len(capture.requests) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_on_this_machine_is_no_way_out(server, no_network, scheme):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({scheme: server.root}))
    with Capture(Mode.OFFLINE) as capture:
        assert FAKE in opener.open(f"{scheme}://model.invalid/v1/messages", SENT).read()
        with pytest.raises(urllib.error.HTTPError) as refusal:
            opener.open(f"{scheme}://model.invalid/news")
    with refusal.value as response:
        assert b"kept off the network" in response.read()
    assert capture.others == ["GET model.invalid"]


def test_a_request_whose_connection_fails_is_recorded():
    with serving() as closed:
        pass
    with Capture() as capture, listening() as answers, pytest.raises(urllib.error.URLError):
        by_urllib(closed.url)
    assert (len(capture.requests), [answer.status for answer in answers]) == (1, [599])


@pytest.mark.parametrize("send", [by_urllib, by_request, by_urllib3])
@pytest.mark.parametrize("mode", list(Mode))
@pytest.mark.parametrize("cassette_first", [True, False])
def test_a_cassette_answers_unless_all_is_fake(server, tmp_path, send, mode, cassette_first):
    path = str(tmp_path / "cassette.yaml")
    with Capture() as recording, vcr.use_cassette(path):
        send(server.url)
    contexts = [vcr.use_cassette(path, record_mode="none"), capture := Capture(mode)]
    outer, inner = contexts if cassette_first else contexts[::-1]
    with outer, inner, listening() as answers:
        reply = send(server.url)
    assert (FAKE if mode is Mode.FAKE else REPLY) in reply
    assert [answer.body for answer in answers] == [reply]
    assert (len(server.bodies), len(recording.requests), len(capture.requests)) == (1, 1, 1)


def test_a_cassette_does_not_record_a_fake_reply(server, tmp_path):
    with Capture(Mode.OFFLINE), vcr.use_cassette(str(tmp_path / "new.yaml")) as cassette:
        assert FAKE in by_urllib(server.url)
    assert (len(cassette), server.connections) == (0, 0)
