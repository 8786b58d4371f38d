"""Sockets that let `http.client` work without the network."""

import weakref
from collections.abc import Callable
from io import BufferedReader, BytesIO
from operator import methodcaller
from typing import Any

from pytest_prefixguard.capture.wire import Answer


def head_of(answer: Answer) -> bytes:
    """The status line and the headers of an answer, as a server sends them."""
    fields = "\r\n".join(f"{name}: {value}" for name, value in answer.headers.items())
    return f"HTTP/1.1 {answer.status} \r\n{fields}\r\nconnection: close\r\n\r\n".encode()


class AnsweringSocket:
    """A socket from which one prepared response can be read."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def makefile(self, mode: str) -> Any:
        return BufferedReader(BytesIO(head_of(self._answer) + self._answer.body))

    def close(self) -> None:
        """There is nothing to release."""


class UnopenedSocket:
    """Puts off connecting until something is really sent."""

    def __init__(self, connection: Any, connect: Callable[[Any], None]) -> None:
        self._connection, self._connect = weakref.ref(connection), connect
        self._settings: list[methodcaller] = []

    def settimeout(self, seconds: float | None) -> None:
        self._settings.append(methodcaller("settimeout", seconds))

    def setsockopt(self, *option: Any) -> None:
        self._settings.append(methodcaller("setsockopt", *option))

    def sendall(self, data: Any) -> None:
        connection: Any = self._connection()
        connection.sock = None
        self._connect(connection)
        for apply in self._settings:
            apply(connection.sock)
        connection.sock.sendall(data)

    def close(self) -> None:
        """There is nothing to release."""
