"""Keep a mutated run on this machine, and out of the user's repository and cassettes."""

import ipaddress
import os
import socket
import sys
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.patching import when_imported, wrap_method

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_FILE_EVENTS = {"open", "os.remove", "os.rename", "shutil.rmtree"}
_WATCHED = frozenset(_LOOKUPS | _SENDS | _FILE_EVENTS)
_WRITING = os.O_WRONLY | os.O_RDWR


class NetworkBlocked(ConnectionRefusedError):
    """A mutated run tried to reach another machine."""


class Containment:
    def __init__(self, root: Path, allowed_hosts: Collection[str] = ()) -> None:
        self._root = root
        self._allowed = {"", "localhost", socket.gethostname().lower(), *allowed_hosts}
        for host in allowed_hosts:
            self._allowed.update(_addresses(host))

    def install(self) -> None:
        sys.addaudithook(lambda event, args: self.audit(event, args) if event in _WATCHED else None)
        # These look a name up before they raise their audit event.
        for method in ("connect", "connect_ex", "sendto"):
            wrap_method(socket.socket, method, self._checked_send)
        when_imported("vcr.cassette", _never_save)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        """Raise if the audited operation would outlive the run or leave the machine."""
        if event in _LOOKUPS:
            self.check_host(args[0])
        elif event in _SENDS:
            self._check_address(*args)
        elif event == "open":
            self._check_file(args[0], writing=bool(args[2] & _WRITING))
        else:
            file, descriptor = args[1::2] if event == "os.rename" else args
            # A name inside an open folder says nothing of where it is. `rmtree` uses those.
            if descriptor in (-1, None):
                self._check_file(file, writing=True)

    def check_host(self, host: str | bytes | None) -> None:
        name = os.fsdecode(host or "").lower()
        if name not in self._allowed and not name.endswith(".localhost") and not _is_local(name):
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

    def _check_file(self, file: Any, *, writing: bool) -> None:
        """Libraries such as GitPython and dulwich use `.git` without running git."""
        name = "" if isinstance(file, int) else os.fsdecode(file)
        if ".git" not in name or ".git" not in Path(name).parts:
            return
        if not writing:
            reads.note("git-files")
        elif not Path(name).resolve().is_relative_to(self._root):
            raise PermissionError(f"prefixguard does not let a mutated run write to {name}")


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _addresses(host: str) -> set[str]:
    try:
        return {str(entry[4][0]) for entry in socket.getaddrinfo(host, None)}
    except OSError:
        return set()


def _never_save(module: ModuleType) -> None:
    wrap_method(module.Cassette, "_save", lambda *args, **kwargs: None)
