"""Give a child's servers ports of their own, while its code still sees the ports it asked for.

Many fixtures start a server on a fixed port and never stop it. The user's process and each child
must all be able to do that.
"""

import _socket
import socket
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pytest_prefixguard.capture.calls import is_this_machine
from pytest_prefixguard.sandbox.patching import wrap_method, wrap_windows_connect


class PortTable:
    """Maps requested ports to real ones. It is kept in files, which subprocesses read too."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._asked_for: dict[int, int] = {}
        folder.mkdir(exist_ok=True)

    def install(self) -> None:
        wrap_method(socket.socket, "bind", self._bind)
        wrap_method(socket.socket, "getsockname", self._getsockname)
        for method in ("connect", "connect_ex"):
            wrap_method(socket.socket, method, self._connect)
        wrap_windows_connect(self._connect)

    def _bind(self, original: Any, sock: socket.socket, address: Any) -> None:
        asked = _local_port(sock, address)
        if asked is None or self._stand_in(sock, asked) == asked:
            original(sock, address)
            return
        original(sock, (address[0], 0, *address[2:]))
        # A port that the system chose stands for itself, since it may be bound again by number.
        given = _socket.socket.getsockname(sock)[1]
        self._asked_for[given] = asked or given
        with suppress(OSError):
            self._file(sock, asked or given).write_bytes(b"%d" % given)

    def _getsockname(self, original: Any, sock: socket.socket) -> Any:
        address = original(sock)
        port = _local_port(sock, address)
        return (address[0], self._asked_for.get(port, port), *address[2:]) if port else address

    def _connect(self, original: Any, sock: socket.socket, address: Any) -> Any:
        asked = _local_port(sock, address)
        given = asked and self._stand_in(sock, asked)
        if given and given != asked and _is_bound(sock.family, address[0], given):
            address = (address[0], given, *address[2:])
        return original(sock, address)

    def _stand_in(self, sock: socket.socket, port: int) -> int | None:
        with suppress(OSError, ValueError):
            return int(self._file(sock, port).read_bytes())
        return None

    def _file(self, sock: socket.socket, port: int) -> Path:
        return self._folder / f"{port}-{sock.family:d}"


def _local_port(sock: socket.socket, address: Any) -> int | None:
    is_tcp = sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM
    is_plain = is_tcp and isinstance(address, tuple) and isinstance(address[0], str)
    return address[1] if is_plain and is_this_machine(address[0] or "localhost") else None


def _is_bound(family: int, host: str, port: int) -> bool:
    """Whether the port is in use.

    Code may bind a port just to see that it is free, and then hand it to another program.
    """
    try:
        with closing(_socket.socket(family)) as probe:
            probe.bind((host, port))
    except OSError:
        return True
    return False
