"""Make a process seem to outlast whatever timeout its caller set, without waiting for it."""

import asyncio
import signal
import subprocess
import threading
from typing import Any
from weakref import WeakKeyDictionary

from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.patching import wrap_method

_LOOP_STEPS = (0.5, 0.5, 1, 2, 4, 8, 16, 32)  # seconds; the nearest deadline fires first
_TURNS_TO_CANCEL = 6

# Each stalled process, with the threads that were there before it.
_stalled: WeakKeyDictionary[Any, set[threading.Thread]] = WeakKeyDictionary()


def stall(process: subprocess.Popen[Any]) -> None:
    _stalled[process] = set(threading.enumerate())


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


async def _await(original: Any, process: Any, *args: Any, **kwargs: Any) -> Any:
    if _stalled.pop(process._transport.get_extra_info("subprocess"), None) is not None:
        for step in _LOOP_STEPS:
            clock.loop_skew += step
            for _ in range(_TURNS_TO_CANCEL):
                await asyncio.sleep(0)
    return await original(process, *args, **kwargs)


def install() -> None:
    wrap_method(subprocess.Popen, "wait", _wait)
    wrap_method(subprocess.Popen, "communicate", _communicate)
    wrap_method(asyncio.subprocess.Process, "wait", _await)
    wrap_method(asyncio.subprocess.Process, "communicate", _await)
