"""Call a user's render and read the prefixes out of what it sends or returns."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from pytest_prefixguard.cache import stable_prefix
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.guard.errors import PrefixUnchecked
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import PromptError, Request, to_request

Wait = Callable[[Awaitable[object]], Awaitable[object]]


async def rendered(render: Callable[[], object], wait: Wait) -> tuple[Prefix, ...]:
    """Sent requests go before the returned value, which is then likely the SDK's reply."""
    __tracebackhide__ = True
    with Capture(Mode.FAKE, exclusive=True) as capture:
        value = render()
        if inspect.isawaitable(value):
            value = await wait(value)
    refuse_unreadable(capture)
    try:
        return _prefixes(capture.requests or [to_request(value)])
    except PromptError as error:
        sent = "" if capture.requests else f"render() {sent_nothing(capture)}, and "
        raise PrefixUnchecked(f"no prefix to check: {sent}{error}") from None


def _prefixes(requests: list[Request]) -> tuple[Prefix, ...]:
    """A side call, as for a title, may have no prefix, so long as some request has one."""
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
    if capture.unreadable:
        raise PrefixUnchecked(f"a model request could not be read: {capture.unreadable[0]}")


def sent_nothing(capture: Capture) -> str:
    others = ", ".join(dict.fromkeys(capture.others))
    return "sent no model request" + (f" (only {others})" if others else "")


def source_of(function: Any) -> Place | None:
    while isinstance(function, functools.partial):
        function = function.func
    if callable(function) and not inspect.isroutine(function) and not inspect.isclass(function):
        function = getattr(function, "__wrapped__", type(function).__call__)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Place(code.co_filename, code.co_firstlineno, code.co_name) if code else None
