"""A value that a child keeps up to date in a file, for subprocesses that are already running."""

import mmap
import pickle
import threading
from pathlib import Path
from typing import Generic, TypeVar

from pytest_prefixguard.system.files import when_free

T = TypeVar("T")

_COUNTER_BYTES = 8


class SharedValue(Generic[T]):
    """A pickled value in a file, with a counter in shared memory.

    The counter shows when the value has changed, so checking it takes no system call.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._seen, self._lock = path, b"", threading.Lock()
        counter = path.with_suffix(".count")
        if not counter.exists():
            counter.write_bytes(bytes(_COUNTER_BYTES))
        with counter.open("r+b") as file:
            self._counter = mmap.mmap(file.fileno(), _COUNTER_BYTES)

    def set(self, value: T) -> None:
        with self._lock:
            draft = self._path.with_suffix(".draft")
            draft.write_bytes(pickle.dumps(value))
            when_free(lambda: draft.replace(self._path))
            self._counter[:] = (int.from_bytes(self._counter[:]) + 1).to_bytes(_COUNTER_BYTES)

    def get_if_changed(self) -> T | None:
        if (count := self._counter[:]) == self._seen:
            return None
        self._seen = count
        try:
            value: T = pickle.loads(when_free(self._path.read_bytes))
        except OSError:  # this process has outlived the child
            return None
        return value
