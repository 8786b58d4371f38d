"""Capture for urllib3, and for requests and botocore, which send through it.

A request is seen in the highest of these that it passes, which is above that library's mocks.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial, wraps
from io import BytesIO
from types import ModuleType
from typing import Any
from urllib.parse import quote

from pytest_prefixguard.capture.network_block import bytes_of, unless_blocked
from pytest_prefixguard.capture.outgoing import Outgoing, is_body_needed, is_unseen, url_of
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import active, route
from pytest_prefixguard.capture.tee import Tee, closes_tee, copies_pieces, copies_reads
from pytest_prefixguard.capture.upload import Upload
from pytest_prefixguard.capture.vcr_stack import attach_recorded
from pytest_prefixguard.capture.wire import Answer

_OPERATIONS = {
    "Converse": "converse",
    "ConverseStream": "converse-stream",
    "InvokeModel": "invoke",
    "InvokeModelWithResponseStream": "invoke-with-response-stream",
}
_BLOCK_SIZE = 16384
_sent: ContextVar[list[object] | None] = ContextVar("sent", default=None)


def _patch_connections(connection: ModuleType, patches: Patches) -> None:
    # For HTTPS, urllib3 connects before it gives the request to http.client.
    patches.wrap(connection.connection, "create_connection", unless_blocked)


def _patch_pools(pools: ModuleType, patches: Patches) -> None:
    patches.wrap(pools.HTTPConnectionPool, "urlopen", _wrap_urlopen)


def _patch_responses(responses: ModuleType, patches: Patches) -> None:
    # Every way of reading a body gets its bytes from one of the first two. The third finds its end.
    response = responses.HTTPResponse
    for name in ("_fp_read", "_handle_chunk", "_update_chunk_length"):
        if hasattr(response, name):
            patches.wrap(response, name, partial(copies_reads, _is_finished))
    patches.wrap(response, "close", closes_tee)


def _patch_requests(sessions: ModuleType, patches: Patches) -> None:
    def respond(request: Any, answer: Answer) -> Any:
        return sessions.HTTPAdapter().build_response(request, _raw(answer))

    patches.wrap(sessions.Session, "send", partial(_wrap_send, respond))


def _patch_requests_responses(models: ModuleType, patches: Patches) -> None:
    patches.wrap(models.Response, "iter_content", copies_pieces)


def _patch_botocore(httpsession: ModuleType, patches: Patches) -> None:
    def respond(request: Any, answer: Answer) -> Any:
        raw = _raw(answer)
        return httpsession.botocore.awsrequest.AWSResponse(
            request.url, raw.status, raw.headers, raw
        )

    patches.wrap(httpsession.URLLib3Session, "send", partial(_wrap_send, respond))


def _patch_clients(client: ModuleType, patches: Patches) -> None:
    patches.wrap(client.BaseClient, "_make_api_call", _wrap_api_call)


PATCHERS: dict[str, Patcher] = {
    "urllib3.connection": _patch_connections,
    "urllib3.connectionpool": _patch_pools,
    "urllib3.response": _patch_responses,
    "requests.sessions": _patch_requests,
    "requests.models": _patch_requests_responses,
    "botocore.httpsession": _patch_botocore,
    "botocore.client": _patch_clients,
}


def _as_method(original: Any) -> Any:
    """A Mock that a test has put in place of a method is called without `self`."""
    if hasattr(type(original), "__get__"):
        return original
    return lambda _, *args, **kwargs: original(*args, **kwargs)


def _wrap_urlopen(urlopen: Any) -> Any:
    urlopen = _as_method(urlopen)

    @wraps(urlopen)
    def urlopen_captured(
        pool: Any, method: str, url: str, body: Any = None, *args: Any, **options: Any
    ) -> Any:
        address = url_of(pool.host, pool.port, url)
        if not is_unseen(address):
            return urlopen(pool, method, url, body, *args, **options)
        outgoing, body = _outgoing(method, address, body)
        response = None
        if not outgoing.plan_so_far.skip_mocks:
            with outgoing.sending():
                response = urlopen(pool, method, url, body, *args, **options)
        if response is None:
            return _raw(outgoing.answer(), preload=options.get("preload_content", True))
        return outgoing.copy_response(_attach_raw, response)

    return urlopen_captured


def _wrap_send(respond: Any, send: Any) -> Any:
    send = _as_method(send)

    @wraps(send)
    def send_captured(session: Any, request: Any, **options: Any) -> Any:
        if not active or not hasattr(request, "body"):  # requests rejects an unprepared one
            return send(session, request, **options)
        if (sent := _sent.get()) is not None:
            sent.append(request)
        original, response = request.body, None
        outgoing, request.body = _outgoing(request.method, request.url, original)
        copy = request.body
        try:
            if not outgoing.plan_so_far.skip_mocks:
                with outgoing.sending():
                    response = send(session, request, **options)
        finally:
            if request.body is copy:
                request.body = original
        if response is None:
            return respond(request, outgoing.answer())
        return outgoing.copy_response(_attach, response)

    return send_captured


def _outgoing(method: str, url: str, body: Any) -> tuple[Outgoing, Any]:
    """Return the `Outgoing` and the body to send, which is a copy if it can be read only once."""
    if not is_body_needed(method, url):
        return Outgoing(method, url, body), body
    if isinstance(body, list | tuple):
        return Outgoing(method, url, b"".join(map(bytes_of, body))), body
    is_file = hasattr(body, "read")
    if _can_rewind(body) or not (is_file or isinstance(body, Iterator)):
        return Outgoing(method, url, body), body
    upload = Upload()
    pieces = iter(lambda: body.read(_BLOCK_SIZE) or None, None) if is_file else body
    return Outgoing(method, url, upload), upload.copy(pieces)


def _can_rewind(body: Any) -> bool:
    with suppress(AttributeError, OSError, ValueError):
        body.seek(body.tell())
        return True
    return False


def _attach(tee: Tee, response: Any) -> None:
    """Attach the tee to a response of requests or botocore."""
    if isinstance(response._content, bytes):
        tee.begin(response.status_code, response.headers, is_decoded=True)
        tee.close(response._content)
    elif hasattr(response.raw, "stream"):
        _attach_raw(tee, response.raw)
    else:  # an adapter of the application's own has made it from a plain file
        tee.begin(response.status_code, response.headers, is_decoded=True)
        tee.watch(response)


def _attach_raw(tee: Tee, raw: Any) -> None:
    if hasattr(raw, "recorded_response"):
        return attach_recorded(tee, raw)
    is_read = raw._body is not None or raw.isclosed()
    tee.begin(raw.status, raw.headers, is_decoded=is_read and raw.decode_content)
    return tee.close(raw._body) if is_read else tee.watch(raw)


def _is_finished(raw: Any) -> bool:
    file = raw._fp
    if isinstance(file, BytesIO) and not file.closed:  # as a mock makes it
        return file.tell() == len(file.getvalue())
    return raw.chunk_left == 0 or bool(raw.isclosed()) or getattr(file, "length", None) == 0


def _wrap_api_call(call: Any) -> Any:
    """Capture botocore's calls early, since its Stubber answers before there is an HTTP request."""

    call = _as_method(call)

    @wraps(call)
    def call_captured(client: Any, operation: str, arguments: Any) -> Any:
        if not active or operation not in _OPERATIONS:
            return call(client, operation, arguments)
        sent: list[object] = []
        token = _sent.set(sent)
        try:
            response = call(client, operation, arguments)
        finally:
            _sent.reset(token)
        if not sent:
            model = quote(str(arguments.get("modelId")), safe="")
            body = arguments.get("body") or json.dumps(arguments, default=repr)
            plan = route(
                "POST", "a stub", f"/model/{model}/{_OPERATIONS[operation]}", bytes_of(body)
            )
            if plan.tee:
                stubbed = json.dumps(response, default=repr).encode()
                plan.tee.tell(Answer(200, "application/json", stubbed))
        return response

    return call_captured


def _raw(answer: Answer, *, preload: bool = False) -> Any:
    from urllib3 import HTTPResponse

    headers = answer.headers
    return HTTPResponse(BytesIO(answer.body), headers, answer.status, preload_content=preload)
