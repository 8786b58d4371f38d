"""Make a process seem to outlast whatever timeout its caller set, without waiting for it."""

import asyncio
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.sandbox.patching import wrap_method

_LOOP_STEPS = (0.5, 0.5, 1, 2, 4, 8, 16, 32)  # seconds; the nearest deadline fires first
_TURNS_TO_CANCEL = 6
_HOLD_SECONDS = 0.25
_POLL_SECONDS = 0.005
_real_time, _real_sleep = time.monotonic, time.sleep

# Each stalled process, with the threads that were there before it.
_stalled: WeakKeyDictionary[Any, set[threading.Thread]] = WeakKeyDictionary()
_thread = threading.local()
_held_threads: list[threading.Thread] = []
_skipped_seconds = 0.0


class _Task:
    """A function that an event loop runs in a thread, and the processes that it stalls on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.processes: list[subprocess.Popen[Any]] = []

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _thread.task = self
        try:
            return self._function(*args, **kwargs)
        finally:
            _thread.task = None

    def expire(self) -> bool:
        """Say, once, whether it waited for a process with no timeout of its own."""
        waited = [_stalled.pop(process, None) for process in self.processes]
        return any(threads is not None for threads in waited)


def stall(process: subprocess.Popen[Any]) -> None:
    _stalled[process] = set(threading.enumerate())
    if task := getattr(_thread, "task", None):
        task.processes.append(process)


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
    elif not getattr(_thread, "task", None):
        _hold_thread(process)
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


def _hold_thread(process: subprocess.Popen[Any]) -> None:
    """Block the current thread for a moment.

    The caller set no timeout, but another thread may be waiting for this one with a timeout.
    """
    thread = threading.current_thread()
    if thread is not threading.main_thread():
        del _stalled[process]
        _held_threads.append(thread)
        _real_sleep(_HOLD_SECONDS)
        _held_threads.remove(thread)


def _wait_or_time_out(attempt: Callable[[float], bool], timeout: float) -> bool:
    """Wait in short steps, and let the whole timeout pass as soon as git holds a thread."""
    global _skipped_seconds
    end = _real_time() + timeout
    while not attempt(min(_POLL_SECONDS, max(end - _real_time(), 0))):
        if _held_threads:
            _skipped_seconds += timeout
            clock.skip_timers(timeout)
        if _held_threads or _real_time() >= end:
            return False
    return True


def _is_projects_deadline(timeout: float | None) -> bool:
    return timeout is not None and timeout > 0 and bool(reads.read_at("", sys._getframe()))


def _condition_wait(original: Any, condition: Any, timeout: float | None = None) -> Any:
    """Replace `Condition.wait`, on which events, queues and futures all wait."""
    if timeout is None or not _is_projects_deadline(timeout):
        return original(condition, timeout)
    # The waiter stays listed between the steps, so that no notification is missed.
    condition._waiters.append(waiter := threading.Lock())
    waiter.acquire()
    saved = condition._release_save()
    try:
        return _wait_or_time_out(lambda step: waiter.acquire(True, step), timeout)
    finally:
        condition._acquire_restore(saved)
        with suppress(ValueError):
            condition._waiters.remove(waiter)


def _join(original: Any, thread: threading.Thread, timeout: float | None = None) -> None:
    if timeout is None or not _is_projects_deadline(timeout):
        original(thread, timeout)
    else:
        _wait_or_time_out(lambda step: original(thread, step) or not thread.is_alive(), timeout)


def _run_in_executor(original: Any, loop: Any, executor: Any, func: Any, *args: Any) -> Any:
    if not isinstance(executor, ThreadPoolExecutor | None):
        return original(loop, executor, func, *args)
    running = original(loop, executor, task := _Task(func), *args)

    async def late() -> Any:
        try:
            return await running
        finally:
            if not running.cancelled() and task.expire():
                await _outlast_deadlines()

    return loop.create_task(late())


def install(is_in_force: Callable[[], bool]) -> None:
    def if_in_force(wrapper: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs) if is_in_force() else original(*args, **kwargs)

    wrap_method(subprocess.Popen, "wait", _wait)
    wrap_method(subprocess.Popen, "communicate", _communicate)
    wrap_method(asyncio.subprocess.Process, "wait", _await)
    wrap_method(asyncio.subprocess.Process, "communicate", _await)
    wrap_method(threading.Condition, "wait", partial(if_in_force, _condition_wait))
    wrap_method(threading.Thread, "join", partial(if_in_force, _join))
    # These two took their clock before ours was installed.
    vars(queue)["time"] = vars(threading)["_time"] = lambda: _real_time() + _skipped_seconds
    wrap_method(asyncio.BaseEventLoop, "run_in_executor", partial(if_in_force, _run_in_executor))
