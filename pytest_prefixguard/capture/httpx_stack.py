"""Capture for httpx and httpx2, which have the same internals.

Requests are seen in the client, above every transport and mock. They are stopped where httpcore
queues them for a connection, below every mock and before any socket, new or kept alive. Responses
are copied from the stream that the client gives each of them, which every way of reading uses.
"""

import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial, wraps
from itertools import chain, repeat
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.network_block import unless_blocked
from pytest_prefixguard.capture.outgoing import Outgoing, is_body_needed
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import active
from pytest_prefixguard.capture.tee import Tee, closes_tee, copies_pieces, tee_of
from pytest_prefixguard.capture.upload import Upload
from pytest_prefixguard.capture.wire import Answer

# These transports open sockets without httpcore, so they are never tried.
_OWN_SOCKETS = re.compile(r"aiohttp|curl|reqwest", re.IGNORECASE)


def _patch_clients(httpx: ModuleType, patches: Patches) -> None:
    if hasattr(httpx, "Client"):
        patches.wrap(httpx.Client, "_send_single_request", partial(_wrap_sync, httpx))
        patches.wrap(httpx.AsyncClient, "_send_single_request", partial(_wrap_async, httpx))
        patches.wrap(httpx._client.BoundSyncStream, "__iter__", copies_pieces)
        patches.wrap(httpx._client.BoundSyncStream, "close", closes_tee)
        patches.wrap(httpx._client.BoundAsyncStream, "__aiter__", _copies_async_pieces)
        patches.wrap(httpx._client.BoundAsyncStream, "aclose", closes_tee)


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
        if not active or not isinstance(request.stream, httpx.SyncByteStream):
            return send(client, request)
        body, stream = _body_of(httpx, request), request.stream
        if isinstance(body, Upload):
            stream = httpx._content.IteratorByteStream(_Resendable(body.copy(stream), stream))
        outgoing, response = Outgoing(request.method, request.url, body), None
        if _may_try(outgoing, client):
            with outgoing.sending(), _sent_from(stream, request):
                response = send(client, request)
        if response is None:
            return _response(httpx, outgoing.answer(), request)
        return outgoing.copy_response(_attach, response)

    return send_captured


def _wrap_async(httpx: ModuleType, send: Any) -> Any:
    @wraps(send)
    async def send_captured(client: Any, request: Any) -> Any:
        if not active or not isinstance(request.stream, httpx.AsyncByteStream):
            return await send(client, request)
        body, stream = _body_of(httpx, request), request.stream
        if isinstance(body, Upload):
            copy = await body.copy_async(stream)
            stream = httpx._content.AsyncIteratorByteStream(_Resendable(copy, stream))
        outgoing, response = Outgoing(request.method, request.url, body), None
        if _may_try(outgoing, client):
            with outgoing.sending(), _sent_from(stream, request):
                response = await send(client, request)
        if response is None:
            return _response(httpx, outgoing.answer(), request)
        return outgoing.copy_response(_attach, response)

    return send_captured


def _body_of(httpx: ModuleType, request: Any) -> bytes | Upload | None:
    if isinstance(request.stream, httpx.ByteStream):
        return b"".join(request.stream)
    if request.headers.get("content-type", "").startswith("multipart/"):
        return None
    return Upload() if is_body_needed(request.method, request.url) else None


class _Resendable:
    """A request body that yields our copy first, and the application's own stream on a retry."""

    def __init__(self, copy: Any, original: Any) -> None:
        self._streams = chain([copy], repeat(original))

    def __iter__(self) -> Any:
        return iter(next(self._streams))

    def __aiter__(self) -> Any:
        return aiter(next(self._streams))


@contextmanager
def _sent_from(stream: object, request: Any) -> Iterator[None]:
    original, request.stream = request.stream, stream
    try:
        yield
    finally:
        if request.stream is stream:  # a transport that reads the body puts its own there
            request.stream = original


def _may_try(outgoing: Outgoing, client: Any) -> bool:
    plan = outgoing.plan_so_far
    if plan.instead_of_socket is None:
        return True
    transport = type(client._transport_for_url(outgoing.url))
    return not plan.skip_mocks and not any(
        _OWN_SOCKETS.search(base.__name__) for base in transport.__mro__
    )


def _attach(tee: Tee, response: Any) -> None:
    is_read = hasattr(response, "_content")
    tee.begin(response.status_code, response.headers, is_decoded=is_read)
    if is_read:
        tee.close(response.content)
    else:
        tee.watch(response.stream)


def _copies_async_pieces(method: Any) -> Any:
    @wraps(method)
    def iterate(stream: Any) -> Any:
        return _AsyncCopy(method(stream), tee) if (tee := tee_of(stream)) else method(stream)

    return iterate


class _AsyncCopy(AsyncGenerator[bytes, None]):
    """Copies an async stream as it is read.

    It is a class, because the event loop would close a second generator in a task of its own.
    """

    def __init__(self, pieces: AsyncGenerator[bytes, None], tee: Tee) -> None:
        self._pieces, self._tee = pieces, tee

    async def asend(self, value: None) -> bytes:
        try:
            piece = await self._pieces.asend(value)
        except BaseException:  # the end of the body, or an error that has ended the generator
            self._tee.close()
            raise
        self._tee.feed(piece)
        return piece

    async def athrow(self, *error: Any) -> bytes:
        return await self._pieces.athrow(*error)

    async def aclose(self) -> None:
        await self._pieces.aclose()


def _response(httpx: ModuleType, answer: Answer, request: Any) -> Any:
    # Left unread, as a real one is, so that a proxy can pass it on with `iter_raw`.
    stream = httpx.ByteStream(answer.body)
    response = httpx.Response(answer.status, headers=answer.headers, stream=stream, request=request)
    response.elapsed = timedelta()
    return response
