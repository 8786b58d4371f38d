"""Show a terminal that the check is still going. A log gets nothing."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LINE = "\rRunning it under each mutation, in a copy and against a fake provider: {} s"


@contextmanager
def ticking() -> Iterator[None]:
    if not os.isatty(2):
        yield
        return
    terminal, is_done = os.dup(2), threading.Event()  # pytest is about to capture the original

    def tick() -> None:
        seconds = 0
        while not is_done.wait(1):
            seconds += 1
            os.write(terminal, _LINE.format(seconds).encode())
        os.write(terminal, b"\r" + b" " * (len(_LINE.format(seconds)) - 1) + b"\r")

    (thread := threading.Thread(target=tick, daemon=True)).start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
        os.close(terminal)
