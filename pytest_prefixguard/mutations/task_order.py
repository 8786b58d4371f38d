"""`task-order`: tool calls that run side by side finish in reverse.

From a reply that calls several tools until the next request, each task of a batch waits for the
one that was started after it. The wait is bounded, since that one may be waiting for this one.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent import futures
from time import sleep  # bound before any patch
from typing import Any
from weakref import WeakKeyDictionary

from pytest_prefixguard.mutations import reversal
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import wrap_method

_SECONDS_FOR_EACH = 0.05
_SECONDS_TO_SUBMIT_ALL = 0.01
_batches: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()
"""For each event loop and each thread pool, the tasks that were started together."""
_tools_are_running = threading.Event()


def on_parallel_calls(are_running: bool) -> None:
    _batches.clear()
    if are_running and "tasks" in reversal.in_force:
        _tools_are_running.set()
    else:
        _tools_are_running.clear()


def tools_are_running() -> bool:
    return _tools_are_running.is_set()


def _is_on() -> bool:
    return _tools_are_running.is_set() and "tasks" in reversal.in_force


def _create_task(original: Any, loop: Any, coroutine: Any, **options: Any) -> Any:
    if not _is_on() or not isinstance(coroutine, Coroutine):
        return original(loop, coroutine, **options)
    if not (batch := _batches.setdefault(loop, [])):
        loop.call_soon(_batches.pop, loop, None)  # a batch ends when its starter first waits
    position = len(batch)

    async def after_later_ones() -> Any:
        if later := batch[position + 1 :]:
            await asyncio.wait(later[:1], timeout=_SECONDS_FOR_EACH * len(later))
        return await coroutine

    task = original(loop, after_later_ones(), **options)
    task.add_done_callback(lambda _: coroutine.close())  # it may be cancelled before it starts
    batch.append(task)
    return task


def _submit(original: Any, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _is_on():
        return original(pool, function, *args, **kwargs)
    batch = _batches.setdefault(pool, [])
    position = len(batch)

    def after_later_ones() -> Any:
        sleep(_SECONDS_TO_SUBMIT_ALL)
        if later := batch[position + 1 :]:
            futures.wait(later[:1], timeout=_SECONDS_FOR_EACH * len(later))
            sleep(_SECONDS_TO_SUBMIT_ALL / 5)  # so that its waiter hears of it first
        return function(*args, **kwargs)

    batch.append(future := original(pool, after_later_ones))
    return future


def install() -> None:
    wrap_method(asyncio.BaseEventLoop, "create_task", _create_task)
    wrap_method(futures.ThreadPoolExecutor, "submit", _submit)


MUTATION = Mutation(
    "task-order",
    "when parallel tool calls finish in another order",
    advice="result-order",
    apply=lambda: reversal.reversing("tasks"),
    default=True,
    only_conversations=True,
)
