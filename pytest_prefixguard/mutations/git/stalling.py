"""Make a process seem to outlast whatever timeout its caller set, without waiting for it."""

import asyncio
import signal
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.patching import wrap_method

_LOOP_STEPS = (0.5, 0.5, 1, 2, 4, 8, 16, 32)  # seconds; the nearest deadline fires first
_TURNS_TO_CANCEL = 6

# Each stalled process, with the threads that were there before it.
_stalled: WeakKeyDictionary[Any, set[threading.Thread]] = WeakKeyDictionary()
_thread = threading.local()


class _Errand:
    """A function that runs in a pool's thread, and the processes that it stalls on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.processes: list[subprocess.Popen[Any]] = []

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _thread.errand = self
        try:
            return self._function(*args, **kwargs)
        finally:
            _thread.errand = None

    def expire(self) -> bool:
        """Say, once, whether it waited for a process with no timeout of its own."""
        waited = [_stalled.pop(process, None) for process in self.processes]
        return any(threads is not None for threads in waited)


_errands: WeakKeyDictionary[Future[Any], _Errand] = WeakKeyDictionary()


def stall(process: subprocess.Popen[Any]) -> None:
    _stalled[process] = set(threading.enumerate())
    if errand := getattr(_thread, "errand", None):
        errand.processes.append(process)


def _expire(process: subprocess.Popen[Any], timeout: float | None) -> bool:
    """Raise the caller's timeout, or else fire its watchdog. Say whether there was a watchdog."""
    if process not in _stalled:
        return False
    if timeout is not None:
        del _stalled[process]
        raise subprocess.TimeoutExpired(process.args, timeout)
    started_since = set(threading.enumerate()) - _stalled[process]
    watchdogs = [thread for thread in started_since if isinstance(thread, threading.Timer)]
    if watchdogs:
        del _stalled[process]
    for watchdog in watchdogs:
        watchdog.cancel()
        watchdog.function(*watchdog.args, **watchdog.kwargs)
    return bool(watchdogs)


def _wait(original: Any, process: subprocess.Popen[Any], timeout: float | None = None) -> Any:
    killed = _expire(process, timeout)
    original(process, timeout)
    if killed:
        process.returncode = -signal.SIGTERM
    return process.returncode


def _communicate(
    original: Any, process: subprocess.Popen[Any], input: Any = None, timeout: float | None = None
) -> Any:
    killed = _expire(process, timeout)
    output, errors = original(process, input, timeout)
    if not killed:
        return output, errors
    process.returncode = -signal.SIGTERM  # git may well have won the race with its watchdog
    return output and output[:0], errors


async def _outlast_deadlines() -> None:
    for step in _LOOP_STEPS:
        clock.loop_skew += step
        for _ in range(_TURNS_TO_CANCEL):
            await asyncio.sleep(0)


async def _await(original: Any, process: Any, *args: Any, **kwargs: Any) -> Any:
    if _stalled.pop(process._transport.get_extra_info("subprocess"), None) is not None:
        await _outlast_deadlines()
    return await original(process, *args, **kwargs)


def _submit(original: Any, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    future = original(pool, errand := _Errand(function), *args, **kwargs)
    _errands[future] = errand
    return future


def _result(original: Any, future: Future[Any], timeout: float | None = None) -> Any:
    if timeout is not None and future in _errands:
        future.exception(timeout)  # only its end shows whether it runs git
        if _errands[future].expire():
            raise TimeoutError
    return original(future, timeout)


def _run_in_executor(original: Any, loop: Any, executor: Any, func: Any, *args: Any) -> Any:
    if not isinstance(executor, ThreadPoolExecutor | None):
        return original(loop, executor, func, *args)
    running = original(loop, executor, errand := _Errand(func), *args)

    async def late() -> Any:
        try:
            return await running
        finally:
            if not running.cancelled() and errand.expire():
                await _outlast_deadlines()

    return loop.create_task(late())


def install(is_in_force: Callable[[], bool]) -> None:
    def if_in_force(wrapper: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs) if is_in_force() else original(*args, **kwargs)

    wrap_method(subprocess.Popen, "wait", _wait)
    wrap_method(subprocess.Popen, "communicate", _communicate)
    wrap_method(asyncio.subprocess.Process, "wait", _await)
    wrap_method(asyncio.subprocess.Process, "communicate", _await)
    wrap_method(Future, "result", _result)
    wrap_method(ThreadPoolExecutor, "submit", partial(if_in_force, _submit))
    wrap_method(asyncio.BaseEventLoop, "run_in_executor", partial(if_in_force, _run_in_executor))
