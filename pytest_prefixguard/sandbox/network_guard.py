"""An audit hook that keeps Python's sockets on this machine."""

import os
import socket
import sys
from collections.abc import Collection
from typing import Any

from pytest_prefixguard.capture.calls import is_this_machine
from pytest_prefixguard.sandbox.patching import wrap_method, wrap_windows_connect

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_EVENTS = frozenset(_LOOKUPS | _SENDS)


class NetworkBlocked(ConnectionRefusedError):
    """A mutated run tried to reach another machine."""


class NetworkGuard:
    def __init__(self, allowed_hosts: Collection[str] = ()) -> None:
        self._allowed = {"", "localhost", socket.gethostname().lower(), *allowed_hosts}
        for host in allowed_hosts:
            self._allowed.update(_addresses(host))

    def install(self) -> None:
        sys.addaudithook(lambda event, args: self.audit(event, args) if event in _EVENTS else None)
        # These look a name up before they raise their audit event.
        for method in ("connect", "connect_ex", "sendto"):
            wrap_method(socket.socket, method, self._checked_send)
        wrap_windows_connect(self._checked_send)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        """Raise if the audited operation would leave the machine."""
        if event in _LOOKUPS:
            self.check_host(args[0])
        else:
            self._check_address(*args)

    def check_host(self, host: str | bytes | None) -> None:
        name = os.fsdecode(host or "").lower()
        if name not in self._allowed and not is_this_machine(name):
            raise NetworkBlocked(
                f"prefixguard keeps mutated runs on this machine, so {name} is out of reach; "
                "mock it, or list it under allow_hosts in [tool.prefixguard]"
            )

    def _check_address(self, sock: socket.socket, address: object) -> None:
        if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
            self.check_host(address[0])

    def _checked_send(self, original: Any, sock: socket.socket, *args: Any) -> Any:
        self._check_address(sock, args[-1])
        return original(sock, *args)


def _addresses(host: str) -> set[str]:
    try:
        return {str(entry[4][0]) for entry in socket.getaddrinfo(host, None)}
    except OSError:
        return set()
