"""The server on loopback to which subprocesses send their requests."""

import hmac
import os
import threading
from socketserver import ThreadingTCPServer

from pytest_prefixguard.capture.subprocesses import link
from pytest_prefixguard.capture.subprocesses.proxy import ProxyHandler

_SECONDS_BETWEEN_POLLS = 3600  # it is never shut down, so it has no reason to wake


class _Handler(ProxyHandler):
    server: "Server"

    def do_LINK(self) -> None:
        if hmac.compare_digest(self.path.encode(), f"/{self.server.token}".encode()):
            for reply in link.serve(self.rfile):
                self.wfile.write(reply)


class Server(ThreadingTCPServer):
    """Runs until this process ends, because a subprocess may serve one test after another."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port: int = self.server_address[1]
        self.token = os.urandom(16).hex()
        self._thread = threading.Thread(
            target=self.serve_forever,
            args=[_SECONDS_BETWEEN_POLLS],
            name="prefixguard",
            daemon=True,
        )

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing.

        The subprocess sees its connection drop, and reports that in its own way.
        """
