"""Capture for `http.client`, and so for `urllib.request`.

A connection is given a request in steps, and only `getresponse` shows that the request is whole. So
the bytes are collected on the way, and are held back if the request may have to be blocked.
Requests that a client further up has already taken, such as urllib3, pass straight through.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial, wraps
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from pytest_prefixguard.capture.body_encoding import unchunked
from pytest_prefixguard.capture.memory_socket import AnsweringSocket, UnopenedSocket
from pytest_prefixguard.capture.network_block import bytes_of, unless_blocked
from pytest_prefixguard.capture.outgoing import (
    Outgoing,
    is_body_needed,
    is_unseen,
    url_of,
)
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.tee import Tee, closes_tee, copies_reads
from pytest_prefixguard.capture.upload import Upload, may_block

_CHUNKED = re.compile(rb"^transfer-encoding:.*chunked", re.IGNORECASE | re.MULTILINE)


class _SentBytes(Upload):
    """A request as it goes over the wire, with its headers."""

    given_body = b""
    """The body, if it came with the headers. It is known even if the connection fails."""

    def clear(self) -> None:
        self._copy.clear()

    def may_be_for_a_model(self) -> bool:
        return True

    def body(self) -> bytes:
        head, _, body = super().body().partition(b"\r\n\r\n")
        return (unchunked(body) if _CHUNKED.search(head) else body) or self.given_body


class _Message:
    """A request that a connection is being given."""

    def __init__(self, method: str, url: str) -> None:
        self.sent = _SentBytes()
        self.held: list[bytes] = []
        self.is_copied = is_body_needed(method, url)
        self.outgoing = Outgoing(method, url, self.sent if self.is_copied else None)
        self.is_held = may_block() if self.is_copied else bool(self.outgoing.plan.instead_of_socket)


_messages: WeakKeyDictionary[Any, _Message] = WeakKeyDictionary()


def _patch(client: ModuleType, patches: Patches) -> None:
    connection = _real(client.HTTPConnection)
    patches.wrap(connection, "putrequest", _wrap_putrequest)
    patches.wrap(connection, "endheaders", _wrap_endheaders)
    patches.wrap(connection, "send", _wrap_send)
    patches.wrap(connection, "getresponse", _wrap_getresponse)
    patches.wrap(connection, "close", _wrap_close)
    patches.wrap(connection, "connect", _wrap_connect)
    if hasattr(client, "HTTPSConnection"):
        patches.wrap(_real(client.HTTPSConnection), "connect", _wrap_connect)
    copies = partial(copies_reads, lambda response: response.isclosed() or response.length == 0)
    for name in ("read", "read1", "readline"):
        patches.wrap(client.HTTPResponse, name, copies)
    patches.wrap(client.HTTPResponse, "readinto", partial(copies, into_buffer=True))
    patches.wrap(client.HTTPResponse, "close", closes_tee)


PATCHERS: dict[str, Patcher] = {"http.client": _patch}


def _real(connection_class: Any) -> Any:
    """Return the real connection class.

    While a cassette is in use, the module holds vcrpy's classes.
    """
    return getattr(connection_class, "_baseclass", connection_class)


def _wrap_putrequest(putrequest: Any) -> Any:
    @wraps(putrequest)
    def begin(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        address = url_of(
            connection._tunnel_host or connection.host,
            connection._tunnel_port or connection.port,
            url,
        )
        if not is_unseen(address):
            unless_blocked(putrequest)(connection, method, url, *args, **kwargs)
            return
        putrequest(connection, method, url, *args, **kwargs)
        message = _messages[connection] = _Message(method, address)
        if message.is_held and connection.sock is None:  # callers set its timeout
            connection.sock = UnopenedSocket(connection, lambda unopened: unopened.connect())

    return begin


def _wrap_endheaders(endheaders: Any) -> Any:
    @wraps(endheaders)
    def note_body(connection: Any, message_body: Any = None, **kwargs: Any) -> Any:
        if (message := _messages.get(connection)) and message.is_copied:
            message.sent.clear()  # what came before was for a proxy
            message.sent.given_body = message_body if isinstance(message_body, bytes) else b""
        return endheaders(connection, message_body, **kwargs)

    return note_body


def _wrap_send(send: Any) -> Any:
    @wraps(send)
    def send_captured(connection: Any, data: Any) -> Any:
        message = _messages.get(connection)
        if message is None or not is_unseen(message.outgoing.url):  # as when it opens a tunnel
            return send(connection, data)
        if message.is_held:
            pieces = [bytes_of(piece) for piece in _pieces_of(connection, data)]
            message.held += pieces
            return message.sent.keep(b"".join(pieces))
        if message.is_copied and _is_buffer(data):
            message.sent.keep(bytes(data))
        elif message.is_copied and isinstance(data := _pieces_of(connection, data), Iterable):
            data = _copied(data, message.sent)
        with message.outgoing.sending():
            return send(connection, data)

    return send_captured


def _is_buffer(data: Any) -> bool:
    try:
        return memoryview(data) is not None
    except TypeError:
        return False


def _pieces_of(connection: Any, data: Any) -> Any:
    if hasattr(data, "read"):
        return connection._read_readable(data)
    return [bytes(data)] if _is_buffer(data) else data


def _copied(pieces: Iterable[Any], sent: Upload) -> Iterator[Any]:
    for piece in pieces:
        sent.keep(piece)
        yield piece


def _wrap_getresponse(getresponse: Any) -> Any:
    @wraps(getresponse)
    def getresponse_captured(connection: Any) -> Any:
        message = _messages.pop(connection, None)
        if message is None:
            return getresponse(connection)
        outgoing = message.outgoing
        if outgoing.plan.instead_of_socket:
            kept_alive, connection.sock = connection.sock, AnsweringSocket(outgoing.answer())
            try:
                return getresponse(connection)
            finally:
                connection.sock = kept_alive
        with outgoing.sending():
            if message.is_held:
                connection.send(b"".join(message.held))
            response = getresponse(connection)
        return outgoing.copy_response(attach_http_response, response)

    return getresponse_captured


def _wrap_close(close: Any) -> Any:
    @wraps(close)
    def close_captured(connection: Any) -> Any:
        if message := _messages.pop(connection, None):  # nobody waited for its response
            message.outgoing.fail()
        return close(connection)

    return close_captured


def _wrap_connect(connect: Any) -> Any:
    @wraps(connect)
    def connect_when_needed(connection: Any) -> None:
        # A subclass with a `connect` of its own goes on to use the socket.
        if may_block() and type(connection).connect is connect_when_needed:
            connection.sock = UnopenedSocket(connection, connect)
        else:
            connect(connection)

    return connect_when_needed


def attach_http_response(tee: Tee, response: Any) -> None:
    tee.begin(response.status, response.headers)
    if response.length == 0:
        tee.close()
    else:
        tee.watch(response)
