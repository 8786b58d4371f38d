"""Who sees a request and who answers it, whatever HTTP stack it came through."""

import ipaddress
import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import orjson

from pytest_prefixguard.capture import wire
from pytest_prefixguard.capture.fake_provider import FakeProvider
from pytest_prefixguard.capture.tee import Tee
from pytest_prefixguard.capture.wire import Answer
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.providers import Request, provider_at, read_request
from pytest_prefixguard.providers.responses import uncompressed

# Calls that have no prefix to check, but that a proxy on this machine could be billed for.
_BILLED = re.compile(
    r"/(?:embeddings|completions|rerank|responses/compact|messages/batches|api/(?:chat|generate)"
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


class Mode(IntEnum):
    """Who answers, from the most lenient to the strictest."""

    OBSERVE = 0
    """Nothing changes: the user's mock, cassette, server or provider answers."""
    OFFLINE = 1
    """In-process mocks answer. A model request that would reach a socket, even on loopback, goes
    to the fake provider instead. Other requests may reach this machine and no other."""
    FAKE = 2
    """The fake provider answers every model request. Others get an in-process mock or an error."""


@dataclass(eq=False)
class Recording:
    mode: Mode = Mode.OBSERVE
    exclusive: bool = False
    provider: FakeProvider = field(default_factory=FakeProvider)
    on_request: Callable[[], None] | None = None
    listener: Callable[[Request], Callable[[Answer], None]] | None = None
    """Takes each request in place of `requests`, and gives a function that takes its response."""
    requests: list[Request] = field(default_factory=list, init=False, repr=False)
    unreadable: list[str] = field(default_factory=list, init=False)
    others: list[str] = field(default_factory=list, init=False)

    def sent_nothing(self) -> str:
        others = ", ".join(dict.fromkeys(self.others))
        return "sent no model request" + (f" (only {others})" if others else "")


class Route(NamedTuple):
    """What the HTTP stack is to do with a request."""

    instead_of_socket: Callable[[], Answer] | None = None
    """If set, the request may not reach a socket, and this answers if it would."""
    skip_mocks: bool = False
    tee: Tee | None = None
    """If set, it is to be given the response."""


active: list[Recording] = []
lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not be born with another thread's hold on it
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def needs_body(method: str, path: str) -> bool:
    """Other bodies are left unread: one may be a large upload."""
    return method == "POST" and (provider_at(path) is not None or path.endswith(tuple(_COUNTERS)))


def route(method: str, host: str, path: str, body: bytes | None, *, seen: bool = False) -> Route:
    """Record a request, unless an outer client has `seen` it, and say who answers."""
    listeners: list[Callable[[Answer], None]] = []
    plan = _route(method, host, path, body, None if seen else listeners)
    return plan._replace(tee=Tee(listeners)) if listeners else plan


def _route(
    method: str,
    host: str,
    path: str,
    body: bytes | None,
    listeners: list[Callable[[Answer], None]] | None,
) -> Route:
    request, unreadable = None, ""
    counter = next((_COUNTERS[end] for end in _COUNTERS if path.endswith(end)), None)
    if body is not None and counter is None:
        try:
            request = read_request(orjson.loads(uncompressed(body)), path)
        except Exception as error:  # whatever the body is, the call itself must go on
            # Chat and mail services have a /messages too, and take forms there.
            if not path.endswith("/messages") or path.endswith("/v1/messages"):
                unreadable = _why_unreadable(error)
    with lock:
        if not active:
            return Route()
        mode = max(recording.mode for recording in active)
        if listeners is not None:
            listeners += _record(request, unreadable, f"{method} {host}")
        provider = next(
            (each for each in reversed(active) if not each.listener), active[-1]
        ).provider
    if mode is Mode.OBSERVE:
        return Route()
    if request is not None:
        return Route(lambda: provider.answer(request, path), mode is Mode.FAKE)
    if counter is not None and body is not None:
        name, rest = counter
        return Route(lambda: wire.plain({name: len(body) // BYTES_PER_TOKEN, **rest}))
    may_bill = unreadable or (method == "POST" and _BILLED.search(path))
    if mode is Mode.OFFLINE and _is_this_machine(host) and not may_bill:
        return Route()
    what = unreadable or "the fake provider has no answer for it"
    reason = f"a {method} to {host} was kept off the network, and {what}; mock it in the test"
    return Route(lambda: wire.refusal(reason))


def _why_unreadable(error: Exception) -> str:
    is_syntax = isinstance(error, orjson.JSONDecodeError)
    return f"the body is not JSON ({error})" if is_syntax else str(error) or repr(error)


def _record(
    request: Request | None, unreadable: str, summary: str
) -> Iterator[Callable[[Answer], None]]:
    for recording in reversed(active):
        if recording.listener:
            yield from [recording.listener(request)] if request else []
        elif request is not None:
            recording.requests.append(request)
            if recording.on_request:
                recording.on_request()
        elif unreadable:
            recording.unreadable.append(f"{summary}: {unreadable}")
        else:
            recording.others.append(summary)
        if recording.exclusive:
            break


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
