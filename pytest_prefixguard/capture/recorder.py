"""The context manager that turns capture on."""

from contextlib import ExitStack
from typing import Self

from pytest_prefixguard.capture import aiohttp_stack, httpx_stack, urllib3_stack
from pytest_prefixguard.capture.patches import Patches
from pytest_prefixguard.capture.placeholder_keys import placeholder_keys
from pytest_prefixguard.capture.routing import Mode, Recording, active, lock

_patches = Patches(httpx_stack.PATCHERS | urllib3_stack.PATCHERS | aiohttp_stack.PATCHERS)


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
        self._keys = ExitStack()
        if self.mode is Mode.FAKE:
            self._keys.enter_context(placeholder_keys())
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._keys.close()
        with lock:
            active.remove(self)
            if not active:
                _patches.undo()
