"""Call the user's functions, sync or async, from a sync or an async test."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import pytest

from pytest_prefixguard.trials.conversation import Invoke


@contextmanager
def outside_a_loop(twin: str) -> Iterator[Invoke]:
    """One loop for all calls, made only if one is needed; the thread's own is left alone."""
    with closing(asyncio.Runner(loop_factory=asyncio.new_event_loop)) as runner:

        async def invoke(function: Callable[..., Any], *args: object) -> Any:
            __tracebackhide__ = True
            value = function(*args)
            if not inspect.isawaitable(value):
                return value
            _refuse_running_loop(value, twin)
            return runner.run(_awaited(value))

        yield invoke


@contextmanager
def inside_a_loop() -> Iterator[Invoke]:
    """A sync `send` may run a loop of its own, so it gets a thread, the same for every turn."""
    with ThreadPoolExecutor(1) as thread:

        async def invoke(function: Callable[..., Any], *args: object) -> Any:
            __tracebackhide__ = True
            if args and not inspect.iscoroutinefunction(function):
                run = contextvars.copy_context().run
                value = await asyncio.wrap_future(thread.submit(run, function, *args))
            else:
                value = function(*args)
            return await value if inspect.isawaitable(value) else value

        yield invoke


async def _awaited(awaitable: Awaitable[object]) -> object:
    __tracebackhide__ = True
    return await awaitable


def _refuse_running_loop(awaitable: Awaitable[object], twin: str) -> None:
    __tracebackhide__ = True
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    if asyncio.iscoroutine(awaitable):
        awaitable.close()
    raise pytest.UsageError(f"in an async test, use `await prefixguard.{twin}`")
