"""One HTTP request, and what kind of call it is."""

import ipaddress
import re
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import orjson

from pytest_prefixguard.capture import unread_apis
from pytest_prefixguard.providers import Request, provider_at, read_request
from pytest_prefixguard.providers.responses import uncompressed

# Calls that have no prefix to check, but that a proxy on this machine could be billed for.
_BILLED = re.compile(
    r"/(?:embeddings|(?:api|v\d)/embed|completions|rerank|responses/compact|messages/batches"
    r"|images/(?:generations|edits|variations)|audio/(?:speech|transcriptions|translations)"
    r"|v1/(?:batches|videos|complete|threads/.*runs)|v1(?:alpha|beta1?)/(?:.+/)?interactions"
    r"|cachedContents|async-invoke|model/.+/invoke[\w-]*)/?$"
    r"|:(?:embedContent|batchEmbedContents|batchGenerateContent|\w*[pP]redict\w*)$"
)
# The end of each path that counts tokens: the field for the count, and the rest of its reply.
_COUNTERS: dict[str, tuple[str, dict[str, str]]] = {
    "/messages/count_tokens": ("input_tokens", {}),
    "/count-tokens:rawPredict": ("input_tokens", {}),
    "/responses/input_tokens": ("input_tokens", {"object": "response.input_tokens"}),
    "/count-tokens": ("inputTokens", {}),
    ":countTokens": ("totalTokens", {}),
}
RAW_SOCKET = "socket"
"""The scheme of a request that no HTTP library sent."""


class Call(NamedTuple):
    method: str
    host: str
    path: str
    body: bytes | None = None
    """None if it was left unread."""
    origin: str = ""
    """The scheme, host and port."""
    query: str = ""

    @classmethod
    def to(cls, method: str, url: str, body: bytes | None = None) -> Self:
        parts = urlsplit(url)
        return cls(method, parts.hostname or "", parts.path, body, origin_of(url), parts.query)


class ParsedCall(NamedTuple):
    """What a call turned out to be. With no field set, it has nothing to do with a model."""

    request: Request | None = None
    unreadable: str = ""
    """Why a model request could not be read."""
    counter: tuple[str, dict[str, str]] | None = None
    is_billed: bool = False

    @property
    def is_for_model(self) -> bool:
        return self.request is not None or bool(self.unreadable)


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def is_readable_path(path: str) -> bool:
    return provider_at(path) is not None or path.endswith(tuple(_COUNTERS))


def is_model_path(path: str) -> bool:
    """Whether the path looks like a model API's. An application's own endpoint may match too."""
    return bool(is_readable_path(path) or _BILLED.search(path) or unread_apis.is_named(path))


def read(call: Call) -> ParsedCall:
    if call.origin.startswith(f"{RAW_SOCKET}:"):
        return ParsedCall(unreadable="a request that is written to a raw socket cannot be read")
    if call.method == "GET":
        return ParsedCall(unreadable=unread_apis.websocket_at(call.origin, call.path))
    if call.method != "POST":
        return ParsedCall()
    counter = next((_COUNTERS[end] for end in _COUNTERS if call.path.endswith(end)), None)
    if counter is not None:
        return ParsedCall(counter=counter)
    parsed = ParsedCall() if call.body is None else _read_body(call.path, call.body)
    return parsed._replace(is_billed=bool(_BILLED.search(call.path)))


def _read_body(path: str, data: bytes) -> ParsedCall:
    try:
        body = orjson.loads(uncompressed(data))
        request = read_request(body, path)
    except Exception as error:  # whatever the body is, the call itself must go on
        # Chat and mail services have a /messages too, and take forms there.
        is_ambiguous = path.endswith("/messages") and not path.endswith("/v1/messages")
        is_model_api = provider_at(path) is not None and not is_ambiguous
        return ParsedCall(unreadable=_why_unreadable(error) if is_model_api else "")
    if request is not None or not isinstance(body, dict):
        return ParsedCall(request)
    if reason := unread_apis.named_api(path, body):
        return ParsedCall(unreadable=reason)
    if unread_apis.has_model_shape(path, body):
        return _read_at_unknown_path(body)
    return ParsedCall()


def _read_at_unknown_path(body: dict[str, object]) -> ParsedCall:
    """Read a request by the shape of its body.

    A gateway may have a path of its own for a body in one of the formats that we know.
    """
    reason = "it looks like a model request, in an API that prefixguard does not know"
    try:
        request = read_request(body) if body.get("model") and body.get("messages") else None
    except Exception as error:
        return ParsedCall(unreadable=f"{reason} ({_why_unreadable(error)})")
    return ParsedCall(request, "" if request else reason)


def _why_unreadable(error: Exception) -> str:
    is_syntax = isinstance(error, orjson.JSONDecodeError)
    return f"the body is not JSON ({error})" if is_syntax else str(error) or repr(error)
