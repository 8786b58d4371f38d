"""httpx and httpx2, which have the same insides.

Requests are seen in the client, above every transport and mock. They are stopped where httpcore
queues them for a connection, below every mock and before any socket, new or kept alive.
"""

import re
from datetime import timedelta
from functools import partial, wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.network_block import plan_for, sending, unless_blocked
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import Route, active, needs_body

# These transports open sockets without httpcore, so they are never tried.
_OWN_SOCKETS = re.compile(r"aiohttp|curl|reqwest", re.IGNORECASE)


def _patch_clients(httpx: ModuleType, patches: Patches) -> None:
    if hasattr(httpx, "Client"):
        patches.wrap(httpx.Client, "_send_single_request", partial(_wrap_sync, httpx))
        patches.wrap(httpx.AsyncClient, "_send_single_request", partial(_wrap_async, httpx))


def _patch_pools(httpcore: ModuleType, patches: Patches) -> None:
    patches.wrap(httpcore._sync.connection_pool.PoolRequest, "__init__", unless_blocked)
    patches.wrap(httpcore._async.connection_pool.AsyncPoolRequest, "__init__", unless_blocked)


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
        plan = plan_for(request.method, request.url, body)
        if _may_try(plan, client, request):
            with sending(plan, request.url):
                return _with_tee(plan, send(client, request))
        return _with_tee(plan, _response(httpx, plan, request))

    return send_captured


def _wrap_async(httpx: ModuleType, send: Any) -> Any:
    @wraps(send)
    async def send_captured(client: Any, request: Any) -> Any:
        if not active:
            return await send(client, request)
        body = await request.aread() if needs_body(request.method, request.url.path) else None
        plan = plan_for(request.method, request.url, body)
        if _may_try(plan, client, request):
            with sending(plan, request.url):
                return _with_tee(plan, await send(client, request))
        return _with_tee(plan, _response(httpx, plan, request))

    return send_captured


def _may_try(plan: Route, client: Any, request: Any) -> bool:
    if plan.instead_of_socket is None:
        return True
    transport = type(client._transport_for_url(request.url))
    return not plan.skip_mocks and not any(
        _OWN_SOCKETS.search(base.__name__) for base in transport.__mro__
    )


def _with_tee(plan: Route, response: Any) -> Any:
    if tee := plan.tee:
        tee.open(response.status_code, response.headers.get("content-type", ""), response)
        if hasattr(response, "_content"):
            tee.close(response.content)
        else:
            tee.on_iterator(response, "iter_bytes")
            tee.on_iterator(response, "aiter_bytes")
    return response


def _response(httpx: ModuleType, plan: Route, request: Any) -> Any:
    assert plan.instead_of_socket is not None
    status, content_type, body = plan.instead_of_socket()
    headers = {"content-type": content_type, "content-length": str(len(body))}
    # Left unread, as a real one is, so that a proxy can pass it on with `iter_raw`.
    stream = httpx.ByteStream(body)
    response = httpx.Response(status, headers=headers, stream=stream, request=request)
    response.elapsed = timedelta()
    return response
