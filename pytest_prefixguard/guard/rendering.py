"""Call a user's render and read the prefixes out of what it sends or returns."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from pytest_prefixguard import terms
from pytest_prefixguard.cache import stable_prefix
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import FakeProvider
from pytest_prefixguard.guard.errors import PrefixUnchecked
from pytest_prefixguard.mutations.reads import Place, find_sender
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import PromptError, Request, to_request
from pytest_prefixguard.sandbox.paths import as_original
from pytest_prefixguard.trials.agent import Invoke, NoConversation
from pytest_prefixguard.trials.check import ConversationCheck, opening_prefixes
from pytest_prefixguard.trials.conversation import converse
from pytest_prefixguard.trials.options import Options


async def requests_of(
    render: Callable[[], object], invoke: Invoke, options: Options, on_request: Callable[[], None]
) -> list[Request]:
    """Call the render, and return the requests that it sent, or else the value that it returned."""
    __tracebackhide__ = True
    provider = FakeProvider(options.replies)
    with Capture(
        Mode.FAKE, True, provider, on_request, subprocesses=True, find_sender=find_sender
    ) as capture:
        value = await invoke(render)
    refuse_unreadable(capture)
    try:
        return capture.requests or [to_request(value)]
    except PromptError as error:
        raise PrefixUnchecked(
            f"no prefix to check: render() {capture.sent_nothing()}, and {error}"
        ) from None


async def prefixes_of(requests: Awaitable[list[Request]]) -> tuple[Prefix, ...]:
    __tracebackhide__ = True
    try:
        return _prefixes(await requests)
    except PromptError as error:
        raise PrefixUnchecked(f"no prefix to check: {error}") from None


def _prefixes(requests: list[Request]) -> tuple[Prefix, ...]:
    """Return the requests' prefixes. A side call may have none, so long as some request has one."""
    found, errors = [], []
    for request in requests:
        try:
            found.append(stable_prefix(request))
        except PromptError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return tuple(found)


def refuse_unreadable(capture: Capture) -> None:
    __tracebackhide__ = True
    if capture.provider.script_error:
        raise capture.provider.script_error
    if capture.unreadable:
        raise PrefixUnchecked(f"a model request could not be read: {capture.unreadable[0]}")


async def render_conversation(
    conversation_check: ConversationCheck, turns: int
) -> tuple[Prefix, ...]:
    """Run a conversation for that many turns, and return its opening prefixes."""
    __tracebackhide__ = True
    try:
        conversation = await converse(conversation_check.plan, turns)
    except NoConversation as error:
        raise PrefixUnchecked(f"{terms.NO_CONVERSATION}{error}") from None
    if turns == conversation_check.plan.turns:
        conversation_check.conversation = conversation
    return opening_prefixes(conversation)


def source_of(function: Any) -> Place | None:
    while isinstance(function, functools.partial):
        function = function.func
    if callable(function) and not inspect.isroutine(function) and not inspect.isclass(function):
        function = getattr(function, "__wrapped__", type(function).__call__)
    if inspect.isclass(function):
        with suppress(OSError, TypeError):
            return Place(
                as_original(inspect.getfile(function)), inspect.getsourcelines(function)[1], ""
            )
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Place.of(code, code.co_firstlineno) if code else None
