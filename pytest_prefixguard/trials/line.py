"""A child's pipes to its parent, and its end if the parent is killed."""

import atexit
import os
import pickle
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import Any

GREETING = b"prefixguard child\n"
GRACE_SECONDS = 5
"""How long an interrupted child may take to tear its fixtures down."""


class Line:
    """The user's code gets the log and an empty input in place of the pipes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._output.write(b"\n" + GREETING)
        self._pickler = pickle.Pickler(self._output)
        self._is_following = self._is_orphan = False
        # A background job inherits an order to ignore it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        atexit.register(lambda: self._vanish() if self._is_orphan else None)

    def send(self, message: object = None) -> None:
        try:
            self._pickler.dump(message)
            self._output.flush()
        except BrokenPipeError:
            self._orphaned()

    def receive(self) -> Any:
        try:
            return pickle.load(self._input)
        except (EOFError, pickle.UnpicklingError):
            self._orphaned()

    def follow_parent(self) -> None:
        """From here on nothing more is received, so the pipe's end can interrupt a test."""

        def wait() -> None:
            os.read(self._input.fileno(), 1)
            self._is_orphan = True
            if sys.platform != "win32":
                os.killpg(0, signal.SIGINT)
                threading.Event().wait(GRACE_SECONDS)
            self._vanish()

        self._is_following = True
        threading.Thread(target=wait, daemon=True).start()

    def _orphaned(self) -> None:
        self._is_orphan = True
        if not self._is_following:
            raise KeyboardInterrupt

    def _vanish(self) -> None:
        """The parent was killed, so nobody else will clean up."""
        shutil.rmtree(self._root, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)
