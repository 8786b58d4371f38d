"""httpx and httpx2, which have the same insides.

Requests are seen in the client, above every transport and mock. They are stopped where httpcore
queues them for a connection, below every mock and before any socket, new or kept alive.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import partial, wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import Route, active, needs_body, route

# These transports open sockets without httpcore, so they are never tried.
_OWN_SOCKETS = re.compile(r"aiohttp|curl|reqwest", re.IGNORECASE)

_sealed: ContextVar[bool] = ContextVar("sealed", default=False)
_body_in_flight: ContextVar[bytes | None] = ContextVar("body_in_flight", default=None)


class _ReachedSocket(BaseException):
    """Not an Exception, so that a retrying transport or a cassette lets it through."""


def _patch_clients(httpx: ModuleType, patches: Patches) -> None:
    if hasattr(httpx, "Client"):
        patches.wrap(httpx.Client, "_send_single_request", partial(_wrap_sync, httpx))
        patches.wrap(httpx.AsyncClient, "_send_single_request", partial(_wrap_async, httpx))


def _patch_pools(httpcore: ModuleType, patches: Patches) -> None:
    patches.wrap(httpcore._sync.connection_pool.PoolRequest, "__init__", _wrap_queueing)
    patches.wrap(httpcore._async.connection_pool.AsyncPoolRequest, "__init__", _wrap_queueing)


PATCHERS: dict[str, Patcher] = {
    "httpx": _patch_clients,
    "httpx2": _patch_clients,
    "httpcore": _patch_pools,
    "httpcore2": _patch_pools,
}


def _wrap_sync(httpx: ModuleType, send: Any) -> Any:
    @wraps(send)
    def send_captured(client: Any, request: Any) -> Any:
        if not active:
            return send(client, request)
        body = request.read() if needs_body(request.method, request.url.path) else None
        plan = _route(request, body)
        if _may_try(plan, client, request):
            with _sending(plan, body):
                return send(client, request)
        return _response(httpx, plan, request)

    return send_captured


def _wrap_async(httpx: ModuleType, send: Any) -> Any:
    @wraps(send)
    async def send_captured(client: Any, request: Any) -> Any:
        if not active:
            return await send(client, request)
        body = await request.aread() if needs_body(request.method, request.url.path) else None
        plan = _route(request, body)
        if _may_try(plan, client, request):
            with _sending(plan, body):
                return await send(client, request)
        return _response(httpx, plan, request)

    return send_captured


def _wrap_queueing(initialise: Any) -> Any:
    @wraps(initialise)
    def initialise_unless_sealed(*args: Any, **kwargs: Any) -> None:
        if _sealed.get():
            raise _ReachedSocket
        initialise(*args, **kwargs)

    return initialise_unless_sealed


def _route(request: Any, body: bytes | None) -> Route:
    # A transport that hands the request to another client has not sent a second one.
    seen = body is not None and body == _body_in_flight.get()
    return route(request.method, request.url.host, request.url.path, body, seen=seen)


def _may_try(plan: Route, client: Any, request: Any) -> bool:
    if plan.instead_of_socket is None:
        return True
    transport = type(client._transport_for_url(request.url))
    return not plan.skip_mocks and not any(
        _OWN_SOCKETS.search(base.__name__) for base in transport.__mro__
    )


@contextmanager
def _sending(plan: Route, body: bytes | None) -> Iterator[None]:
    """Ends quietly, with no response, if a sealed request reaches the connection pool."""
    sealed = _sealed.set(plan.instead_of_socket is not None)
    in_flight = _body_in_flight.set(body)
    try:
        with suppress(_ReachedSocket):
            yield
    finally:
        _body_in_flight.reset(in_flight)
        _sealed.reset(sealed)


def _response(httpx: ModuleType, plan: Route, request: Any) -> Any:
    assert plan.instead_of_socket is not None
    status, content_type, body = plan.instead_of_socket()
    headers = {"content-type": content_type}
    response = httpx.Response(status, headers=headers, content=body, request=request)
    response.elapsed = timedelta()
    return response
