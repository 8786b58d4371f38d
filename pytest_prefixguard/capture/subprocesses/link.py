"""How a Python subprocess has its requests routed by its parent. Both ends are here.

Each question has a connection of its own, which starts as an HTTP request with the secret token.
After that, every message is a line of JSON and gets a line in reply. The connection stays open
so that the subprocess can fetch the parent's answer, and report the response that it got.
"""

import json
import os
import socket
import weakref
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase
from typing import Any, NamedTuple, Self

from pytest_prefixguard.capture import routing, wire
from pytest_prefixguard.capture.calls import Call
from pytest_prefixguard.capture.routing import Decision, Mode, ParentCaptures, Recording, Route
from pytest_prefixguard.capture.subprocesses.hooks import hooks, remote_sender
from pytest_prefixguard.capture.wire import Answer

VARIABLE = "PREFIXGUARD_LINK"
_SECONDS_TO_REPLY = 60
_Socket = socket.socket  # the real class, even if a test mocks or forbids sockets later
_PARENT_IS_GONE = wire.refusal("this process has outlived the test that started it")


class Link(NamedTuple):
    """What a subprocess knows of its parent."""

    port: int
    token: str
    mode: Mode
    """The parent's mode when the subprocess started."""

    @classmethod
    def from_environment(cls) -> Self | None:
        try:
            port, token, mode = os.environ[VARIABLE].split(":")
            return cls(int(port), token, Mode[mode])
        except (KeyError, ValueError):
            return None

    @property
    def text(self) -> str:
        return f"{self.port}:{self.token}:{self.mode.name}"

    def as_capture(self) -> ParentCaptures:
        return ParentCaptures(self.mode, ask=self._decide)

    def settings(self) -> "CaptureSettings":
        with suppress(OSError, ValueError):
            mode, origins = _Connection(self).ask("terms")
            return CaptureSettings(max(self.mode, Mode(mode)), origins)
        return CaptureSettings(self.mode, [])

    def consult(self, question: object) -> Any:
        """What the parent's `hooks.answer_question` says, or None if the parent is gone."""
        with suppress(OSError, ValueError):
            return _Connection(self).ask("consult", question)
        return None

    def _decide(self, call: Call, seen: bool) -> Decision:
        try:
            parent = _Connection(self)
            sender = hooks.find_sender()
            mode, is_blocked, skip_mocks, is_heard = parent.ask("route", call, seen, sender)
        except (OSError, ValueError):
            return self._decide_alone(call), []
        listeners: list[routing.Listener] = [parent.report] if is_heard else []
        if mode == Mode.OBSERVE:
            return self._decide_alone(call), listeners
        return Route(parent.fetch_answer if is_blocked else None, skip_mocks), listeners

    def _decide_alone(self, call: Call) -> Route:
        """Route a call once the parent is gone.

        A process that was kept off the network stays off it.
        """
        if self.mode is Mode.OBSERVE:
            return Route()
        plan, _ = routing.decide_among([Recording(Mode.OFFLINE)], call, seen=True)
        return Route(lambda: _PARENT_IS_GONE) if plan.instead_of_socket else plan


class CaptureSettings(NamedTuple):
    """What a process needs to know in order to prepare a launch."""

    mode: Mode
    model_origins: list[str]

    @classmethod
    def of_active_captures(cls) -> Self:
        captures = list(routing.active)
        origins = {e.origin for each in captures for e in each.replay if e.is_for_model}
        return cls(max((each.mode for each in captures), default=Mode.OBSERVE), sorted(origins))


def is_supervising() -> bool:
    return any(each.subprocesses for each in list(routing.active))


class _Connection:
    def __init__(self, link: Link) -> None:
        self._socket = _Socket()
        weakref.finalize(self, self._socket.close).atexit = False
        self._socket.settimeout(_SECONDS_TO_REPLY)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._socket.connect(("127.0.0.1", link.port))
        self._socket.sendall(f"LINK /{link.token} HTTP/1.0\r\n\r\n".encode())

    def ask(self, *message: object) -> Any:
        self._socket.sendall(_line(message))
        with self._socket.makefile("rb") as replies:
            return _parsed(replies.readline())

    def fetch_answer(self) -> Answer:
        with suppress(OSError, ValueError):
            answer = Answer(*self.ask("answer"))
            hooks.after_answer()
            return answer
        return _PARENT_IS_GONE

    def report(self, answer: Answer) -> None:
        with suppress(OSError, ValueError):
            self.ask("report", answer)


def serve(incoming: BufferedIOBase) -> Iterator[bytes]:
    """The parent's end: a reply to each message of one connection."""
    plan = Route()
    listeners: list[routing.Listener] = []
    for line in incoming:
        settings = (
            CaptureSettings.of_active_captures()
            if is_supervising()
            else CaptureSettings(Mode.OBSERVE, [])
        )
        match _parsed(line):
            case ["terms"]:
                yield _line(settings)
            case ["consult", question]:
                yield _line(hooks.answer_question(question))
            case ["route", call, seen, sender]:
                remote_sender.set(sender)  # each connection has a thread of its own
                if is_supervising():
                    plan, listeners = routing.decide(Call(*call), seen)
                is_blocked = plan.instead_of_socket is not None
                yield _line([settings.mode, is_blocked, plan.skip_mocks, bool(listeners)])
            case ["answer"] if plan.instead_of_socket:
                answer = plan.instead_of_socket()
                hooks.after_answer()
                yield _line(answer)
            case ["report", answer]:
                for listener in listeners:
                    listener(Answer(*answer))
                yield _line(None)
            case _:
                return


def _line(message: object) -> bytes:
    text = json.dumps(message, default=lambda data: {"bytes": data.decode("latin-1")})
    return text.encode() + b"\n"


def _parsed(line: bytes) -> Any:
    return json.loads(line, object_hook=lambda value: value.get("bytes", "").encode("latin-1"))
