"""After a scripted or replayed error, let the client retry at once."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.wire import Answer

_SHORTEST_BACK_OFF = 0.05  # seconds; a shorter sleep is more likely some thread's polling
_PACKAGE = "pytest_prefixguard."
_is_applied = False
_is_backing_off = False


def noted(answer: Answer) -> Answer:
    """Note whether the answer is an error, and return it.

    Sleeps are skipped from an error until the next answer.
    """
    global _is_backing_off
    _is_backing_off = answer.status >= 400
    return answer


def _shortened(sleep: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(sleep)
    def sleep_briefly(delay: float, *args: Any, **kwargs: Any) -> Any:
        is_back_off = _is_applied and _is_backing_off and _SHORTEST_BACK_OFF <= delay < 3600
        return sleep(0.001 if is_back_off else delay, *args, **kwargs)

    return sleep_briefly


def _patch_sleep(module: ModuleType, patches: Patches) -> None:
    """Replace a module's `sleep`.

    Modules that ran `from time import sleep` have their own reference, as anyio does.
    """
    original = module.sleep
    for holder in list(sys.modules.values()):
        names = vars(holder) if type(holder) is ModuleType else {}
        if names.get("sleep") is original and not names["__name__"].startswith(_PACKAGE):
            patches.wrap(holder, "sleep", _shortened)


def _patch_sdk(module: ModuleType, patches: Patches) -> None:
    """Set an SDK's retry delay to zero, even if another thread's request succeeds meanwhile."""
    if hasattr(getattr(module, "BaseClient", None), "_calculate_retry_timeout"):
        patches.wrap(module.BaseClient, "_calculate_retry_timeout", lambda _: lambda *_, **__: 0.0)


_PATCHERS: dict[str, Patcher] = {
    "time": _patch_sleep,
    "asyncio": _patch_sleep,
    "anthropic._base_client": _patch_sdk,
    "openai._base_client": _patch_sdk,
}


@contextmanager
def skipping_waits() -> Iterator[None]:
    """Skip the sleeps that follow an error.

    A module that is imported meanwhile keeps our `sleep`, which afterwards sleeps in full.
    """
    global _is_backing_off, _is_applied
    _is_backing_off, _is_applied = False, True
    try:
        with Patches(_PATCHERS).applied():
            yield
    finally:
        _is_applied = False
