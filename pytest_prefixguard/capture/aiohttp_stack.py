"""Capture for aiohttp.

Requests are seen in `_request`, and also in the methods that call it, since a cassette or a mock
may replace it. A blocked one is given a connection that lives in memory, so that aiohttp builds the
response itself. A response is copied as its bytes arrive, below every way of reading it.
"""

import asyncio
import inspect
from collections.abc import AsyncIterable
from functools import partial, wraps
from types import ModuleType, SimpleNamespace
from typing import Any

from pytest_prefixguard.capture.memory_socket import head_of
from pytest_prefixguard.capture.network_block import blocked
from pytest_prefixguard.capture.outgoing import Outgoing, is_body_needed, is_unseen
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import active
from pytest_prefixguard.capture.tee import Tee, closes_tee, tee_of
from pytest_prefixguard.capture.upload import Upload
from pytest_prefixguard.capture.wire import Answer

_CALLERS_OF_REQUEST = ("request", "get", "post", "put", "patch", "delete", "head", "options")


def _patch(client: ModuleType, patches: Patches) -> None:
    for name in _CALLERS_OF_REQUEST:
        code = getattr(getattr(client.ClientSession, name), "__code__", None)
        if code and code.co_filename == client.__file__:  # and not the application's mock
            patches.wrap(client.ClientSession, name, _wrap_caller)
    if inspect.isfunction(client.ClientSession._request):  # a Mock takes no `self`
        patches.wrap(client.ClientSession, "_request", _wrap_request)
    patches.wrap(client.BaseConnector, "connect", partial(_wrap_connect, client.BaseConnector))


def _patch_streams(streams: ModuleType, patches: Patches) -> None:
    patches.wrap(streams.StreamReader, "feed_data", _wrap_feed_data)
    patches.wrap(streams.StreamReader, "feed_eof", closes_tee)
    patches.wrap(streams.StreamReader, "set_exception", closes_tee)


PATCHERS: dict[str, Patcher] = {"aiohttp.client": _patch, "aiohttp.streams": _patch_streams}


def _wrap_caller(caller: Any) -> Any:
    @wraps(caller)
    def caller_captured(session: Any, *args: Any, **options: Any) -> Any:
        if active:  # these methods use nothing of the session but its `_request`
            session = SimpleNamespace(_request=partial(_send, session, session._request))
        return caller(session, *args, **options)

    return caller_captured


def _wrap_request(request: Any) -> Any:
    @wraps(request)
    async def request_captured(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        return await _send(session, partial(request, session), method, str_or_url, **options)

    return request_captured


async def _send(session: Any, request: Any, method: str, url: Any, /, **options: Any) -> Any:
    try:
        address = session._build_url(url)
        is_captured = is_unseen(address)
        body = _body(session, options) if is_captured and is_body_needed(method, address) else None
    except Exception:  # aiohttp will meet the same fault, and report it in its own way
        is_captured = False
    if not is_captured:
        return await request(method, url, **options)
    if isinstance(body, AsyncIterable):
        pieces, body = body, Upload()
        options["data"] = await body.copy_async(pieces)
    outgoing = Outgoing(method, address, body)
    if outgoing.plan_so_far.skip_mocks:
        request = partial(inspect.unwrap(type(session)._request), session)
    with outgoing.sending():
        response = await request(method, url, **options)
    decompresses = options.get("auto_decompress")
    is_decoded = session.auto_decompress if decompresses is None else decompresses
    return outgoing.copy_response(partial(_attach, is_decoded), response)


def _body(session: Any, options: dict[str, Any]) -> object:
    if options.get("json") is None:
        data = options.get("data")
        value = getattr(data, "_value", data)  # a Payload holds what it was made from
        # aiohttp takes headers from a Payload, a multipart writer or a file. A copy has none.
        is_plain = value is data and not hasattr(data, "headers") and not hasattr(data, "read")
        return None if isinstance(value, AsyncIterable) and not is_plain else value
    serialize = getattr(session, "_json_serialize_bytes", None) or session.json_serialize
    return serialize(options["json"])


def _attach(is_decoded: bool, tee: Tee, response: Any) -> None:
    tee.begin(response.status, response.headers, is_decoded=is_decoded)
    if isinstance(response._body, bytes):  # a cassette or a middleware has read it
        return tee.close(response._body)
    reader = response.content
    if buffer := getattr(reader, "_buffer", None):
        tee.feed(b"".join(buffer)[reader._buffer_offset :])
    return tee.close() if reader.is_eof() or reader.exception() else tee.watch(reader, response)


def _wrap_feed_data(feed_data: Any) -> Any:
    @wraps(feed_data)
    def feed_tee_too(reader: Any, data: bytes, *args: Any, **kwargs: Any) -> Any:
        if tee := tee_of(reader):
            tee.feed(data)
        return feed_data(reader, data, *args, **kwargs)

    return feed_tee_too


def _wrap_connect(base: Any, connect: Any) -> Any:
    @wraps(connect)
    async def connect_unless_blocked(connector: Any, *args: Any, **kwargs: Any) -> Any:
        if plan := blocked.get():
            assert plan.instead_of_socket
            answer, connector = plan.instead_of_socket(), base(force_close=True)

            async def in_memory(*_: Any, **__: Any) -> Any:
                return _Transport(connector._factory(), answer).protocol

            connector._create_connection = in_memory
        return await connect(connector, *args, **kwargs)

    return connect_unless_blocked


class _Transport(asyncio.Transport):
    """An in-memory transport that answers the first write with a prepared response."""

    def __init__(self, protocol: asyncio.Protocol, answer: Answer) -> None:
        super().__init__()
        self._unsent = [(head_of(answer), answer.body)]
        self._closed = False
        self.protocol = protocol
        protocol.connection_made(self)

    def write(self, data: Any) -> None:
        if self._unsent:
            head, body = self._unsent.pop()
            answer = head if data[:5] == b"HEAD " else head + body
            asyncio.get_running_loop().call_soon(self.protocol.data_received, answer)

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.protocol.connection_lost(None)

    def abort(self) -> None:
        self.close()

    def pause_reading(self) -> None:
        """Do nothing, since the whole answer is delivered at once."""

    resume_reading = pause_reading
