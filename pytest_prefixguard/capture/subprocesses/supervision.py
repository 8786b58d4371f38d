"""Tell each new process where its requests are routed, and start the server for the first one."""

import atexit
import os
from typing import TYPE_CHECKING

from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.capture.routing import Mode, active, lock
from pytest_prefixguard.capture.subprocesses.bootstrap import add_bootstrap
from pytest_prefixguard.capture.subprocesses.link import (
    VARIABLE,
    CaptureSettings,
    Link,
    is_supervising,
)
from pytest_prefixguard.capture.subprocesses.redirection import redirect

if TYPE_CHECKING:
    from pytest_prefixguard.capture.subprocesses.server import Server

_server: "Server | None" = None
_parent: Link | None = None


def report_to(parent: Link) -> None:
    """Put the parent's captures in place of any that this process has inherited from it."""
    global _parent
    _parent = parent
    active[:] = [parent.as_capture()]


def prepare(launch: Launch) -> None:
    if is_supervising():
        settings, link = CaptureSettings.of_active_captures(), _own_link()
        _start_server()
    elif _parent:
        settings = _parent.settings()
        link = _parent._replace(mode=settings.mode)
    else:
        return
    if link:
        add_bootstrap(launch)
        launch.environment[VARIABLE] = link.text
        if link.mode is not Mode.OBSERVE:
            redirect(launch, link.port, settings.model_origins)


def _own_link() -> Link | None:
    """Return the link to this process's server.

    Return None if the test forbids sockets and the subprocess can safely go unobserved.
    """
    from pytest_prefixguard.capture.subprocesses.server import Server  # slow, and seldom needed

    global _server
    mode = CaptureSettings.of_active_captures().mode
    with lock:
        if _server is None:
            try:
                _server = Server()
            except Exception:
                if mode is Mode.OBSERVE:
                    return None
                raise
            atexit.register(_server.socket.close)
        return Link(_server.port, _server.token, mode)


def _start_server() -> None:
    with lock:
        if _server:
            _server.start()


def _before_fork() -> None:
    """The server's thread starts after the fork, since Python warns of forking with threads."""
    if is_supervising():
        _own_link()


def _in_forked_process() -> None:
    global _server
    if _server:
        if is_supervising():
            report_to(Link(_server.port, _server.token, CaptureSettings.of_active_captures().mode))
        _server.socket.close()
        _server = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_start_server, after_in_child=_in_forked_process
    )
