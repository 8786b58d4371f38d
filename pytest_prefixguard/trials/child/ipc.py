"""A child's pipes to its parent, and its end if the parent is killed."""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from pytest_prefixguard.trials.protocol import CLEANING_UP, GRACE_SECONDS, GREETING, STOP, WORKING


class Connection:
    """The child's end of the pipes. The user's code gets the log and an empty input instead."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._output.write(b"\n" + GREETING)
        self._messages: SimpleQueue[Any] = SimpleQueue()
        self._is_cleaning_up = threading.Event()
        self.is_orphan = False
        # A background job inherits an order to ignore it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if sys.platform == "win32":
            from pytest_prefixguard.system.windows import Job

            Job(os.getpid())  # whatever a test starts ends with this process

    def send(self, message: object = WORKING) -> None:
        if message == CLEANING_UP:
            self._is_cleaning_up.set()
        else:
            self._is_cleaning_up.clear()
        with suppress(OSError):  # the parent is gone, which the listening thread deals with
            self._output.write(pickle.dumps(message))
            self._output.flush()

    def first_message(self) -> Any:
        """Read without a thread, since the kernel's limits bind only later threads."""
        return pickle.load(self._input)

    def listen(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self) -> Any:
        return self._messages.get()

    def _listen(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(self._input))
        self.is_orphan = True
        self._messages.put(STOP)
        if not self._is_cleaning_up.is_set():
            if sys.platform == "win32":
                signal.raise_signal(signal.SIGINT)
            else:
                os.killpg(0, signal.SIGINT)
        if not self._is_cleaning_up.wait(GRACE_SECONDS):
            self.end_process_group()

    def end_process_group(self) -> None:
        """End the programs that tests started. The parent was killed, so nobody else will."""
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)
