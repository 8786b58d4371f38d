"""Who sees a request and who answers it, whatever HTTP stack it came through."""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from typing import NamedTuple

from pytest_prefixguard.capture import calls, retry_waits, wire
from pytest_prefixguard.capture.calls import Call, ParsedCall, is_readable_path, is_this_machine
from pytest_prefixguard.capture.fake_provider import FakeProvider
from pytest_prefixguard.capture.replay import RecordedResponse, Replay, ResponseLog
from pytest_prefixguard.capture.tee import Tee
from pytest_prefixguard.capture.wire import Answer
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.providers import Request

Listener = Callable[[Answer], None]


class Mode(IntEnum):
    """Who answers, from the most lenient to the strictest."""

    OBSERVE = 0
    """Nothing changes: the user's mock, cassette, server or provider answers."""
    OFFLINE = 1
    """In-process mocks answer. A model request that would reach a socket, even on loopback, goes
    to the replay or the fake provider instead. Other requests may reach this machine only."""
    FAKE = 2
    """The fake provider answers every model request. Others get an in-process mock or an error."""


class Route(NamedTuple):
    """What the HTTP stack is to do with a request."""

    instead_of_socket: Callable[[], Answer] | None = None
    """If set, the request may not reach a socket, and this answers if it would."""
    skip_mocks: bool = False
    tee: Tee | None = None
    """If set, it is to be given the response."""


Decision = tuple[Route, list[Listener]]


@dataclass(eq=False)
class Recording:
    mode: Mode = Mode.OBSERVE
    exclusive: bool = False
    provider: FakeProvider = field(default_factory=FakeProvider)
    on_request: Callable[[], None] | None = None
    listener: Callable[[Request], Listener] | None = None
    """Takes each request in place of `requests`, and gives a function that takes its response."""
    keeps_responses: bool = False
    """Fill `responses`, for each request that OFFLINE mode would keep off the network."""
    replay: Sequence[RecordedResponse] = field(default=(), repr=False)
    """In OFFLINE mode these answer in place of a socket, ahead of the fake provider."""
    subprocesses: bool = False
    """Route the requests of subprocesses as those of this process."""
    allow_hosts: Collection[str] = ()
    """Hosts that may be reached in any mode, though not with a model request or a billed call."""
    find_sender: Callable[[], object] | None = None
    """If set, each request keeps its body, and what this returns as its sender."""
    keeps_answers: bool = False
    answers: dict[int, Answer] = field(default_factory=dict, init=False, repr=False)
    """By the index of the request."""
    requests: list[Request] = field(default_factory=list, init=False, repr=False)
    unreadable: list[str] = field(default_factory=list, init=False)
    others: list[str] = field(default_factory=list, init=False)
    warnings: list[str] = field(default_factory=list, init=False)
    """Reasons why `requests` may be incomplete."""
    response_log: ResponseLog = field(default_factory=ResponseLog, init=False, repr=False)

    @property
    def responses(self) -> list[RecordedResponse]:
        return self.response_log.responses

    @cached_property
    def replayer(self) -> Replay:
        return Replay(self.replay)

    def sent_nothing(self) -> str:
        others = ", ".join(dict.fromkeys(self.others))
        return "sent no model request" + (f" (only {others})" if others else "")


@dataclass(eq=False)
class ParentCaptures(Recording):
    """In a subprocess, this is the outermost capture. It stands for those of the parent."""

    ask: Callable[[Call, bool], Decision] = field(kw_only=True)


active: list[Recording] = []
lock = threading.RLock()
# A forked child must not inherit the lock while another thread holds it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def needs_body(method: str, path: str) -> bool:
    """Whether the request's body has to be read.

    A model request may go to any path. A listener wants only those that can be read.
    """
    if method != "POST":
        return False
    return is_readable_path(path) or any(not each.listener for each in active)


def route(method: str, host: str, path: str, body: bytes | None, *, seen: bool = False) -> Route:
    return route_call(Call(method, host, path, body), seen=seen)


def route_call(call: Call, *, seen: bool = False) -> Route:
    """Record a request, unless an outer client has `seen` it, and say who answers."""
    plan, listeners = decide(call, seen)
    return plan._replace(tee=Tee(listeners)) if listeners else plan


def decide(call: Call, seen: bool) -> Decision:
    with lock:
        own = [each for each in active if not isinstance(each, ParentCaptures)]
        parent = next((each for each in active if isinstance(each, ParentCaptures)), None)
    plan, listeners = decide_among(own, call, seen)
    if parent is None:
        return plan, listeners
    parents_plan, parents_listeners = parent.ask(call, seen or any(r.exclusive for r in own))
    return plan if plan.instead_of_socket else parents_plan, listeners + parents_listeners


def decide_among(recordings: list[Recording], call: Call, seen: bool) -> Decision:
    if not recordings:
        return Route(), []
    parsed = calls.read(call)
    find_sender = next((each.find_sender for each in recordings if each.find_sender), None)
    if parsed.request and find_sender:
        request = replace(parsed.request, body=call.body, sender=find_sender())
        parsed = parsed._replace(request=request)
    with lock:
        listeners = [] if seen else list(_record(recordings, call, parsed))
        return _plan(recordings, call, parsed, seen), listeners


def allows(recordings: list[Recording], host: str) -> bool:
    return any(host == name.lower() for each in recordings for name in each.allow_hosts)


def _plan(recordings: list[Recording], call: Call, parsed: ParsedCall, seen: bool) -> Route:
    mode = max(recording.mode for recording in recordings)
    is_open = allows(recordings, call.host) or (mode is Mode.OFFLINE and is_this_machine(call.host))
    if mode is Mode.OBSERVE or (is_open and not _is_for_provider(parsed)):
        return Route()
    replayer = next((each.replayer for each in reversed(recordings) if each.replay), None)
    if mode is Mode.OFFLINE and replayer:
        answer = replayer.repeat(call, parsed) if seen else replayer.take(call, parsed)
        if answer is not None:
            return Route(lambda: retry_waits.noted(answer))
    if (request := parsed.request) is not None:
        provider = next(
            (r for r in reversed(recordings) if not r.listener), recordings[-1]
        ).provider
        # An unknown path may be the application's own endpoint, which a test client must reach.
        path = call.path if is_readable_path(call.path) else ""
        return Route(
            lambda: retry_waits.noted(provider.answer(request, path)),
            mode is Mode.FAKE and bool(path),
        )
    if parsed.counter is not None:
        name, rest = parsed.counter
        return Route(lambda: wire.plain({name: len(call.body or b"") // BYTES_PER_TOKEN, **rest}))
    what = parsed.unreadable or "the fake provider has no answer for it"
    reason = f"a {call.method} to {call.host} was kept off the network, and {what}"
    return Route(lambda: wire.refusal(f"{reason}; mock it in the test"))


def _is_for_provider(parsed: ParsedCall) -> bool:
    return parsed.is_for_model or parsed.is_billed or parsed.counter is not None


def _record(recordings: list[Recording], call: Call, parsed: ParsedCall) -> Iterator[Listener]:
    request, summary = parsed.request, f"{call.method} {call.host}"
    for recording in reversed(recordings):
        if recording.listener:
            yield from [recording.listener(request)] if request else []
        elif request is not None:
            if recording.keeps_answers:
                yield partial(recording.answers.__setitem__, len(recording.requests))
            recording.requests.append(request)
            if recording.on_request:
                recording.on_request()
        elif parsed.unreadable:
            recording.unreadable.append(f"{summary}: {parsed.unreadable}")
        else:
            recording.others.append(summary)
        if recording.keeps_responses and (
            _is_for_provider(parsed) or not is_this_machine(call.host)
        ):
            yield recording.response_log.expect(call, parsed)
        if recording.exclusive:
            break
