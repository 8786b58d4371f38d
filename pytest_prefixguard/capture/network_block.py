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

from pytest_prefixguard.capture.calls import Call
from pytest_prefixguard.capture.routing import Route, decide, needs_body, route_call
from pytest_prefixguard.prefix.block import encode

_LARGEST_REQUEST = 100 * 2**20  # a larger file is an upload, and no provider would take it
blocked: ContextVar[Route | None] = ContextVar("blocked", default=None)
_in_flight: ContextVar[str | None] = ContextVar("in_flight", default=None)


class _ReachedSocket(BaseException):
    """Raised when a blocked request reaches a connection.

    It is not an Exception, so that a retrying transport or a cassette lets it through.
    """


def plan_for(method: str, url: object, body: object) -> Route:
    """Record a request, and say who answers."""
    call = Call.to(method, str(url))
    if needs_body(method, call.path):
        call = call._replace(body=bytes_of(body))
    # A transport that hands the request to another client has not sent a second one.
    return route_call(call, seen=_in_flight.get() == call.path)


def refuse_if_blocked(call: Call) -> None:
    """Record a call that we have no way to answer, and raise if it may not reach a socket."""
    if _in_flight.get() is None and decide(call, seen=False)[0].instead_of_socket:
        raise ConnectionRefusedError(
            f"prefixguard: a call to {call.host} was kept off the network; mock it in the test"
        )


def bytes_of(body: Any) -> bytes:
    """Return the body's bytes, or none for a form or a stream that can be read only once."""
    if hasattr(body, "read"):
        with suppress(AttributeError, OSError, TypeError, ValueError):
            file, start = body, body.tell()
            file.seek(start)
            body = file.read(_LARGEST_REQUEST)
            file.seek(start)
    if isinstance(body, str):
        return encode(body)
    return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else b""


@contextmanager
def sending(plan: Route, url: object) -> Iterator[None]:
    """Send a request under its route. If it is blocked and reaches a connection, exit quietly."""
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
