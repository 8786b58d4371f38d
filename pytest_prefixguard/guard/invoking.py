"""Call the user's functions, sync or async, from a sync or an async test."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from types import ModuleType
from typing import Any

import pytest

from pytest_prefixguard.capture.patches import Patches
from pytest_prefixguard.trials.agent import Invoke


@contextmanager
def outside_a_loop(twin: str) -> Iterator[Invoke]:
    """Call the user's functions from a sync test.

    Async ones share one event loop, which is made only if it is needed. The thread's own loop is
    left alone.
    """
    with closing(asyncio.Runner(loop_factory=asyncio.new_event_loop)) as runner:
        task = _OneTask()

        async def invoke(function: Callable[..., Any], *args: object) -> Any:
            __tracebackhide__ = True
            value = function(*args)
            if not inspect.isawaitable(value):
                return value
            _refuse_running_loop(value, twin)
            return runner.run(task.result_of(value))

        yield invoke


@contextmanager
def inside_a_loop() -> Iterator[Invoke]:
    """Call the user's functions from an async test.

    A sync `send` may run a loop of its own, so it gets a thread, the same for every turn.
    """
    with ThreadPoolExecutor(1) as thread, _sqlite_in_any_thread():

        async def invoke(function: Callable[..., Any], *args: object) -> Any:
            __tracebackhide__ = True
            if args and not inspect.iscoroutinefunction(function):
                run = contextvars.copy_context().run
                value = await asyncio.wrap_future(thread.submit(run, function, *args))
            else:
                value = function(*args)
            return await value if inspect.isawaitable(value) else value

        yield invoke


def _sqlite_in_any_thread() -> AbstractContextManager[None]:
    """`make_agent` opens a connection, and `send` uses it in the thread that we have given it."""

    def unchecked(connect: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **options: Any) -> Any:
            if len(args) < 5:  # else the fifth is this option
                options.setdefault("check_same_thread", False)
            return connect(*args, **options)

        return wrapper

    def patch(module: ModuleType, patches: Patches) -> None:
        patches.wrap(module, "connect", unchecked)

    return Patches({"sqlite3": patch, "sqlite3.dbapi2": patch}).applied()


class _OneTask:
    """Awaits everything in the same task, since a task group must be left where it was entered."""

    def __init__(self) -> None:
        self._work: asyncio.Queue[tuple[Awaitable[object], asyncio.Future[object]]] = (
            asyncio.Queue()
        )
        self._task: asyncio.Task[None] | None = None

    async def result_of(self, awaitable: Awaitable[object]) -> object:
        __tracebackhide__ = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve())
        self._work.put_nowait((awaitable, result := asyncio.get_running_loop().create_future()))
        return await result

    async def _serve(self) -> None:
        __tracebackhide__ = True
        while True:
            awaitable, result = await self._work.get()
            try:
                result.set_result(await awaitable)
            except asyncio.CancelledError:
                result.cancel()
                raise
            except BaseException as error:  # pytest's own outcomes too
                if result.done():
                    raise
                result.set_exception(error)


def _refuse_running_loop(awaitable: Awaitable[object], twin: str) -> None:
    __tracebackhide__ = True
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    if asyncio.iscoroutine(awaitable):
        awaitable.close()
    raise pytest.UsageError(f"in an async test, use `await prefixguard.{twin}`")
