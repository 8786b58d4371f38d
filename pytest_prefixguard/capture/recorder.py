"""The context manager that turns capture on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Self

from pytest_prefixguard.capture import (
    aiohttp_stack,
    http_client_stack,
    httpx_stack,
    raw_sockets,
    retry_waits,
    urllib3_stack,
    vcr_stack,
    websocket_stack,
)
from pytest_prefixguard.capture.launches import before_each_launch
from pytest_prefixguard.capture.patches import Patches
from pytest_prefixguard.capture.placeholder_keys import placeholder_keys
from pytest_prefixguard.capture.routing import Mode, Recording, active, lock
from pytest_prefixguard.capture.subprocesses import supervision
from pytest_prefixguard.capture.subprocesses.link import Link

_patches = Patches(
    httpx_stack.PATCHERS
    | urllib3_stack.PATCHERS
    | aiohttp_stack.PATCHERS
    | http_client_stack.PATCHERS
    | vcr_stack.PATCHERS
    | websocket_stack.PATCHERS
)


class _Shared:
    """A context that its first user enters and its last user leaves, in whatever order."""

    def __init__(self, context: Callable[[], AbstractContextManager[None]]) -> None:
        self._context = context
        self._users = 0
        self._entered = ExitStack()

    def __enter__(self) -> None:
        with lock:
            if not self._users:
                self._entered.enter_context(self._context())
            self._users += 1

    def __exit__(self, *exc_info: object) -> None:
        with lock:
            self._users -= 1
            if not self._users:
                self._entered.close()


_http_stacks = _Shared(_patches.applied)
_raw_socket_block = _Shared(Patches(raw_sockets.PATCHERS).applied)
_instant_retries = _Shared(retry_waits.skipping_waits)
_supervised_launches = _Shared(lambda: before_each_launch(supervision.prepare))


class Capture(Recording):
    """Records every model request of this process while it is entered."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(_http_stacks)
            if self.mode is not Mode.OBSERVE:
                stack.enter_context(_raw_socket_block)
                stack.enter_context(placeholder_keys())
            if self.provider.script or any(
                r.answer and r.answer.status >= 400 for r in self.replay
            ):
                stack.enter_context(_instant_retries)
            if self.subprocesses:
                stack.enter_context(_supervised_launches)
            self._entered = stack.pop_all()
        with lock:
            active.append(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        with lock:
            if self in active:  # in a forked process, the link to its parent has replaced it
                active.remove(self)
        self._entered.close()


@contextmanager
def capture_for_parent(parent: Link) -> Iterator[None]:
    """Have the parent route the requests of this process, and of those that it starts."""
    with _http_stacks, _supervised_launches, ExitStack() as stack:
        if parent.mode is not Mode.OBSERVE:
            stack.enter_context(_raw_socket_block)
        supervision.report_to(parent)
        yield
