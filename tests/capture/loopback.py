"""A model server on loopback. The query of a request says how it is to answer."""

import gzip
import json
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import brotli

from pytest_prefixguard.capture import Capture

BODY = {"model": "claude", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
SENT = json.dumps(BODY).encode()
EVENTS = [b'data: {"number": %d}\n' % number for number in range(3)]
REPLY = b"".join(EVENTS)
_COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.server.connections += 1
        super().setup()

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        self.server.bodies.append(self._read_body())
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.send_response(307 if "to" in query else 200)
        self.send_header("content-type", "text/event-stream")
        pieces = EVENTS
        if "to" in query:
            self.send_header("location", query["to"])
        if encoding := query.get("encoding"):
            self.send_header("content-encoding", encoding)
            pieces = [_COMPRESS[encoding](REPLY)]
        if "chunked" in query:
            self.send_header("transfer-encoding", "chunked")
            pieces = [b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""]]
        else:
            self.send_header("content-length", str(sum(map(len, pieces))))
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)
            if "pause" in query:
                self.server.resume.wait(5)

    do_GET = do_POST

    def _read_body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.connections, server.bodies, server.resume = 0, [], threading.Event()
        server.root = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        server.url = server.root + "/v1/messages"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.resume.set()
            server.shutdown()


@contextmanager
def listening():
    """Give the list of answers that a listener is told."""
    answers = []
    with Capture(listener=lambda _: answers.append):
        yield answers
