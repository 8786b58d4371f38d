"""An HTTP proxy that treats another program's requests as `route` treats those of this process."""

import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import SplitResult, urlsplit

from pytest_prefixguard.capture import routing, wire
from pytest_prefixguard.capture.calls import Call, is_this_machine
from pytest_prefixguard.capture.routing import Mode
from pytest_prefixguard.capture.subprocesses.link import CaptureSettings, is_supervising
from pytest_prefixguard.capture.subprocesses.redirection import without_detours
from pytest_prefixguard.capture.wire import Answer

_PORTS = {"http": 80, "https": 443}
_NOT_FORWARDED = {"host", "connection", "proxy-connection", "expect", "transfer-encoding"}


class ProxyHandler(BaseHTTPRequestHandler):
    """Takes one request on each connection, so that none can follow it to a service unseen."""

    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, to keep the test's output clean."""

    def do_CONNECT(self) -> None:
        self.close_connection = True
        url = urlsplit(f"https://{self.path}")
        host = url.hostname or ""
        # A tunnel hides its requests, so none is opened to a server that is known to have a model.
        has_model = _address(url) in (
            _address(urlsplit(origin))
            for origin in CaptureSettings.of_active_captures().model_origins
        )
        is_open = is_this_machine(host) or routing.allows(list(routing.active), host)
        if _is_guarding() and is_open and not has_model:
            with socket.create_connection(_address(url)) as service:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                self._relay(service)
        else:
            routing.decide(Call("CONNECT", host, ""), seen=not _is_guarding())  # to record it
            self._send(wire.refusal(f"{host} was kept off the network")._replace(status=403))

    def do_GET(self) -> None:
        self.close_connection = True
        own_origin = f"http://127.0.0.1:{self.connection.getsockname()[1]}"
        url = without_detours(own_origin + self.path if self.path.startswith("/") else self.path)
        body = self._read_body()
        if url.startswith(f"{own_origin}/") or not _is_guarding():
            self._send(wire.refusal("no guarded test is waiting for this request"))
            return
        is_websocket = self.headers.get("upgrade", "").lower() == "websocket"
        call = Call.to(self.command, url.replace("http", "ws", 1) if is_websocket else url, body)
        plan, listeners = routing.decide(call, seen=False)
        if plan.instead_of_socket is None:
            self._forward(urlsplit(url), body)
            return
        answer = plan.instead_of_socket()
        for listener in listeners:
            listener(answer)
        self._send(answer)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = do_GET

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass
        self.headers["Content-Length"] = str(sum(map(len, chunks)))
        return b"".join(chunks)

    def _send(self, answer: Answer) -> None:
        self.send_response_only(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer.body)

    def _forward(self, url: SplitResult, body: bytes) -> None:
        """Send the request on to the real service.

        If the service is down, the connection is dropped, so the client still gets an error.
        """
        target = url._replace(scheme="", netloc="").geturl() or "/"
        lines = [
            f"{self.command} {target} {self.request_version}",
            f"Host: {url.netloc if self.path.startswith('/') else self.headers['host']}",
            f"Connection: {'Upgrade' if 'upgrade' in self.headers else 'close'}",
            *(f"{n}: {v}" for n, v in self.headers.items() if n.lower() not in _NOT_FORWARDED),
        ]
        service = socket.create_connection(_address(url))
        if url.scheme == "https":
            service = ssl.create_default_context().wrap_socket(
                service, server_hostname=url.hostname
            )
        with service:
            service.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
            self._relay(service, both_ways="upgrade" in self.headers)

    def _relay(self, service: socket.socket, *, both_ways: bool = True) -> None:
        """Pass on the service's bytes as they come, until either side hangs up."""

        def pass_on_the_clients_bytes() -> None:
            with suppress(OSError, ValueError):
                while (data := self.rfile.read1()) and both_ways:
                    service.sendall(data)
                service.shutdown(socket.SHUT_WR)

        threading.Thread(target=pass_on_the_clients_bytes, daemon=True).start()
        try:
            while data := service.recv(2**16):
                self.wfile.write(data)
        finally:
            self.connection.shutdown(socket.SHUT_RDWR)


def _is_guarding() -> bool:
    """Only a program that was kept off the network comes here, and it may have outlived that."""
    return is_supervising() and CaptureSettings.of_active_captures().mode is not Mode.OBSERVE


def _address(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or _PORTS.get(url.scheme, 0)
