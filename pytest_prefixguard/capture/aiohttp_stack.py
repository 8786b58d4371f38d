"""aiohttp.

Requests are seen above `_request`, which cassettes and mocks replace. A blocked one is given a
connection that lives in memory, so that aiohttp builds the response itself.
"""

import asyncio
import inspect
from functools import partial, wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.network_block import blocked, plan_for, sending
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import active, needs_body
from pytest_prefixguard.capture.tee import TeeReader
from pytest_prefixguard.capture.wire import Answer


def _patch(client: ModuleType, patches: Patches) -> None:
    patches.wrap(client.ClientSession, "request", partial(_wrap_request, client, None))
    for verb in ("get", "post", "put", "patch", "delete", "head", "options"):
        patches.wrap(client.ClientSession, verb, partial(_wrap_request, client, verb.upper()))
    patches.wrap(client.BaseConnector, "connect", partial(_wrap_connect, client.BaseConnector))


PATCHERS: dict[str, Patcher] = {"aiohttp.client": _patch}


def _wrap_request(client: ModuleType, verb: str | None, request: Any) -> Any:
    async def send(session: Any, method: str, url: Any, **options: Any) -> Any:
        if verb == "HEAD":
            options.setdefault("allow_redirects", False)
        address = session._build_url(url)
        body = _body(session, options) if needs_body(method.upper(), address.raw_path) else None
        plan = plan_for(method.upper(), address, body)
        with sending(plan, address):
            real = partial(inspect.unwrap(type(session)._request), session)
            response = await (real if plan.skip_mocks else session._request)(method, url, **options)
        if plan.tee:
            plan.tee.open(response.status, response.headers.get("content-type", ""), response)
            response.content = TeeReader(response.content, plan.tee)
        return response

    @wraps(request)
    def request_captured(session: Any, *args: Any, **options: Any) -> Any:
        if not active:
            return request(session, *args, **options)
        return client._RequestContextManager(send(session, *filter(None, [verb]), *args, **options))

    return request_captured


def _body(session: Any, options: dict[str, Any]) -> object:
    if options.get("json") is None:
        data = options.get("data")
        return getattr(data, "_value", data)  # a Payload holds what it was made from
    serialize = getattr(session, "_json_serialize_bytes", None) or session.json_serialize
    return serialize(options["json"])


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
    """Gives its one answer to the first thing that is written."""

    def __init__(self, protocol: asyncio.Protocol, answer: Answer) -> None:
        super().__init__()
        status, content_type, body = answer
        head = f"HTTP/1.1 {status} \r\ncontent-type: {content_type}\r\ncontent-length: {len(body)}"
        self._unsent = [(f"{head}\r\nconnection: close\r\n\r\n".encode(), body)]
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
        """All of the answer is delivered at once."""

    resume_reading = pause_reading
