"""Where the analysis runs: on a deep stack, and on two cores."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_WORTH_TWO_PROCESSES = 500_000  # bytes of source

_T = TypeVar("_T")


def deeply(work: Callable[[], _T]) -> _T:
    """Run `work` with room to recurse as far as a flow is long, then undo every setting."""
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    stack = threading.stack_size(256 << 20)
    sys.setrecursionlimit(400_000)
    gc.disable()  # the analysis frees next to nothing
    outcome: Future[_T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # CPython maps and unmaps memory whenever recursion crosses the end of a 16 KiB chunk of
    # frames. One outsized frame makes it take a large chunk, whose spare half serves the rest.
    attempt.__code__ = attempt.__code__.replace(co_stacksize=1 << 20)
    try:
        threading.Thread(target=attempt, daemon=True).start()  # Ctrl-C must not wait for it
        return outcome.result()
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


def side_by_side(works: Sequence[Callable[[], _T]], size: int) -> list[_T]:
    """Run the first here and each other in a fork, which inherits the index without copying it."""
    if size < _WORTH_TWO_PROCESSES or sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        return [work() for work in works]
    import multiprocessing

    context = multiprocessing.get_context("fork")
    children = []
    try:
        for work in works[1:]:
            receiver, sender = context.Pipe(duplex=False)
            child = context.Process(target=_send_result, args=(work, sender, receiver), daemon=True)
            child.start()
            sender.close()
            children.append((child, receiver, work))
        results = [works[0]()]
        for _, receiver, work in children:
            try:
                results.append(receiver.recv())
            except EOFError:  # it failed or was killed; here the cause shows, or the work gets done
                results.append(work())
        return results
    finally:
        for child, receiver, _ in children:
            child.kill()
            receiver.close()


def _send_result(work: Callable[[], _T], sender: "Connection", receiver: "Connection") -> None:
    try:
        receiver.close()  # or, were the parent killed, sending would wait for ever
        sender.send(work())
    finally:
        os._exit(0)
