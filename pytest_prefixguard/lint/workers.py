"""Where the analysis runs: on a deep stack, and on every core."""

import gc
import mmap
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_BYTES_FOR_A_PROCESS = 250_000  # of source; for less, a fork costs more than it saves
_MOST_PROCESSES = 16  # each builds a memo of its own, so more add memory and little speed
_STACK = 255 << 20  # CPython on Windows refuses 256 MiB or more

_T = TypeVar("_T")


def deeply(work: Callable[[], _T]) -> _T:
    """Run `work` with room to recurse as far as a flow is long, then undo every setting."""
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    stack = threading.stack_size(_STACK)
    sys.setrecursionlimit(400_000)
    gc.disable()  # the analysis frees next to nothing
    results: list[_T] = []  # not a `Future`, whose import takes a twentieth of a short run
    errors: list[BaseException] = []

    def attempt() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    # CPython maps and unmaps memory whenever recursion crosses the end of a 16 KiB chunk of
    # frames. One outsized frame makes it take a large chunk, whose spare half serves the rest.
    attempt.__code__ = attempt.__code__.replace(co_stacksize=1 << 20)
    try:
        thread = threading.Thread(target=attempt, daemon=True)  # Ctrl-C must not wait for it
        try:
            thread.start()
        except RuntimeError:
            raise OSError(f"the linter could not get {_STACK >> 20} MiB for its stack") from None
        # A later analysis can fork only once it is gone. Windows hears Ctrl-C only between waits.
        while thread.is_alive():
            thread.join(0.2)
        if errors:
            raise errors[0]
        return results[0]
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


def processes_for(size: int) -> int:
    """How many processes should work on `size` bytes of source. Only Linux forks safely."""
    if sys.platform != "linux":
        return 1
    cores = len(os.sched_getaffinity(0))
    return max(min(cores, size // _BYTES_FOR_A_PROCESS, _MOST_PROCESSES), 1)


def share(
    work: Callable[[Iterable[int]], _T],
    tasks: int,
    size: int,
    first: Callable[[], None] = lambda: None,
) -> list[_T]:
    """Call `work` once in each process, with the numbers of the tasks that it should do.

    Neighbouring tasks need the same code, so each process starts with a stretch of its own. Then
    it takes what is left of the others', from their ends. There is no lock: a task may be done
    twice, which must do no harm. This process calls `first` while the others start on the tasks.
    """
    count = processes_for(size)
    if count == 1 or not tasks:
        first()
        return [work(range(tasks))]
    stretches = [range(tasks * n // count, tasks * (n + 1) // count) for n in range(count)]
    with mmap.mmap(-1, tasks) as owners:  # shared between forks; 0 while a task is free

        def claim(own: int) -> Iterator[int]:
            others = stretches[own + 1 :] + stretches[:own]
            for stretch in (stretches[own], *map(reversed, others)):
                for number in stretch:
                    if owners[number] in (0, own + 1):  # its own, if it is run again after a crash
                        owners[number] = own + 1
                        yield number

        def here() -> _T:
            first()
            return work(claim(0))

        return side_by_side([here, *(partial(work, claim(own)) for own in range(1, count))])


def side_by_side(works: Sequence[Callable[[], _T]]) -> list[_T]:
    """Run the first here and each other in a fork, which inherits the index without copying it."""
    if sys.platform != "linux" or len(works) == 1 or not _is_only_thread():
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


def _is_only_thread() -> bool:
    """A fork of a threaded process can deadlock. Only the kernel knows of a C library's threads."""
    try:
        return len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _send_result(work: Callable[[], _T], sender: "Connection", receiver: "Connection") -> None:
    try:
        receiver.close()  # or, were the parent killed, sending would wait for ever
        sender.send(work())
    finally:
        os._exit(0)
