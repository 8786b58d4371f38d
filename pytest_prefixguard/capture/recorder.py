"""The context manager that turns capture on."""

from typing import Self

from pytest_prefixguard.capture import httpx_stack
from pytest_prefixguard.capture.patches import Patches
from pytest_prefixguard.capture.routing import Recording, active, lock

_patches = Patches(httpx_stack.PATCHERS)


class Capture(Recording):
    """Records every model request of this process while it is entered."""

    def __enter__(self) -> Self:
        with lock:
            if not active:
                try:
                    _patches.apply()
                except BaseException:
                    _patches.undo()
                    raise
            active.append(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        with lock:
            active.remove(self)
            if not active:
                _patches.undo()
