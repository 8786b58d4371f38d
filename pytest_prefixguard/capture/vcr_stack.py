"""Capture for vcrpy, whose connections play a cassette without reaching `http.client`."""

from collections.abc import Iterator
from functools import partial, wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.http_client_stack import attach_http_response
from pytest_prefixguard.capture.network_block import bytes_of
from pytest_prefixguard.capture.outgoing import Outgoing, is_unseen
from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.tee import Tee


def _patch_cassettes(stubs: ModuleType, patches: Patches) -> None:
    patches.wrap(stubs.VCRConnection, "getresponse", partial(_wrap_cassette, stubs))


PATCHERS: dict[str, Patcher] = {"vcr.stubs": _patch_cassettes}


def _wrap_cassette(stubs: ModuleType, getresponse: Any) -> Any:
    @wraps(getresponse)
    def getresponse_captured(connection: Any, *args: Any, **kwargs: Any) -> Any:
        request, response = connection._vcr_request, None
        if not is_unseen(request.uri):
            return getresponse(connection, *args, **kwargs)
        body = request.body
        whole = b"".join(map(bytes_of, body)) if isinstance(body, Iterator) else body
        outgoing = Outgoing(request.method, request.uri, whole)
        if not outgoing.plan.skip_mocks:
            with outgoing.sending():
                response = getresponse(connection, *args, **kwargs)
        if response is not None:
            return outgoing.copy_response(attach_recorded, response)
        answer = outgoing.answer()
        recorded = {
            "status": {"code": answer.status, "message": ""},
            "headers": {name: [value] for name, value in answer.headers.items()},
            "body": {"string": answer.body},
        }
        return stubs.VCRHTTPResponse(recorded)

    return getresponse_captured


def attach_recorded(tee: Tee, response: Any) -> None:
    """A response from a cassette has all of its body at hand. An ignored host gives a real one."""
    if not hasattr(response, "recorded_response"):
        attach_http_response(tee, response)
        return
    tee.begin(response.status, response.headers)
    tee.close(response.recorded_response["body"]["string"])
