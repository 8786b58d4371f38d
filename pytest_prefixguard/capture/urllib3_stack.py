"""requests and botocore, which both send through urllib3."""

import json
from contextvars import ContextVar
from functools import partial, wraps
from io import BytesIO
from types import ModuleType
from typing import Any
from urllib.parse import quote

from pytest_prefixguard.capture.network_block import bytes_of, plan_for, sending, unless_blocked
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.routing import Route, active, route
from pytest_prefixguard.capture.wire import Answer

_OPERATIONS = {
    "Converse": "converse",
    "ConverseStream": "converse-stream",
    "InvokeModel": "invoke",
    "InvokeModelWithResponseStream": "invoke-with-response-stream",
}
_sent: ContextVar[list[object] | None] = ContextVar("sent", default=None)


def _patch_connections(connection: ModuleType, patches: Patches) -> None:
    # A cassette stands in for these classes, and uses the real ones only to record.
    real = connection._HTTPConnection
    patches.wrap(real, "putrequest", unless_blocked)
    patches.wrap(connection.connection, "create_connection", unless_blocked)


def _patch_requests(sessions: ModuleType, patches: Patches) -> None:
    def respond(request: Any, answer: Answer) -> Any:
        return sessions.HTTPAdapter().build_response(request, _raw(answer))

    patches.wrap(sessions.Session, "send", partial(_wrap_send, respond))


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
    "requests.sessions": _patch_requests,
    "botocore.httpsession": _patch_botocore,
    "botocore.client": _patch_clients,
}


def _wrap_send(respond: Any, send: Any) -> Any:
    @wraps(send)
    def send_captured(session: Any, request: Any, **options: Any) -> Any:
        if not active:
            return send(session, request, **options)
        if (sent := _sent.get()) is not None:
            sent.append(request)
        plan = plan_for(request.method, request.url, request.body)
        if not plan.skip_mocks:
            with sending(plan, request.url):
                return _with_tee(plan, send(session, request, **options))
        assert plan.instead_of_socket
        return _with_tee(plan, respond(request, plan.instead_of_socket()))

    return send_captured


def _with_tee(plan: Route, response: Any) -> Any:
    if tee := plan.tee:
        tee.open(
            response.status_code, response.headers.get("content-type", ""), response.raw or response
        )
        if isinstance(response._content, bytes):
            tee.close(response._content)
        else:
            tee.on_reader(response.raw)
    return response


def _wrap_api_call(call: Any) -> Any:
    """botocore's Stubber answers before there is an HTTP request to see."""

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
            path = f"/model/{quote(arguments['modelId'], safe='')}/{_OPERATIONS[operation]}"
            body = arguments.get("body") or json.dumps(arguments, default=repr)
            plan = route("POST", "a stub", path, bytes_of(body))
            if plan.tee:
                plan.tee.close(json.dumps(response, default=repr).encode())
        return response

    return call_captured


def _raw(answer: Answer) -> Any:
    from urllib3 import HTTPResponse

    headers = {"content-type": answer.content_type, "content-length": str(len(answer.body))}
    return HTTPResponse(BytesIO(answer.body), headers, answer.status, preload_content=False)
