"""How every HTTP stack keeps a request off the network, while the user's mocks still see it.

A stack sends the request as usual, but blocked. Below all mocks, where it would take a connection,
a blocked request raises, and the fake provider answers in its place.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from pytest_prefixguard.capture.routing import Route, needs_body, route
from pytest_prefixguard.prefix.block import encode

blocked: ContextVar[Route | None] = ContextVar("blocked", default=None)
_in_flight: ContextVar[str | None] = ContextVar("in_flight", default=None)


class _ReachedSocket(BaseException):
    """Not an Exception, so that a retrying transport or a cassette lets it through."""


def plan_for(method: str, url: object, body: object) -> Route:
    """Record a request, and say who answers."""
    parts = urlsplit(str(url))
    # A transport that hands the request to another client has not sent a second one.
    seen = _in_flight.get() == parts.path
    wanted = bytes_of(body) if needs_body(method, parts.path) else None
    return route(method, parts.hostname or "", parts.path, wanted, seen=seen)


def bytes_of(body: Any) -> bytes:
    """Empty for a form, and for a stream that could not be read a second time."""
    if hasattr(body, "read"):
        with suppress(AttributeError, OSError, ValueError):
            file, start = body, body.tell()
            file.seek(start)
            body = file.read()
            file.seek(start)
    if isinstance(body, str):
        return encode(body)
    return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else b""


@contextmanager
def sending(plan: Route, url: object) -> Iterator[None]:
    """Ends quietly, with no response, if a blocked request reaches a connection."""
    block = blocked.set(plan if plan.instead_of_socket else None)
    in_flight = _in_flight.set(urlsplit(str(url)).path)
    try:
        with suppress(_ReachedSocket):
            yield
    except BaseException:
        if plan.tee:
            plan.tee.fail()
        raise
    finally:
        _in_flight.reset(in_flight)
        blocked.reset(block)


def unless_blocked(function: Any) -> Any:
    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if blocked.get():
            raise _ReachedSocket
        return function(*args, **kwargs)

    return guarded
