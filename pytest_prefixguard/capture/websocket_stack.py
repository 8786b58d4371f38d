"""The websockets and websocket-client packages. aiohttp opens its WebSockets with a request.

Only the opening of a connection is seen. One that may not reach a socket is refused.
"""

from functools import partial, wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.calls import Call
from pytest_prefixguard.capture.network_block import refuse_if_blocked
from pytest_prefixguard.capture.patches import Patcher, Patches


def _patch(name: str, module: ModuleType, patches: Patches) -> None:
    """Each client gives the URL to the function `name` before it opens a socket."""
    if hasattr(module, name):
        patches.wrap(module, name, _wrap_opening)


def _wrap_opening(function: Any) -> Any:
    @wraps(function)
    def open_captured(url: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_if_blocked(Call.to("GET", str(url)))
        return function(url, *args, **kwargs)

    return open_captured


PATCHERS: dict[str, Patcher] = {
    "websockets.asyncio.client": partial(_patch, "parse_uri"),
    "websockets.sync.client": partial(_patch, "parse_uri"),
    "websockets.legacy.client": partial(_patch, "parse_uri"),
    "websocket._core": partial(_patch, "connect"),
}
