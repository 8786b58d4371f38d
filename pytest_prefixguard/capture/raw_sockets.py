"""Stop a model request that code writes to a socket itself, or through an unknown HTTP library."""

import re
from functools import wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.calls import RAW_SOCKET, Call
from pytest_prefixguard.capture.network_block import refuse_if_blocked
from pytest_prefixguard.capture.patches import Patcher, Patches

# The body may follow in a later write, so these are only paths that need no body to be told apart.
_REQUEST_LINE = re.compile(
    rb"POST \S*?(/v1/(?:messages|responses|completions|embeddings)|/chat/completions"
    rb"|:(?:streamG|g)enerateContent|/model/\S+/converse(?:-stream)?)(?:\?\S*)? HTTP/1"
)


def _wrap_write(write: Any) -> Any:
    @wraps(write)
    def write_unless_model_request(stream: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(data, bytes | bytearray) and (line := _REQUEST_LINE.match(data)):
            path = line[1].decode("latin-1")
            refuse_if_blocked(Call("POST", "a socket", path, origin=f"{RAW_SOCKET}://"))
        return write(stream, data, *args, **kwargs)

    return write_unless_model_request


def _patcher(class_name: str, *methods: str) -> Patcher:
    def patch(module: ModuleType, patches: Patches) -> None:
        for method in methods:
            if hasattr(owner := getattr(module, class_name), method):  # a test may have mocked it
                patches.wrap(owner, method, _wrap_write)

    return patch


PATCHERS: dict[str, Patcher] = {
    "socket": _patcher("socket", "send", "sendall"),
    "ssl": _patcher("SSLSocket", "sendall"),
    "asyncio.streams": _patcher("StreamWriter", "write"),
}
